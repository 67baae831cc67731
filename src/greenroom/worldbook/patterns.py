"""Keys written as JavaScript regular expressions."""

import re

_LITERAL = re.compile(r"/((?:[^/]|(?<=\\)/)+)/([gimsuy]*)")


def split_pattern(key: str) -> tuple[str, str] | None:
    """The source and flags of a key written `/like this/i`."""
    found = _LITERAL.fullmatch(key.strip()) if "/" in key else None
    return (found[1], found[2]) if found else None


def escape(text: str) -> str:
    return re.sub(r"[\\^$.*+?()[\]{}|/]", r"\\\g<0>", text)
