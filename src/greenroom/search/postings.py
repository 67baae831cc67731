"""Which documents hold which terms.

A posting is one 64-bit number (term, slot, count), so a sorted array of them is an inverted index,
and loading one is a single sort. New postings wait in a small second array.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from greenroom.search.arrays import Flags, Ints, ranges
from greenroom.search.terms import HEADER_BYTES, MAX_COUNT

_COUNT_BITS = MAX_COUNT.bit_length()
_BYTES_PER_TERM = 5
_MOST_RECENT = 20_000


class Postings:
    def __init__(self) -> None:
        self._settled = self._recent = np.empty(0, np.uint64)
        self._unsorted: list[NDArray[np.uint64]] = []

    def add(self, first_slot: int, encoded: Sequence[bytes]) -> None:
        sizes = [(len(blob) - HEADER_BYTES) // _BYTES_PER_TERM for blob in encoded]
        sized = list(zip(encoded, sizes, strict=True))
        terms = b"".join([blob[HEADER_BYTES : len(blob) - size] for blob, size in sized])
        counts = b"".join([blob[len(blob) - size :] for blob, size in sized])
        slots = np.arange(first_slot, first_slot + len(sizes), dtype=np.uint32) << _COUNT_BITS
        halves = np.empty((len(counts), 2), "<u4")
        halves[:, 0] = np.repeat(slots, sizes) | np.frombuffer(counts, np.uint8)
        halves[:, 1] = np.frombuffer(terms, "<u4")
        self._unsorted.append(halves.view("<u8").ravel())

    def settle(self, alive: Flags) -> None:
        """Makes what was added findable, and now and then drops the postings of dead slots."""
        if not self._unsorted:
            return
        self._recent = np.concatenate([self._recent, *self._unsorted])
        self._unsorted = []
        self._recent.sort()
        if len(self._recent) > _MOST_RECENT:
            merged = self._recent
            if len(self._settled):
                merged = np.insert(self._settled, self._settled.searchsorted(merged), merged)
            self._settled = merged if alive.all() else merged[alive[_slots(merged)]]
            self._recent = np.empty(0, np.uint64)

    def frequencies(self, terms: Ints) -> Ints:
        """How many slots, dead or alive, hold each term."""
        return _find(self._settled, terms)[1] + _find(self._recent, terms)[1]

    def lookup(self, terms: Ints) -> tuple[Ints, Ints, Ints]:
        """For every posting of these terms: the term's index, the slot and the count."""
        which, found = [], []
        for postings in (self._settled, self._recent):
            starts, lengths = _find(postings, terms)
            which.append(np.repeat(np.arange(len(terms)), lengths))
            found.append(postings[ranges(starts, lengths)])
        joined = np.concatenate(found)
        return np.concatenate(which), _slots(joined), joined.view(np.int64) & MAX_COUNT


def _find(postings: NDArray[np.uint64], terms: Ints) -> tuple[Ints, Ints]:
    lowest = terms.astype(np.uint64) << np.uint64(32)
    starts = postings.searchsorted(lowest)
    return starts, postings.searchsorted(lowest | np.uint64(0xFFFFFFFF)) - starts


def _slots(postings: NDArray[np.uint64]) -> Ints:
    return (postings.view(np.int64) & 0xFFFFFFFF) >> _COUNT_BITS
