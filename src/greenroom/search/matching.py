"""Where a query's terms occur in a timeline, and BM25 over them."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from greenroom.search.arrays import Flags, Floats, Ints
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
    is_pair: Flags
    in_part: Flags
    """A row for each part of the query."""
    # One value for each term in each document.
    which: Ints
    places: Ints
    counts: Ints
    bm25: Floats

    @classmethod
    def find(cls, query: Query, names: set[int], postings: Postings, timeline: Timeline) -> Self:
        """Speakers' `names` are left out: in a chat they address people more than they inform."""
        repeats = Counter(term for part in query.part_terms for term in part)
        own = set(repeats)
        terms = _rarest(own - names, postings, _MOST_TERMS, _POSTINGS_BUDGET)
        if not len(terms):
            terms = _rarest(own, postings, _MOST_TERMS, _POSTINGS_BUDGET)
        context = {term for term in query.context_terms if not term & PAIR} - own - names
        extra = _rarest(context, postings, _CONTEXT_TERMS, _POSTINGS_BUDGET // 8)
        emphasis = np.repeat([1, _CONTEXT_WEIGHT], [len(terms), len(extra)])
        terms = np.concatenate([terms, extra])

        which, slots, counts = postings.lookup(terms)
        places = timeline.places[slots]
        seen = np.flatnonzero(places >= 0)
        which, places, counts = which[seen], places[seen], counts[seen]
        is_pair = (terms & PAIR).astype(bool)
        weights = rarity(np.bincount(which, minlength=len(terms)), len(timeline)) * emphasis
        damping = _SATURATION * (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * timeline.lengths[places])
        listed = terms.tolist()
        stressed = weights * np.array([repeats[term] or 1 for term in listed])
        bm25 = stressed[which] * counts * (1 + _SATURATION) / (counts + damping)
        # Most pairs are rare by chance, so a rare pair proves less than a rare word.
        weights[is_pair] *= _PAIR_WEIGHT
        parts = [[term in part for term in listed] for part in map(set, query.part_terms or [[]])]
        return cls(terms, weights, is_pair, np.array(parts, bool), which, places, counts, bm25)

    def by_rarity(self, size: int) -> Floats:
        """A score in which one rare term outweighs many ordinary ones."""
        words = self.weights / np.where(self.is_pair, 1.5 * _PAIR_WEIGHT, 1)
        return np.bincount(self.places, (words**6)[self.which], size) ** (1 / 6)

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
        table = np.zeros((len(places) + 1, len(self.terms)), np.float32)
        table[row_of[self.places], self.which] = 1
        return table[:-1]

    def first_places(self, size: int) -> Ints:
        first = np.full(len(self.terms), size)
        np.minimum.at(first, self.which, self.places)
        return first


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
    return listed[order[spent < budget]]
