"""The diary: a few notes on every stretch of the story."""
