"""What the engine and its modules share: a chat in play, a turn, and background jobs."""
