"""Checks, by code, that what a helper wrote comes from the text that it read."""

import re
from collections.abc import Sequence

from greenroom.prompt.fitting import fit
from greenroom.search.terms import PAIR, terms_of
from greenroom.transcript.messages import Message

_NAME_OR_NUMBER = re.compile(r"\b[A-Z][a-z]+|\d+")
_LEAST_SUPPORT = 0.5
_WINDOW_SHARE = 0.55


def words(text: str) -> set[int]:
    """Stems, without function words."""
    return {term for term in terms_of(text) if not term & PAIR}


def is_supported(claim: str, passage: set[int], story: set[int]) -> bool:
    """Half its words are among the passage's, and all its names and numbers among the story's."""
    own = words(claim)
    exact = words(" ".join(_NAME_OR_NUMBER.findall(claim)))
    return bool(own) and len(own & passage) >= _LEAST_SUPPORT * len(own) and exact <= story


def reading_room(wanted: int, window: int | None) -> int:
    """The tokens of story that fit in a helper's prompt, beside its instructions and answer."""
    return min(wanted, int(window * _WINDOW_SHARE)) if window else wanted


def script(messages: Sequence[Message], tokens: int) -> list[str]:
    """A line for each message. Where they do not fit, the longest give way."""
    lines = [f"{message.name}: {' '.join(message.text.split())}" for message in messages]
    return fit(lines, tokens)
