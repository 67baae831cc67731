"""Memory that lives in hooks or in another service."""
