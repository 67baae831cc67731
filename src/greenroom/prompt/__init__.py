"""The Actor's prompt: its sections, its budget and its layout."""
