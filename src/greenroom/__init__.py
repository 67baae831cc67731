"""An engine for long-running AI role-play."""
