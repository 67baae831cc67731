"""Which passages hold which terms.

A posting is one 64-bit number (term, passage, count), so a sorted array of them is an inverted
index, and loading one is a single sort. New postings wait in a small second array.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from greenroom.search.arrays import Flags, Ints, ranges
from greenroom.search.encoding import MAX_COUNT

_COUNT_BITS = MAX_COUNT.bit_length()
_MOST_RECENT = 20_000
_BLOCK = 100_000


class Postings:
    def __init__(self) -> None:
        self._settled = self._recent = np.empty(0, np.uint64)
        self._settled_passages = 0
        self._unsorted: list[NDArray[np.uint64]] = []

    def add(self, terms: Ints, passages: Ints, counts: Ints) -> None:
        halves = np.empty((len(terms), 2), "<u4")
        halves[:, 0] = passages << _COUNT_BITS | counts
        halves[:, 1] = terms
        self._unsorted.append(halves.view("<u8").ravel())

    def settle(self, passages: int, is_alive: Callable[[Ints], Flags]) -> None:
        """Makes what was added findable, and now and then drops the postings of dead passages."""
        if not self._unsorted:
            return
        self._recent = np.concatenate([self._recent, *self._unsorted])
        self._unsorted = []
        self._recent.sort()
        if len(self._recent) > _MOST_RECENT:
            merged = self._recent
            if len(self._settled):
                merged = np.insert(self._settled, self._settled.searchsorted(merged), merged)
            self._settled = merged[is_alive(_passages(merged))]
            self._recent, self._settled_passages = np.empty(0, np.uint64), passages

    def frequencies(self, terms: Ints) -> Ints:
        """How many passages, dead or alive, hold each term."""
        return _find(self._settled, terms)[1] + _find(self._recent, terms)[1]

    def lookup(self, terms: Ints) -> tuple[Ints, Ints, Ints]:
        """For every posting of these terms: the term's index, the passage and the count."""
        which, found = [], []
        for postings in (self._settled, self._recent):
            starts, lengths = _find(postings, terms)
            which.append(np.repeat(np.arange(len(terms)), lengths))
            found.append(postings[ranges(starts, lengths)])
        joined = np.concatenate(found)
        return np.concatenate(which), _passages(joined), joined.view(np.int64) & MAX_COUNT

    def with_frequencies(self, first: int) -> Iterator[tuple[Ints, Ints, Ints]]:
        """The postings from passage `first` on, in blocks: terms, passages and `frequencies`."""
        for postings in (self._recent, self._settled)[: 1 + (first < self._settled_passages)]:
            for start in range(0, len(postings), _BLOCK):
                block = postings[start : start + _BLOCK]
                block = block[_passages(block) >= first] if first else block
                terms = (block >> np.uint64(32)).view(np.int64)
                opens = np.flatnonzero(np.diff(terms, prepend=-1))
                lengths = np.diff(opens, append=len(terms))
                yield terms, _passages(block), np.repeat(self.frequencies(terms[opens]), lengths)


def _find(postings: NDArray[np.uint64], terms: Ints) -> tuple[Ints, Ints]:
    lowest = terms.astype(np.uint64) << np.uint64(32)
    starts = postings.searchsorted(lowest)
    return starts, postings.searchsorted(lowest | np.uint64(0xFFFFFFFF)) - starts


def _passages(postings: NDArray[np.uint64]) -> Ints:
    return (postings.view(np.int64) & 0xFFFFFFFF) >> _COUNT_BITS
