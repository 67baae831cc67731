"""Long-term memory: one interface, and four runtimes behind it."""
