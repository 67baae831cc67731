"""Cutting text into sentences and passages."""

import re
from collections.abc import Iterator

from greenroom.models.tokens import estimate_tokens

_SENTENCE = re.compile(r"""\S.*?(?:[.!?…]["'”’*_)]*(?=\s)|[。！？]+[”’」』*）]*|$)""", re.MULTILINE)
_FRAGMENT = re.compile(r"[ -~]{1,200}(?:\s|$)|.{1,50}")
_LONGEST_SENTENCE_TOKENS = 80

Span = tuple[int, int]


def sentence_spans(text: str) -> Iterator[Span]:
    """A sentence that runs on is cut, at a space where there is one."""
    for sentence in _SENTENCE.finditer(text):
        if estimate_tokens(sentence[0]) <= _LONGEST_SENTENCE_TOKENS:
            yield sentence.span()
        else:
            yield from (part.span() for part in _FRAGMENT.finditer(text, *sentence.span()))


def passages(text: str, tokens: int) -> list[str]:
    """The whole text, in runs of whole sentences of up to about `tokens` each."""
    runs: list[Span] = []
    for start, end in sentence_spans(text):
        if runs and estimate_tokens(text[runs[-1][0] : end]) <= tokens:
            start = runs.pop()[0]
        runs.append((start, end))
    return [text[start:end] for start, end in runs]
