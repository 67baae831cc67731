"""Cutting text to a number of tokens, where a reader would cut it."""

from bisect import bisect_right

from greenroom.models.tokens import estimate_tokens
from greenroom.search.passages import whole_sentence_spans

_MOST_CHARACTERS_PER_TOKEN = 4


def whole_sentences(text: str, tokens: int, *, lines_only: bool = False) -> str:
    """The start of the text, up to the last line or sentence that fits. It may be empty."""
    if estimate_tokens(text) <= tokens:
        return text
    fitting = _characters_within(text, tokens)
    if lines_only:
        ends = [text.rfind("\n", 0, fitting) + 1]
    else:
        ends = [end for _, end in whole_sentence_spans(text[: fitting + 2])]
    return text[: max((end for end in ends if end <= fitting), default=0)].rstrip()


def opening(text: str, tokens: int) -> str:
    """As `whole_sentences`, but it breaks a sentence rather than waste half of the room."""
    whole = whole_sentences(text, tokens)
    if whole == text or estimate_tokens(whole) >= tokens / 2:
        return whole
    return text[: _characters_within(text, tokens)]


def slices(text: str, tokens: int) -> list[str]:
    """The whole text, in parts that each fit."""
    found = []
    while text := text.lstrip():
        found.append(opening(text, tokens) or text[0])
        text = text[len(found[-1]) :]
    return found


def _characters_within(text: str, tokens: int) -> int:
    lengths = range(1, min(len(text), tokens * _MOST_CHARACTERS_PER_TOKEN) + 1)
    return bisect_right(lengths, tokens, key=lambda length: estimate_tokens(text[:length]))
