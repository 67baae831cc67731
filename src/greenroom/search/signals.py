"""Picks a search's candidates, and measures the signals that rank them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from greenroom.search.arrays import Flags, Floats, Ints, largest
from greenroom.search.dates import DAY, named_periods
from greenroom.search.matching import Matches
from greenroom.search.postings import Postings
from greenroom.search.query import Query
from greenroom.search.timeline import Timeline
from greenroom.search.vectors import QueryVectors, VectorTable

_BY_WORDS = 128
_BY_MEANING = 48
_AROUND = np.arange(-2, 3)
_SELF = 2
_SHORT_TERMS = 20
_NEIGHBOURS = {"two_before": 0, "before": 1, "after": 3, "two_after": 4}
_ASKS_WHEN = ("when ", "how long ", "what year", "which year", "what month", "which month")


@dataclass(frozen=True)
class Candidates:
    slots: Ints
    signals: dict[str, Floats]
    """One value for each candidate. Those named `meaning...` exist only where vectors do."""
    term_weights: dict[int, float]
    allusive: float = 0
    """From 0, for a question or a chat of short lines, to 1, for prose among long messages."""
    plain: float = 0
    """From 0 to 1, for a long text among short lines, which plain BM25 ranks best."""


class Measurement:
    """One query against one timeline."""

    def __init__(
        self, query: Query, timeline: Timeline, postings: Postings, speakers: Sequence[set[int]]
    ) -> None:
        self._query, self._timeline = query, timeline
        own = {term for part in query.part_terms for term in part}
        # A minor character's name stays a search term, like any other name.
        names = {term for speaker in timeline.main_speakers() for term in speakers[speaker]}
        self._matches = matches = Matches.find(query, names, postings, timeline)
        self._bm25 = _share_of_best(np.bincount(matches.places, matches.bm25, len(timeline)))
        self._sitting = _share_of_best(matches.by_sitting(timeline))[timeline.sittings]
        self._named = _named_speakers(query, speakers, own)
        self._dated, self._soon_after = _date_fit(query, timeline.times)
        self._rarity = matches.by_rarity(len(timeline))
        is_prose = bool(query.context) or len(query.parts) > 1
        usual_length = float(timeline.shapes[:, 0].mean())
        self._allusive = is_prose * min(max(usual_length / _SHORT_TERMS - 1, 0), 1)
        # In prose, names and context say less than in a one-line question.
        self._brief = 1 / max(len(query.parts), 1)

    def candidates(
        self, table: VectorTable, vectors: QueryVectors | None, count: int
    ) -> Candidates:
        timeline = self._timeline
        places = self._likeliest(max(count, _BY_WORDS))
        if vectors is not None:
            near = table.nearest(vectors, timeline.places >= 0, max(count, _BY_MEANING))
            places = np.union1d(places, timeline.places[near])
        if not len(places):
            return Candidates(places, {}, {})

        around = (places[:, None] + _AROUND).clip(0, len(timeline) - 1)
        together = timeline.sittings[around] == timeline.sittings[places, None]
        together &= around == places[:, None] + _AROUND
        # A short message leans on its neighbours for its sense; a long one stands alone.
        leaning = together * (_SHORT_TERMS / timeline.shapes[places, :1].clip(min=_SHORT_TERMS))
        distinct, rows = np.unique(around, return_inverse=True)
        rows = rows.reshape(around.shape)
        held = self._matches.presence(distinct, len(timeline))[rows]
        signals = self._words(places, held, leaning) | self._setting(places, around, leaning)
        if vectors is not None:
            slots = timeline.slots[distinct]
            cosines, distinctive = table.compare(vectors, slots)
            signals |= _meaning(cosines, distinctive, table.has_vectors(slots), rows, leaning)
        weights = zip(self._matches.terms.tolist(), self._matches.weights.tolist(), strict=True)
        plain = (1 - self._brief) * (1 - self._allusive)
        return Candidates(timeline.slots[places], signals, dict(weights), self._allusive, plain)

    def _likeliest(self, count: int) -> Ints:
        nearby = np.convolve(self._bm25, [0.25, 0.3, 1, 0.5, 0.3])[2:-2]
        reason = nearby + 0.6 * self._sitting + self._dated + 0.6 * self._soon_after
        rough = reason + 0.4 * self._brief * self._named[self._timeline.speakers]
        rare = int(count * (0.25 + 0.5 * self._allusive))
        best: Ints = np.union1d(largest(rough, count - rare // 2), largest(self._rarity, rare))
        best = best[reason[best] > 0]
        return best

    def _words(self, places: Ints, held: Floats, leaning: Floats) -> dict[str, Floats]:
        matches = self._matches
        own, weights = held[:, _SELF], matches.weights.astype(np.float32)
        words = weights * ~matches.is_pair
        best = max(float((own @ weights).max()), 0.5)
        nearby = (held * leaning[:, :, None].astype(np.float32)).max(axis=1).clip(min=own)
        is_first = places[:, None] == matches.first_places(len(self._timeline))
        rare = (matches.in_part * weights**2) @ own.T
        return {
            "bm25": self._bm25[places],
            "words": own @ words / best,
            "pairs": own @ (weights - words) / best,
            "words_nearby": nearby @ words / best,
            "best_part": ((matches.in_part * weights) @ own.T).max(axis=0) / best,
            "rarity": self._rarity[places],
            "rare_first_mention": (is_first * weights).max(axis=1, initial=0),
            "rare_words": np.sqrt(rare.max(axis=0)),
            "rarest_word": (own * words).max(axis=1, initial=0),
            "rarest_pair": (own * (weights - words)).max(axis=1, initial=0),
            "first_mention": is_first @ words / best,
        }

    def _setting(self, places: Ints, around: Ints, leaning: Floats) -> dict[str, Floats]:
        timeline = self._timeline
        length, asks, tells_time, first_person, second_person = timeline.shapes[places].T
        short, brief = leaning[:, _SELF], self._brief
        beside = self._bm25[around] * leaning
        answers = timeline.shapes[around[:, 1], 1] * leaning[:, 1]
        named = self._named[timeline.speakers[places]] * short
        since_opening = places - timeline.sitting_starts[timeline.sittings[places]]
        running = np.concatenate([[0], np.cumsum(self._bm25)])
        scene = running[(places + 8).clip(max=len(timeline))] - running[(places - 7).clip(min=0)]
        return {f"bm25_{name}": beside[:, column] for name, column in _NEIGHBOURS.items()} | {
            "sitting": self._sitting[places] * short * brief,
            "scene": _share_of_best(scene) * short * brief,
            "speaker": named * brief,
            "speaker_matches": named * brief * self._bm25[places],
            "dated": self._dated[places],
            "soon_after_date": self._soon_after[places],
            "length": np.log1p(length.clip(max=30)) / 2,
            "long": np.log(length.clip(30, 60) / 30),
            "asks": asks * short,
            "answers": answers,
            "answers_match": answers * beside[:, 1],
            "tells_time": tells_time * short,
            "tells_when": tells_time * self._query.text.lower().startswith(_ASKS_WHEN),
            "first_person": 5 * first_person * short,
            "second_person": 5 * second_person * short,
            "opens_sitting": short / (1 + since_opening / 3),
        }


def _meaning(
    cosines: Floats, distinctive: Floats, embedded: Flags, rows: Ints, leaning: Floats
) -> dict[str, Floats]:
    own = rows[:, _SELF]
    if embedded.any():  # What is not embedded yet is taken to be ordinary, not unrelated.
        cosines[~embedded] = cosines[embedded].mean(axis=0)
        distinctive[~embedded] = distinctive[embedded].mean(axis=0)
    # A part that is near to many passages is small talk. An allusion is near to few.
    crowd = np.sort(cosines, axis=0)[-12:].mean(axis=0)
    best = distinctive.max(axis=1)
    beside = (best[rows] - best.mean()) * leaning
    signals = {f"meaning_{name}": 4 * beside[:, column] for name, column in _NEIGHBOURS.items()}
    return signals | {
        "meaning": 4 * cosines[own].max(axis=1),
        "meaning_distinct": 4 * best[own],
        "meaning_standing_out": 4 * (cosines[own] - crowd).max(axis=1),
        "meaning_unusual": 4 * (cosines[own] - 2 * crowd).max(axis=1),
        "meaning_best_nearby": 4 * beside.max(axis=1),
    }


def _named_speakers(query: Query, speakers: Sequence[set[int]], terms: set[int]) -> Floats:
    """Of several speakers named, the first is most often the subject."""
    named = np.zeros(len(speakers))
    for speaker, name in enumerate(speakers):
        if not name.isdisjoint(terms) and len(name & terms) >= len(name) / 3:
            named[speaker] = 0.5
    for term in (term for part in query.part_terms for term in part) if named.any() else ():
        if first := [s for s in np.flatnonzero(named).tolist() if term in speakers[s]]:
            named[first] = 1
            break
    return named


def _date_fit(query: Query, times: Floats) -> tuple[Floats, Floats]:
    """Whether each time is in a period that the query names, and how soon after one it is."""
    within, after = np.zeros(len(times)), np.zeros(len(times))
    for start, end in named_periods(" ".join(query.parts), float(times.max())):
        # Half a day either way, since the writer's time zone is unknown.
        within[(times >= start - DAY / 2) & (times < end + DAY / 2)] = 1
        later = times >= end + DAY / 2
        after[later] = np.maximum(after[later], np.exp((end - times[later]) / (7 * DAY)))
    return within, after


def _share_of_best(scores: Floats | Ints) -> Floats:
    shares: Floats = scores / max(float(scores.max(initial=0)), 1e-9)
    return shares
