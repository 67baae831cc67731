"""Where a query's terms occur in a timeline, and BM25 over them."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from greenroom.search.arrays import Flags, Floats, Ints
from greenroom.search.catalogue import Catalogue
from greenroom.search.postings import Postings
from greenroom.search.query import Query
from greenroom.search.terms import PAIR
from greenroom.search.timeline import Timeline

_CONTEXT_WEIGHT = 0.25
_CONTEXT_TERMS = 12
_PAIR_WEIGHT = 0.4
_MOST_TERMS = 128
_POSTINGS_BUDGET = 20_000
_SATURATION = 1.2
_LENGTH_PENALTY = 0.75


@dataclass(frozen=True)
class Matches:
    # One value for each term.
    terms: Ints
    weights: Floats
    """Rarity: 1 for a word of the query's own text that a single document holds."""
    stresses: Floats
    """For BM25: rarity, times how often the query says it."""
    is_pair: Flags
    in_part: Flags
    """A row for each part of the query."""
    # One value for each term in each passage.
    passage_terms: Ints
    passages: Ints
    counts: Ints
    # One value for each term in each document.
    opens: Ints
    """Where its passages start among those above."""
    which: Ints
    places: Ints

    @classmethod
    def find(cls, query: Query, names: set[int], catalogue: Catalogue, timeline: Timeline) -> Self:
        """Speakers' `names` are left out: in a chat they address people more than they inform."""
        repeats = Counter(term for part in query.part_terms for term in part)
        own, postings = set(repeats), catalogue.postings
        terms = _rarest(own - names, postings, _MOST_TERMS, _POSTINGS_BUDGET)
        if not len(terms):
            terms = _rarest(own, postings, _MOST_TERMS, _POSTINGS_BUDGET)
        context = {term for term in query.context_terms if not term & PAIR} - own - names
        extra = _rarest(context, postings, _CONTEXT_TERMS, _POSTINGS_BUDGET // 8)
        emphasis = np.repeat([1, _CONTEXT_WEIGHT], [len(terms), len(extra)])
        terms = np.concatenate([terms, extra])

        passage_terms, passages, counts = postings.lookup(terms)
        places = timeline.places[catalogue.slots[passages]]
        seen = places >= 0
        passage_terms, passages, places = passage_terms[seen], passages[seen], places[seen]
        # A document's passages are consecutive, and so are their postings.
        opens = np.flatnonzero(np.diff(passage_terms * len(timeline) + places, prepend=-1) != 0)
        which, places = passage_terms[opens], places[opens]
        is_pair = (terms & PAIR).astype(bool)
        weights = rarity(np.bincount(which, minlength=len(terms)), len(timeline)) * emphasis
        listed = terms.tolist()
        stresses = weights * np.array([repeats[term] or 1 for term in listed])
        # Most pairs are rare by chance, so a rare pair proves less than a rare word.
        weights[is_pair] *= _PAIR_WEIGHT
        parts = [[term in part for term in listed] for part in map(set, query.part_terms or [[]])]
        by_term = (terms, weights, stresses, is_pair, np.array(parts, bool))
        return cls(*by_term, passage_terms, passages, counts[seen], opens, which, places)

    def bm25(self, timeline: Timeline) -> Floats:
        """By place."""
        counts, lengths = np.add.reduceat(self.counts, self.opens), timeline.lengths[self.places]
        damping = _SATURATION * (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * lengths)
        scores = self.stresses[self.which] * counts * (1 + _SATURATION) / (counts + damping)
        return np.bincount(self.places, scores, len(timeline)).astype(float, copy=False)

    def by_rarity(self, size: int) -> Floats:
        """A score in which one rare term outweighs many ordinary ones: a sum of sixth powers."""
        words = self.weights / np.where(self.is_pair, 1.5 * _PAIR_WEIGHT, 1)
        return np.bincount(self.places, (words**6)[self.which], size).astype(float, copy=False)

    def by_sitting(self, timeline: Timeline) -> Floats:
        """BM25 with each sitting as one document."""
        sittings = len(timeline.sitting_starts)
        cells = self.which * sittings + timeline.sittings[self.places]
        counts = np.bincount(cells, minlength=len(self.terms) * sittings).reshape(-1, sittings)
        weights = self.weights * (0.3 + rarity(np.count_nonzero(counts, axis=1), sittings))
        scores: Floats = weights @ (counts / (counts + 1.0))
        return scores

    def presence(self, places: Ints, size: int) -> Floats:
        """1 where one of the distinct `places` (rows) holds a term (columns)."""
        row_of = np.full(size, len(places))
        row_of[places] = np.arange(len(places))
        return self._table(len(places) + 1, row_of[self.places], self.which)[:-1]

    def presence_in_passages(self, passages: Ints) -> Floats:
        """The same for distinct `passages`."""
        row_of = np.zeros(max(passages.max(initial=0), self.passages.max(initial=0)) + 1, np.int32)
        row_of[passages] = np.arange(1, len(passages) + 1)
        return self._table(len(passages) + 1, row_of[self.passages], self.passage_terms)[1:]

    def first_places(self, size: int) -> Ints:
        first = np.full(len(self.terms), size)
        np.minimum.at(first, self.which, self.places)
        return first

    def _table(self, height: int, rows: Ints, columns: Ints) -> Floats:
        table = np.zeros((height, len(self.terms)), np.float32)
        table.put(rows * len(self.terms) + columns, 1)
        return table


def rarity(holders: Ints, total: int) -> Floats:
    """BM25's inverse document frequency, as a share of the highest that it can be."""
    scaled: Floats = np.log((total + 1) / (holders.clip(min=1) + 0.5)) / np.log((total + 1) / 1.5)
    return scaled


def _rarest(terms: set[int], postings: Postings, most: int, budget: int) -> Ints:
    """The commonest terms cost the most and say the least, so a long query goes without them."""
    listed = np.array(sorted(terms), np.int64)
    frequencies = postings.frequencies(listed)
    order = np.argsort(frequencies, kind="stable")
    order = order[frequencies[order] > 0][:most]
    spent = np.cumsum(frequencies[order]) - frequencies[order]
    affordable: Ints = listed[order[spent < budget]]
    return affordable
