"""The memory table: short facts in rows, changed by edits."""
