"""Dates and times in macros, spelled the same on every system and in every locale."""

import re
from datetime import datetime

MONTHS = (
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
)  # fmt: skip
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_SHORTHANDS = {
    "LT": "h:mm A",
    "LTS": "h:mm:ss A",
    "L": "MM/DD/YYYY",
    "LL": "MMMM D, YYYY",
    "LLL": "MMMM D, YYYY h:mm A",
    "LLLL": "dddd, MMMM D, YYYY h:mm A",
}
_TOKEN = re.compile(r"\[[^\[\]]*+\]|LTS?|L{1,4}|YYYY|YY|M{1,4}|D[Do]?|dddd?|HH?|hh?|mm?|ss?|[Aa]")


def format_time(now: datetime, pattern: str) -> str:
    """Formats with the tokens of Moment.js, which is what cards are written for."""
    month, weekday = MONTHS[now.month - 1], _WEEKDAYS[now.weekday()]
    half = "AM" if now.hour < 12 else "PM"
    ending = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}.get(now.day, "th")
    values = {
        "YYYY": f"{now.year:04}", "YY": f"{now.year % 100:02}", "MMMM": month, "MMM": month[:3],
        "Do": f"{now.day}{ending}", "dddd": weekday, "ddd": weekday[:3],
        "A": half, "a": half.lower(),
    }  # fmt: skip
    numbers = (now.month, now.day, now.hour, now.hour % 12 or 12, now.minute, now.second)
    for letter, number in zip("MDHhms", numbers, strict=True):
        values |= {letter: str(number), letter * 2: f"{number:02}"}

    def spell(token: re.Match[str]) -> str:
        if token[0] in _SHORTHANDS:
            return _TOKEN.sub(spell, _SHORTHANDS[token[0]])
        return values.get(token[0], token[0][1:-1])

    return _TOKEN.sub(spell, pattern)
