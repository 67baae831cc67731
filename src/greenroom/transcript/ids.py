"""Identifiers."""

import secrets
import time


def new_id() -> str:
    """Ids begin with the time, so that new rows land on the same few index pages."""
    return f"{time.time_ns() // 1_000_000:011x}{secrets.randbits(52):013x}"
