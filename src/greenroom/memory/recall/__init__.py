"""Search over all that was kept, and what of it goes into a prompt."""
