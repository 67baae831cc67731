"""Providers, their profiles, and typed helper tasks."""
