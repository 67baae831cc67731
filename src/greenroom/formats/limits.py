"""How large an import may be. Each limit is well above what players really bring."""

from greenroom.errors import TooLarge

MB = 1024 * 1024
MAX_FILE_BYTES = 256 * MB
"""A chat of 100,000 messages is about 80 MB. This also bounds what an archive unpacks to."""
MAX_JSON_BYTES = 96 * MB
"""One card, lorebook or preset, or one line of a chat."""
MAX_NESTING = 100
MAX_VALUES = 8_000_000
"""Commas and brackets in one JSON document. Each value takes some 60 bytes of memory."""
MAX_LINES = 10_000_000
MAX_MESSAGES = 1_000_000
"""Swipes count too."""
MAX_ARCHIVE_FILES = 20_000
MAX_PIXELS = 80_000_000


def check_size(size: int, limit: int, what: str, fix: str) -> None:
    if size > limit:
        raise TooLarge(f"{what} is larger than the limit of {limit // MB} MB. {fix}")


def check_file_size(size: int) -> None:
    check_size(size, MAX_FILE_BYTES, "It", "Split it, or remove its largest parts.")
