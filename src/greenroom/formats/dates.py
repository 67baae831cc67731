"""The dates in chat logs, in each spelling that SillyTavern and its forerunners have used."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from greenroom.cards.clock import MONTHS

_YEAR_9000 = 221_845_392_000
_FIRST_MILLISECONDS = 100_000_000_000  # 1973 in milliseconds, and the year 5138 in seconds.
_MONTHS = {name[:3].lower(): number for number, name in enumerate(MONTHS, 1)}

_EPOCH = re.compile(r"\d{9,15}(\.\d+)?")
_HUMANIZED = re.compile(r"(\d{4})-(\d+)-(\d+) ?@(\d+)h ?(\d+)m ?(\d+)s(?: ?(\d{1,3})ms)?")
_TIME = r"(?:,?\s+(?:at\s+)?(?P<h>\d+):(?P<min>\d+)(?::(?P<s>\d+))?\s*(?P<half>[ap]m)?)?"
_WRITTEN = tuple(
    re.compile(day + _TIME)
    for day in (
        r"(?P<m>[a-z]{3})[a-z]*\.? (?P<d>\d+)(?:st|nd|rd|th)?,? (?P<y>\d{4})",
        r"(?P<d>\d+)[ -](?P<m>[a-z]{3})[a-z]*[ -](?P<y>\d{4})",
        r"(?P<y>\d{4})[-/.](?P<m>\d+)[-/.](?P<d>\d+)",
        r"(?P<d>\d+)\.(?P<m>\d+)\.(?P<y>\d{4})",
        # With slashes, only a day past 12 tells which number is the month.
        r"(?P<m>\d+)/(?P<d>1[3-9]|[23]\d)/(?P<y>\d{4})",
        r"(?P<d>1[3-9]|[23]\d)/(?P<m>\d+)/(?P<y>\d{4})",
    )
)


def read_date(value: Any) -> float | None:
    """Seconds since the epoch, or None. A time with no zone is local, as SillyTavern has it."""
    text = str(value).strip()
    if len(text) > 64:
        return None
    try:
        if _EPOCH.fullmatch(text):
            seconds = float(text) / (1000 if float(text) >= _FIRST_MILLISECONDS else 1)
        else:
            seconds = _moment(text).timestamp()
    except ValueError, KeyError, OverflowError, OSError:
        return None
    # Windows cannot show a time before 1970.
    return seconds if 0 <= seconds < _YEAR_9000 else None


def write_date(seconds: float) -> str:
    moment = datetime.fromtimestamp(round(seconds, 3), UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _moment(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.upper())
    except ValueError:
        text = text.lower()
    if found := _HUMANIZED.fullmatch(text):
        year, month, day, hour, minute, second, ms = map(int, found.groups("0"))
        return datetime(year, month, day, hour, minute, second, ms * 1000, UTC)
    for pattern in _WRITTEN:
        if found := pattern.fullmatch(text):
            parts = found.groupdict("0")
            year, day, hour, minute, second = (
                int(parts[key]) for key in ("y", "d", "h", "min", "s")
            )
            month = int(parts["m"]) if parts["m"].isdecimal() else _MONTHS[parts["m"]]
            if found["half"]:
                hour = hour % 12 + (12 if found["half"] == "pm" else 0)
            return datetime(year, month, day, hour, minute, second)
    if re.match(r"[a-z]{3}, \d+ [a-z]{3} \d{4} \d\d:\d\d:\d\d ", text):
        return parsedate_to_datetime(text)
    raise ValueError(text)
