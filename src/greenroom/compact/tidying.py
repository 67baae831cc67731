"""Taking out of a summary what small models put in: repeats, and facts from the card."""

import re

_NUMBER = re.compile(r"^\d{1,2}(?:[.)]\s+|、\s*)")
_WORD = re.compile(r"[^\W\d_]{4,}")


def tidy(summary: str, source: str, card: str) -> str:
    """A card's secret, retold as an event, would read as if it had come out in play."""
    lines = [_NUMBER.sub("- ", line.strip()) for line in summary.splitlines() if line.strip()]
    only_in_card = _words(card) - _words(source)
    own = [line for line in lines if not _rests_on(line, only_in_card)]
    return "\n".join(dict.fromkeys(own or lines))


def _rests_on(line: str, foreign: set[str]) -> bool:
    words = _words(line)
    return len(words & foreign) >= max(2, len(words) / 3)


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))
