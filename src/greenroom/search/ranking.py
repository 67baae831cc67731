"""Turns signals into scores, with weights fitted by `benchmarks/recall/fit.py`."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Literal

import numpy as np

from greenroom.search.arrays import Floats, Ints
from greenroom.search.passages import excerpt

# Set, not fitted: no tuning set has long queries over short lines.
_PLAIN = {"bm25": 20.0, "meaning": 4.0}
# Log-odds: the least for a turn to recall anything, and how far behind the best a passage may be.
_LEAST_ODDS = -3.5
_FURTHEST_BEHIND = 7.0
_TELLING_RARITY = 0.9
"""To share so rare a word is reason enough to recall, whatever the odds."""


@dataclass(frozen=True, slots=True)
class Hit:
    id: str
    position: int
    score: float
    """Comparable only within one search."""


@dataclass(frozen=True, slots=True)
class Passage(Hit):
    """A sentence of the document with this id."""

    number: int
    tokens: int
    """The room that it deserves. The likeliest passages get some for the sentences around them."""


def quote(text: str, passages: Iterable[Passage]) -> str:
    """Those passages of their document's text, in order. "…" marks a cut."""
    return excerpt(text, [(passage.number, passage.tokens) for passage in passages])


def score_messages(signals: Mapping[str, Floats], plain: float) -> Floats:
    """`plain` blends the weights for a question with those for plain matching."""
    weights = {
        name: weight * (1 - plain) + _PLAIN.get(name, 0) * plain
        for name, weight in _weights("messages", "meaning" in signals).items()
    }
    return _weighted(signals, weights)


def score_allusions(signals: Mapping[str, Floats]) -> Floats:
    """For each passage and part: the log-odds of an allusion, against the message making none."""
    return _weighted(signals, _weights("allusions", "meaning" in signals))


def lift(scores: Floats, slots: Ints, answers: Sequence[int]) -> None:
    """Raises the best passage of the n-th answer to the score of the n-th best passage."""
    for answer, score in zip(answers, np.sort(scores)[::-1].tolist(), strict=False):
        if len(own := np.flatnonzero(slots == answer)):
            best = own[scores[own].argmax()]
            scores[best] = max(scores[best], score)


def worth_recalling(signals: Mapping[str, Floats], scores: Floats, said: Ints) -> Ints:
    """Indexes, best first. Passages with the same value in `said` count once."""
    if scores.max() < _LEAST_ODDS and signals["rarest_word"].max() < _TELLING_RARITY:
        return np.zeros(0, int)
    order = np.argsort(-scores, kind="stable")
    order = order[scores[order] >= scores.max() - _FURTHEST_BEHIND]
    distinct: Ints = order[np.sort(np.unique(said[order], return_index=True)[1])]
    return distinct


def _weighted(signals: Mapping[str, Floats], weights: Mapping[str, float]) -> Floats:
    return np.asarray(sum(weight * signals[name] for name, weight in weights.items()))


@cache
def _weights(ranker: Literal["messages", "allusions"], with_vectors: bool) -> dict[str, float]:
    fitted: dict[str, dict[str, float]] = json.loads(
        files("greenroom.search").joinpath("weights.json").read_bytes()
    )
    return fitted[f"{ranker}, {'with vectors' if with_vectors else 'words only'}"]
