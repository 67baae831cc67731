"""Compact: summaries in place of history that no longer fits, and budgets for what does."""
