"""Cutting text into passages: single sentences, except that a very short one joins another.

Stored terms and vectors go by these cuts, so a change here needs a new format for both.
"""

import re
from collections.abc import Iterable, Iterator

from greenroom.models.tokens import estimate_tokens

_SENTENCE = re.compile(
    # "Who?" she asks. That is one sentence.
    r"""\S.*?(?:[.!?…]["'”’*_)]*(?=\s)(?!(?<=["”]) [a-z])|[。！？]+[”’」』*）]*|$)""",
    re.MULTILINE,
)
_FRAGMENT = re.compile(r"[ -~]{1,200}(?:\s|$)|.{1,50}")
_LEADS_ON = re.compile(r"(?:\b(?:Mr|Mrs|Ms|Dr|St|Lt|Sgt|Capt|Prof)|^\d{1,2})\. \Z")
_SHORTEST_TOKENS = 7
_LONGEST_TOKENS = 80

Span = tuple[int, int]


def passage_spans(text: str) -> list[Span]:
    spans: list[Span] = []
    too_short = False
    for start, end in sentence_spans(text):
        spans.append((spans.pop()[0] if too_short else start, end))
        too_short = estimate_tokens(text[slice(*spans[-1])]) < _SHORTEST_TOKENS
    if too_short and len(spans) > 1:
        spans[-2:] = [(spans[-2][0], spans[-1][1])]
    return spans


def passages(text: str) -> list[str]:
    return [text[start:end] for start, end in passage_spans(text)]


def excerpt(text: str, wanted: Iterable[tuple[int, int]]) -> str:
    """Passages of a text, in order. "…" marks a cut.

    Takes each passage's number, and the tokens that it may fill with the passages around it.
    """
    spans = passage_spans(text)
    kept = {n for number, tokens in wanted for n in _widened(text, spans, number, tokens)}
    runs: list[Span] = []
    for number in sorted(kept):
        runs.append((runs.pop()[0] if number - 1 in kept else spans[number][0], spans[number][1]))
    cut = " … ".join(text[start:end].strip() for start, end in runs)
    return "…" * (0 not in kept) + cut + "…" * (len(spans) - 1 not in kept) if kept else ""


def _widened(text: str, spans: list[Span], number: int, tokens: int) -> range:
    if number >= len(spans):
        return range(0)
    first = last = number
    # What comes before a sentence most often says who "she" is and what "it" is.
    for before, after in [(1, 0), (0, 1)] * (tokens // _SHORTEST_TOKENS):
        wider = max(first - before, 0), min(last + after, len(spans) - 1)
        if estimate_tokens(text[spans[wider[0]][0] : spans[wider[1]][1]]) <= tokens:
            first, last = wider
    return range(first, last + 1)


def sentence_spans(text: str) -> Iterator[Span]:
    """A sentence that runs on is cut, at a space where there is one."""
    for sentence in _SENTENCE.finditer(text):
        if estimate_tokens(sentence[0]) <= _LONGEST_TOKENS:
            yield sentence.span()
        else:
            yield from (part.span() for part in _FRAGMENT.finditer(text, *sentence.span()))


def whole_sentence_spans(text: str) -> Iterator[Span]:
    """For quoting: however long, and not ended by a title or by a list item's number."""
    opened = None
    for sentence in _SENTENCE.finditer(text):
        start, end = sentence.span()
        opened = start if opened is None else opened
        if not (_LEADS_ON.search(text[start : end + 1]) and text[end : end + 2].strip()):
            yield opened, end
            opened = None
