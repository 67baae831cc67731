"""The stored form of a text's terms: all that an index needs of it, apart from vectors.

A header, a record for each passage, each passage's distinct terms, and then their counts.
"""

import struct
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from greenroom.search.arrays import Ints
from greenroom.search.languages import latin_language
from greenroom.search.passages import passages
from greenroom.search.terms import BREAKS, PAIR, terms_in, tokens_of

MAX_COUNT = 15
SHAPE = ("length", "asks", "tells_time", "first_person", "second_person")
TRAITS = SHAPE[1:]

_FORMAT = b"T002"
"""Change it whenever the same text would be encoded differently."""
_HEADER = np.dtype([("format", "S4"), ("passages", "<u4"), ("shape", "<f4", (len(SHAPE),))])
PASSAGE = np.dtype(
    [("wording", "<u4"), ("terms", "<u2"), ("words", "<u2"), ("traits", "?", (len(TRAITS),))]
)
"""`wording` is the same for passages that differ only in letter case, spacing and punctuation."""
_BYTES_PER_TERM = 5

_TELLS_TIME = frozenset(
    """yesterday today tonight tomorrow ago last next recently week weekend month year weeks months
    years since monday tuesday wednesday thursday friday saturday sunday 昨 年 月 周""".split()  # noqa: SIM905
)
_FIRST_PERSON = frozenset(["i", "my", "me", "we", "our", "我"])
_SECOND_PERSON = frozenset(["you", "your", "你"])
_SHOWN_BY = (frozenset("?"), _TELLS_TIME, _FIRST_PERSON, _SECOND_PERSON)


@dataclass(frozen=True)
class Decoded:
    """Several texts, joined."""

    headers: NDArray[np.void]
    passages: NDArray[np.void]
    terms: Ints
    counts: Ints


def encode_terms(text: str) -> bytes:
    cut = [tokens_of(passage) for passage in passages(text)]
    tokens = list(chain.from_iterable(cut))
    language = latin_language(tokens)
    counted = [Counter(terms_in(own, language)) for own in cut]
    terms = [pair for counts in counted for pair in counts.items()]
    size = max(len(tokens), 1)
    shape = (
        sum(count for term, count in terms if not term & PAIR),
        tokens.count("?") / max(sum(map(tokens.count, ".!?。")), 1),
        not _TELLS_TIME.isdisjoint(tokens),
        sum(token in _FIRST_PERSON for token in tokens) / size,
        sum(token in _SECOND_PERSON for token in tokens) / size,
    )
    return (
        np.array((_FORMAT, len(cut), shape), _HEADER).tobytes()
        + np.array(list(map(_record, cut, counted, strict=True)), PASSAGE).tobytes()
        + struct.pack(f"<{len(terms)}I", *(term for term, _ in terms))
        + bytes(min(count, MAX_COUNT) for _, count in terms)
    )


def terms_are_current(encoded: bytes) -> bool:
    """False for terms stored in another format, which must be encoded again from the text."""
    return encoded.startswith(_FORMAT)


def decode(encoded: Sequence[bytes]) -> Decoded:
    headers = np.frombuffer(b"".join([blob[: _HEADER.itemsize] for blob in encoded]), _HEADER)
    starts = (_HEADER.itemsize + headers["passages"] * PASSAGE.itemsize).tolist()
    cuts = [
        (blob, start, len(blob) - (len(blob) - start) // _BYTES_PER_TERM)
        for blob, start in zip(encoded, starts, strict=True)
    ]
    return Decoded(
        headers,
        np.frombuffer(b"".join([blob[_HEADER.itemsize : at] for blob, at, _ in cuts]), PASSAGE),
        np.frombuffer(b"".join([blob[start:end] for blob, start, end in cuts]), "<u4"),
        np.frombuffer(b"".join([blob[end:] for blob, _, end in cuts]), np.uint8),
    )


def _record(tokens: list[str], terms: Counter[int]) -> tuple[int, int, int, list[bool]]:
    return (
        crc32(" ".join([token for token in tokens if token not in BREAKS]).encode()),
        len(terms),
        sum(not term & PAIR for term in terms),
        [not shown.isdisjoint(tokens) for shown in _SHOWN_BY],
    )
