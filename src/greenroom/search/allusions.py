"""Picks the passages that a player's message may allude to, and measures the signals for each.

Each of the message's sentences is matched apart, so a signal has a row for each passage and a
column for each sentence.
"""

from dataclasses import dataclass

import numpy as np

from greenroom.search.arrays import Floats, Ints, largest
from greenroom.search.catalogue import NOVELTY, Catalogue
from greenroom.search.encoding import TRAITS
from greenroom.search.matching import Matches
from greenroom.search.query import Query
from greenroom.search.timeline import Timeline
from greenroom.search.vectors import PassageVectors, QueryVectors

_MOST_PARTS = 8
_BY_WORDS = 160
_BY_MEANING = 96
_NOVELTY_AS_COSINE = 0.3
_CROWD = 12


@dataclass(frozen=True)
class Allusions:
    passages: Ints
    parts: list[int]
    signals: dict[str, Floats]
    """Each broadcasts to (passages, parts). Those named `meaning...` exist only with vectors."""


class AllusionMeasurement:
    """One query, in focus, against one timeline."""

    def __init__(
        self, query: Query, timeline: Timeline, catalogue: Catalogue, matches: Matches
    ) -> None:
        self._timeline, self._catalogue, self._matches = timeline, catalogue, matches
        self._parts = list(query.focus or ())[:_MOST_PARTS]
        self._novelty = catalogue.novelty_of([query.part_terms[part] for part in self._parts])
        self._in_part = matches.in_part[self._parts]

    def candidates(
        self, table: PassageVectors, vectors: QueryVectors | None, also: Ints
    ) -> Allusions:
        passages = np.union1d(self._by_words(), also)
        if vectors is not None:
            passages = np.union1d(passages, self._by_meaning(table, vectors))
        if not len(passages):
            return Allusions(passages, self._parts, {})
        signals = self._priors(passages) | self._words(passages)
        novelty = signals["novel_words"] + signals["novel_pairs"]
        unusual = signals["part_words"] + signals["part_pairs"]
        if vectors is not None:
            signals |= self._meaning(passages, table, vectors)
            signals["meaning_if_novel"] = signals["meaning"] * novelty
            signals["meaning_if_unusual"] = signals["meaning"] * unusual
        signals["rare_words_if_novel"] = signals["rare_words"] * novelty
        signals["both_unusual"] = novelty * unusual
        return Allusions(passages, self._parts, signals)

    def _by_words(self) -> Ints:
        matches = self._matches
        unusual = self._novelty[:, :2].sum(axis=1, keepdims=True)
        stress = (self._in_part * unusual).max(axis=0) / max(float(unusual.max()), 1e-9)
        weights = matches.weights**2 * (0.3 + stress)
        sums = np.bincount(matches.passages, weights[matches.passage_terms])
        passages = np.flatnonzero(sums > 0)
        shared = np.sqrt(sums[passages])
        return passages[largest(shared + self._catalogue.promise[passages], _BY_WORDS)]

    def _by_meaning(self, table: PassageVectors, vectors: QueryVectors) -> Ints:
        promise = self._catalogue.promise
        listed = table.shortlist(promise)
        hidden = (self._timeline.places < 0).take(self._catalogue.slots.take(listed))
        head_start = _NOVELTY_AS_COSINE * promise.take(listed)
        wanted = table.background.discount(vectors.parts)
        return table.nearest(wanted, hidden, _BY_MEANING, head_start)

    def _priors(self, passages: Ints) -> dict[str, Floats]:
        records, novelty = self._catalogue.records[passages], self._catalogue.novelty[passages]
        unusual = self._novelty.T[:, None]
        return {
            **dict(zip(TRAITS, records["traits"].T[:, :, None].astype(float), strict=True)),
            **{f"novel_{name}": novelty[:, n, None] for n, name in enumerate(NOVELTY)},
            **{f"part_{name}": unusual[n] for n, name in enumerate(NOVELTY)},
            "part_behind": unusual[:2].sum(axis=0) - unusual[:2].sum(axis=0).max(),
            "length": np.log1p(records["words"][:, None].clip(max=20)) / 2,
            "chat_size": np.full((1, 1), np.log10(min(max(self._catalogue.size, 500), 20_000)) - 4),
            "constant": np.ones((1, 1)),
        }

    def _words(self, passages: Ints) -> dict[str, Floats]:
        matches, timeline = self._matches, self._timeline
        held = matches.presence_in_passages(passages)
        words = matches.weights * ~matches.is_pair
        own, pairs = self._in_part * words, self._in_part * (matches.weights - words)
        places = timeline.places[self._catalogue.slots[passages]]
        distinct, rows = np.unique([places, (places - 1).clip(min=0)], return_inverse=True)
        around = matches.presence(distinct, len(timeline))[rows.reshape(2, -1)] * (1 - held)
        is_first = held * (places[:, None] == matches.first_places(len(timeline)))
        shared = held @ (own**2).T
        return {
            "words": held @ own.T,
            "rare_words": np.sqrt(shared),
            "rarest_word": (held @ (own**8).T) ** (1 / 8),
            "pairs": np.sqrt(held @ (pairs**2).T),
            "share_of_part": shared / (0.3 + (own**2).sum(axis=1)),
            "share_of_best": shared / (0.1 + shared.max(axis=0)),
            "first_mention": np.sqrt(is_first @ (own**2).T),
            "other_parts": np.sqrt(held @ ((words - own) ** 2).T),
            "in_message": np.sqrt(around[0] @ (own**2).T),
            "in_message_before": np.sqrt(around[1] @ (own**2).T),
        }

    def _meaning(
        self, passages: Ints, table: PassageVectors, vectors: QueryVectors
    ) -> dict[str, Floats]:
        both = np.vstack([vectors.parts, table.background.discount(vectors.parts)])
        cosines, embedded = table.cosines(both, passages)
        # Embedders differ in what unrelated texts score, so count from this chat's average.
        usual = both @ table.background.mean
        cosines = (cosines - usual) / (1 - usual).clip(min=0.05) * embedded[:, None]
        near, distinct = np.split(cosines, 2, axis=1)
        # A part that is near to many passages is small talk. An allusion is near to few.
        crowd = np.sort(near, axis=0)[-_CROWD:].mean(axis=0, keepdims=True)
        columns = np.equal.outer(vectors.numbers, self._parts).astype(np.float32)
        return {
            "meaning": 4 * near @ columns,
            "meaning_distinct": 4 * distinct @ columns,
            "meaning_high": 4 * (near - 0.4).clip(min=0) @ columns,
            "meaning_crowd": 4 * crowd @ columns,
            "meaning_other_parts": 4 * near @ (1 - columns) / max(len(columns) - 1, 1),
            "meaning_unknown": 1 - embedded[:, None] * columns.sum(axis=0),
        }
