"""Models behind an HTTP API: three wire formats, and profiles that hold the quirks."""
