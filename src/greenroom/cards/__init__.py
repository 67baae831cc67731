"""Characters, personas, and the macros in their text."""
