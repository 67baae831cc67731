"""Every passage of an index: whose it is, which terms it holds, and how unusual they are."""

from itertools import chain

import numpy as np

from greenroom.search.arrays import Flags, Floats, Ints, with_room
from greenroom.search.encoding import PASSAGE, Decoded
from greenroom.search.postings import Postings
from greenroom.search.terms import PAIR

NOVELTY = ("words", "pairs", "amount")
_GROWTH_BETWEEN_RECOUNTS = 1.1


class Catalogue:
    """Passages are numbered as they come, so a document's are consecutive.

    A fact is, by nature, not what was said a hundred times. *Novelty* is how rare a passage's words
    and pairs are in this chat, on average, and how much rare matter it holds in all.
    """

    def __init__(self) -> None:
        self.postings = Postings()
        self.size = self._rated = self._recounted = 0
        self.records = np.zeros(0, PASSAGE)
        self.slots = np.zeros(0, np.int32)
        self.novelty = np.zeros((0, len(NOVELTY)), np.float32)
        self.promise = np.zeros(0, np.float32)
        """Novelty as one number, from 0 to 2, for picking candidates."""

    def add(self, slots: range, decoded: Decoded) -> None:
        start, self.size = self.size, self.size + len(decoded.passages)
        self.records = with_room(self.records, self.size)
        self.slots = with_room(self.slots, self.size)
        self.novelty = with_room(self.novelty, self.size)
        self.promise = with_room(self.promise, self.size)
        self.records[start : self.size] = decoded.passages
        self.slots[start : self.size] = np.repeat(slots, decoded.headers["passages"])
        holders = np.repeat(np.arange(start, self.size, dtype=np.uint32), decoded.passages["terms"])
        self.postings.add(decoded.terms, holders, decoded.counts)

    def settle(self, alive: Flags) -> None:
        """Makes what was added findable and rates it. As the chat grows, all is rated anew."""
        if self._rated == self.size:
            return
        self.postings.settle(self.size, lambda passages: alive[self.slots[passages]])
        if self.size > _GROWTH_BETWEEN_RECOUNTS * self._recounted:
            self._rated, self._recounted = 0, self.size
        first, self._rated = self._rated, self.size
        sums = np.zeros(2 * (self.size - first))
        for terms, passages, frequencies in self.postings.with_frequencies(first):
            np.add.at(sums, 2 * (passages - first) + (terms & PAIR), self._rareness(frequencies))
        records = self.records[first : self.size]
        counts = np.column_stack([records["words"], records["terms"] - records["words"]])
        self.novelty[first : self.size] = _novelty(sums.reshape(-1, 2), counts)
        self.promise[first : self.size] = self.novelty[first : self.size, :2].sum(axis=1)

    def novelty_of(self, parts: list[list[int]]) -> Floats:
        """The same measure for texts that are not in the index, given their terms."""
        distinct = [set(part) for part in parts]
        terms = np.fromiter(chain.from_iterable(distinct), np.int64)
        owners = np.repeat(np.arange(len(parts)), [len(part) for part in distinct])
        cells, size = 2 * owners + (terms & PAIR), 2 * len(parts)
        sums = np.bincount(cells, self._rareness(self.postings.frequencies(terms)), size)
        return _novelty(sums.reshape(-1, 2), np.bincount(cells, minlength=size).reshape(-1, 2))

    def _rareness(self, frequencies: Ints) -> Floats:
        # Twice counts as once, so it hardly matters whether a query is itself in the index.
        total = np.log(self.size + 3)
        rareness: Floats = ((total - np.log(frequencies.clip(min=2))) / (total - np.log(2))) ** 2
        return rareness


def _novelty(sums: Floats | Ints, counts: Ints) -> Floats:
    return np.column_stack([sums / (counts + 0.5), np.log1p(sums[:, 0].clip(max=8)) / 2])
