"""Turns signals into scores, with weights fitted by `benchmarks/recall/fit.py`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files

import numpy as np

from greenroom.models.tokens import estimate_tokens
from greenroom.search.arrays import Flags, Floats
from greenroom.search.passages import sentence_spans
from greenroom.search.terms import terms_of

# Set, not fitted: no tuning set has long queries over short lines.
_PLAIN = {"bm25": 20.0, "meaning": 4.0}
_RARE_ENOUGH = 0.55
_NEAR_ENOUGH = 0.35


@dataclass(frozen=True, slots=True)
class Hit:
    id: str
    position: int
    score: float
    """Comparable only within one search."""
    relevant: bool
    """It shares rare words or a distinct meaning with the query. A turn should use no other."""
    term_weights: Mapping[int, float] = field(repr=False, compare=False)

    def best_passage(self, text: str, tokens: int = 70) -> str:
        """This hit's text, cut to the whole sentences around its best match. "…" marks a cut."""
        spans = list(sentence_spans(text))
        if estimate_tokens(text) <= tokens or not spans:
            return text
        weights = self.term_weights
        scores = [
            sum(weights.get(term, 0) ** 3 for term in set(terms_of(text[start:end])))
            for start, end in spans
        ]
        first = last = scores.index(max(scores))
        while True:
            wider = [
                (scores[added], added)
                for added in (first - 1, last + 1)
                if 0 <= added < len(spans)
                and estimate_tokens(text[spans[min(first, added)][0] : spans[max(last, added)][1]])
                <= tokens
            ]
            if not wider:
                break
            added = max(wider, key=lambda option: (option[0], -abs(option[1] - first - 0.6)))[1]
            first, last = min(first, added), max(last, added)
        passage = text[spans[first][0] : spans[last][1]].strip()
        return "…" * (first > 0) + passage + "…" * (last < len(spans) - 1)


def score(signals: Mapping[str, Floats], allusive: float, plain: float) -> Floats:
    """Blends each signal's weights for direct questions, for allusions and for plain matching."""
    pairs = _weights()["with_vectors" if "meaning" in signals else "words_only"]
    weights = {
        name: direct * (1 - allusive - plain) + alluded * allusive + _PLAIN.get(name, 0) * plain
        for name, (direct, alluded) in pairs.items()
    }
    scores: Floats = np.array(list(weights.values())) @ np.array(
        [signals[name] for name in weights]
    )
    return scores


def relevance(signals: Mapping[str, Floats]) -> Flags:
    relevant = signals["rare_words"] >= _RARE_ENOUGH
    if "meaning" in signals:
        relevant |= signals["meaning_distinct"] / 4 >= _NEAR_ENOUGH
    return relevant


@cache
def _weights() -> dict[str, dict[str, list[float]]]:
    weights: dict[str, dict[str, list[float]]] = json.loads(
        files("greenroom.search").joinpath("weights.json").read_bytes()
    )
    return weights
