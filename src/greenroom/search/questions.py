"""Picks the messages that may answer a question, and measures the signals that rank them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from greenroom.search.arrays import Flags, Floats, Ints, by_group, largest, ranges
from greenroom.search.catalogue import Catalogue
from greenroom.search.dates import DAY, named_periods
from greenroom.search.encoding import TRAITS
from greenroom.search.matching import Matches
from greenroom.search.query import Query
from greenroom.search.timeline import Timeline
from greenroom.search.vectors import PassageVectors, QueryVectors

_BY_WORDS = 128
_BY_MEANING = 48
_USUAL_PASSAGES = 4
_AROUND = np.arange(-2, 3)
_SELF = 2
_SHORT_TERMS = 20
_NEIGHBOURS = {"two_before": 0, "before": 1, "after": 3, "two_after": 4}
_WITH_MEANING = ("speaker", "tells_time", "dated", "sitting", "words")
_ASKS_WHEN = ("when ", "how long ", "what year", "which year", "what month", "which month")


@dataclass(frozen=True)
class Candidates:
    slots: Ints
    signals: dict[str, Floats]
    """One value for each candidate. Those named `meaning...` exist only where vectors do."""
    plain: float = 0
    """From 0 to 1, for a long text, which plain BM25 ranks best."""


class QuestionMeasurement:
    """One query against one timeline."""

    def __init__(
        self,
        query: Query,
        timeline: Timeline,
        catalogue: Catalogue,
        matches: Matches,
        speakers: Sequence[set[int]],
    ) -> None:
        self._query, self._timeline = query, timeline
        self._catalogue, self._matches = catalogue, matches
        own = {term for part in query.part_terms for term in part}
        self._bm25 = _share_of_best(matches.bm25(timeline))
        self._sitting = _share_of_best(matches.by_sitting(timeline))[timeline.sittings]
        self._named = _named_speakers(query, speakers, own)
        self._dated, self._soon_after = _date_fit(query, timeline.times)
        self._rarity = matches.by_rarity(len(timeline))
        # In prose, names and context say less than in a one-line question.
        self._brief = query.brevity

    def candidates(
        self, table: PassageVectors, vectors: QueryVectors | None, count: int
    ) -> Candidates:
        timeline = self._timeline
        places = self._pick(table, vectors, count)
        if not len(places):
            return Candidates(places, {})

        around = (places[:, None] + _AROUND).clip(0, len(timeline) - 1)
        together = timeline.sittings[around] == timeline.sittings[places, None]
        together &= around == places[:, None] + _AROUND
        # A short message leans on its neighbours for its sense; a long one stands alone.
        leaning = together * (_SHORT_TERMS / timeline.shapes[places, :1].clip(min=_SHORT_TERMS))
        distinct, rows = np.unique(around, return_inverse=True)
        rows = rows.reshape(around.shape)
        held = self._matches.presence(distinct, len(timeline))[rows]
        signals = self._words(places, held, leaning) | self._setting(places, around, leaning)
        signals |= self._sentences(distinct, rows, leaning, table, vectors)
        if vectors is not None:
            signals |= {f"meaning_if_{n}": signals["meaning"] * signals[n] for n in _WITH_MEANING}
        return Candidates(timeline.slots[places], signals, 1 - self._brief)

    def _pick(self, table: PassageVectors, vectors: QueryVectors | None, count: int) -> Ints:
        timeline = self._timeline
        # Long messages cost more to measure, and lean less on neighbours that words would miss.
        share = min(_USUAL_PASSAGES / max(float(timeline.passage_counts[-500:].mean()), 1), 1)
        share = max(share, 0.3)
        places = self._likeliest(max(count, int(share * _BY_WORDS)))
        if vectors is None:
            return places
        slots = self._catalogue.slots
        hidden = (timeline.places < 0).take(slots.take(table.shortlist(self._catalogue.promise)))
        wanted = table.background.discount(vectors.parts)
        near = table.nearest(wanted, hidden, max(count, int(share * _BY_MEANING)))
        return np.union1d(places, timeline.places[slots[near]])

    def _sentences(
        self,
        distinct: Ints,
        rows: Ints,
        leaning: Floats,
        table: PassageVectors,
        vectors: QueryVectors | None,
    ) -> dict[str, Floats]:
        """`rows` picks each candidate and its neighbours out of the `distinct` places."""
        timeline = self._timeline
        counts = timeline.passage_counts[distinct]
        passages = ranges(timeline.first_passages[distinct], counts)
        asks = self._catalogue.records["traits"][passages, TRAITS.index("asks")]
        fit = self._matches.presence_in_passages(passages) @ self._matches.weights
        fit /= max(float(fit.max(initial=0)), 0.5)
        signals = _by_mood("words", fit, asks, counts, rows, leaning)
        if vectors is not None:
            cosines = _cosines(table, vectors, passages)
            signals |= _meaning(cosines, counts, rows, leaning)
            near = 4 * (cosines[:, 1] - 0.1).clip(min=0)
            signals |= _by_mood("meaning", near, asks, counts, rows, leaning)
            fit += near / 2
        best, own = by_group(np.maximum, fit, counts), rows[:, _SELF]
        earlier = _best_earlier(best, timeline.sittings[distinct])[own]
        return signals | {"said_earlier": earlier, "raises_it": (best[own] - earlier).clip(min=0)}

    def _likeliest(self, count: int) -> Ints:
        nearby = np.convolve(self._bm25, [0.25, 0.3, 1, 0.5, 0.3])[2:-2]
        reason = nearby + 0.6 * self._sitting + self._dated + 0.6 * self._soon_after
        rough = reason + 0.4 * self._brief * self._named[self._timeline.speakers]
        rare = count // 4
        best: Ints = np.union1d(largest(rough, count - rare // 2), largest(self._rarity, rare))
        return np.compress(reason[best] > 0, best)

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
            "rarity": self._rarity[places] ** (1 / 6),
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
            "speaker_at_length": named * brief * np.log1p(length.clip(max=30)) / 2,
            "speaker_tells_time": named * brief * tells_time,
            "speaker_opens": named * brief / (1 + since_opening / 3),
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


def _cosines(table: PassageVectors, vectors: QueryVectors, passages: Ints) -> Floats:
    """Each passage's best with any part: as it is, and with the chat's background discounted."""
    both = np.vstack([vectors.parts, table.background.discount(vectors.parts)])
    cosines, embedded = table.cosines(both, passages)
    # What is not embedded yet is taken to be ordinary, not unrelated.
    centred = (cosines - both @ table.background.mean) * embedded[:, None]
    best: Floats = centred.reshape(len(passages), 2, len(vectors.parts)).max(axis=2)
    return best


def _meaning(cosines: Floats, counts: Ints, rows: Ints, leaning: Floats) -> dict[str, Floats]:
    plain, best = (4 * by_group(np.maximum, column, counts) for column in cosines.T)
    whole = (
        4
        * by_group(np.add, cosines[:, 1], counts)
        / np.maximum(np.sqrt(counts), counts / 2).clip(min=1)
    )
    beside = (best[rows] - best.mean()) * leaning
    signals = {f"meaning_{name}": beside[:, column] for name, column in _NEIGHBOURS.items()}
    return signals | {
        "meaning": plain[rows[:, _SELF]],
        "meaning_distinct": best[rows[:, _SELF]],
        "meaning_best_nearby": beside.max(axis=1),
        "meaning_whole": whole[rows[:, _SELF]],
        "meaning_whole_before": whole[rows[:, _SELF - 1]] * leaning[:, _SELF - 1],
        "meaning_whole_after": whole[rows[:, _SELF + 1]] * leaning[:, _SELF + 1],
    }


def _by_mood(
    name: str, fit: Floats, asks: Flags, counts: Ints, rows: Ints, leaning: Floats
) -> dict[str, Floats]:
    """A sentence that asks about a thing points to the next message, not to its own."""
    asked = by_group(np.maximum, fit * asks, counts)[rows] * leaning
    return {
        f"{name}_stated": by_group(np.maximum, fit * ~asks, counts)[rows[:, _SELF]],
        f"{name}_asked": asked[:, _SELF],
        f"{name}_asked_before": asked[:, _SELF - 1],
        f"{name}_asked_after": asked[:, _SELF + 1],
    }


def _best_earlier(fit: Floats, sittings: Ints) -> Floats:
    """The highest fit before each, in the same sitting."""
    floors = sittings * (fit.max() + 1.0)
    earlier: Floats = np.append(0, np.maximum.accumulate(fit + floors)[:-1]) - floors
    return earlier.clip(min=0)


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
