"""Checks, by code, that what a helper wrote comes from the text that it read."""

import re
from collections.abc import Sequence

from greenroom.models.tokens import estimate_tokens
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


def shorten(text: str, tokens: int) -> str:
    """Keeps both ends."""
    size = estimate_tokens(text)
    if size <= tokens:
        return text
    keep = max(len(text) * tokens // size // 2 - 2, 1)
    return f"{text[:keep]} … {text[-keep:]}"


def script(messages: Sequence[Message], tokens: int) -> list[str]:
    """A line for each message. Where they do not fit, the longest give way."""
    lines = [f"{message.name}: {' '.join(message.text.split())}" for message in messages]
    most = tokens
    for done, size in enumerate(sorted(map(estimate_tokens, lines))):
        most = tokens // (len(lines) - done)
        if size > most:
            break
        tokens -= size
    return [shorten(line, most) for line in lines]
