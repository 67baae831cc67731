"""The Worldbook: authored lore, and the rules that choose which of it a turn needs."""
