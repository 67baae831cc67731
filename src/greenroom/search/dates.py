"""The days and months that a query names."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

DAY = 86_400.0

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    "(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_SPELLINGS = [
    re.compile(spelling)
    for spelling in (
        rf"{_YEAR}[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)",
        rf"(?:{_YEAR}年)?(?P<month>\d\d?)月(?:(?P<day>\d\d?)[日号])?",
        rf"\b{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?",
        rf"\b{_MONTH} {_DAY}(?:,? ?{_YEAR})?",
        rf"\b{_MONTH},? (?:of )?{_YEAR}",
        # "May" and "march" are months only after such a word.
        rf"\b(?:in|of|during|last|since|early|late|mid)[ -]{_MONTH}",
        rf"\b{_YEAR}(?!\d)",
    )
]


def named_periods(text: str, newest: float) -> list[tuple[float, float]]:
    """Start and end times. A date without a year is tried in the three years up to `newest`."""
    text = text.lower()
    last_year = 1970 + int(newest / (365.2425 * DAY))
    periods = []
    for spelling in _SPELLINGS:
        for match in spelling.finditer(text):
            parts = match.groupdict()
            years = (
                [int(parts["year"])] if parts.get("year") else range(last_year - 2, last_year + 1)
            )
            for year in years:
                with suppress(ValueError):  # Such as 31 February.
                    periods.append(_period(year, parts.get("month"), parts.get("day")))
        if periods:
            break
    return periods[:12]


def _period(year: int, month: str | None, day: str | None) -> tuple[float, float]:
    number = 1 if month is None else int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
    start = datetime(year, number, int(day or 1), tzinfo=UTC)
    return start.timestamp(), (start + timedelta(1 if day else 31 if month else 366)).timestamp()
