"""Names of files, both ways."""

import re
from pathlib import PureWindowsPath

from greenroom.transcript.text import storable

_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+')
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d¹²³]) *(\.|$)", re.IGNORECASE)
_MAX_BYTES = 150  # Leaves room for an extension within the 255 bytes of any file system.


def safe_filename(name: str) -> str:
    """A file name, without an extension, that Windows, macOS and Linux all accept."""
    spaced = " ".join(_FORBIDDEN.sub(" ", storable(name)).split())
    short = spaced.encode()[:_MAX_BYTES].decode(errors="ignore").strip(". ")
    return f"_{short}" if _DEVICE.match(short) else short or "untitled"


def title_from(filename: str) -> str:
    """What to call something that has no name but its file's."""
    return " ".join(storable(PureWindowsPath(filename).stem).split())[:255] or "Untitled"
