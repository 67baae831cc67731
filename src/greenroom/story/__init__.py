"""Story mode: a world with rules, and a plot that counts only what happened."""
