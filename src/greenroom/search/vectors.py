"""Passage vectors: their stored form, and a table that finds the nearest.

Vectors are kept as 4-bit numbers. Their signs alone pick candidates out of a whole chat, at a
fraction of the cost of multiplying, and only candidates are compared in full.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from greenroom.search.arrays import Flags, Floats, Ints, by_group, largest, ranges, with_room
from greenroom.search.background import Background

_HEADER = struct.Struct("<8sI")
_FORMAT = b"V002"
_MIDDLE = 7.5
_STEP = 0.36
"""In standard deviations: about the best even spacing of 16 levels for a bell curve."""
_SAMPLE = 384
_GROWTH_BETWEEN_SAMPLES = 1.1
_MOST_SCANNED = 80_000


@dataclass(frozen=True)
class QueryVectors:
    embedder: str
    parts: Floats
    """One unit vector for each part of the query that was embedded."""
    numbers: Sequence[int]
    """Which parts those are."""


def encode_vectors(embedder: str, vectors: Floats) -> bytes:
    """A row for each passage: zeros where the embedder could not read it, and none if none."""
    if not vectors.size:
        return _HEADER.pack(_tag(embedder), 0)
    dimensions = vectors.shape[1]
    steps = np.maximum(_STEP / np.sqrt(dimensions), np.abs(vectors).max(axis=1) / 16)
    levels = np.rint(vectors / steps[:, None] + _MIDDLE).clip(0, 15).astype(np.uint8)
    rows = np.zeros(len(vectors), _row_type(dimensions))
    rows["scale"] = vectors.any(axis=1) / np.linalg.norm(levels - _MIDDLE, axis=1)
    high, low = _halves(levels)
    rows["values"] = high << 4 | low
    return _HEADER.pack(_tag(embedder), dimensions) + rows.tobytes()


class PassageVectors:
    """Holds one embedder's vectors, by passage, and ignores any other's."""

    def __init__(self, embedder: str | None) -> None:
        self._embedder = embedder
        self._tag = _tag(embedder or "")
        self._dimensions = self._listed = 0
        self._rows = np.zeros(0, _row_type(0))
        # The shortlist: the passages that `nearest` scans, and their signs.
        self._passages = np.zeros(0, np.intp)
        self._signs = np.zeros((0, 0), np.uint64)
        self._added = self._sampled = 0
        self._background: Background | None = None

    def attach(self, starts: Ints, counts: Ints, blobs: Sequence[bytes | None]) -> None:
        """Takes each document's first passage and count."""
        bodies = {}
        for number, (blob, count) in enumerate(zip(blobs, counts.tolist(), strict=True)):
            if blob and blob.startswith(self._tag):
                dimensions = _HEADER.unpack_from(blob)[1]
                if dimensions and not self._dimensions:
                    self._dimensions, self._rows = dimensions, np.zeros(0, _row_type(dimensions))
                body = memoryview(blob)[_HEADER.size :]
                if dimensions == self._dimensions > 0 and len(body) == count * self._rows.itemsize:
                    bodies[number] = body
        if bodies:
            rows = np.frombuffer(b"".join(bodies.values()), self._rows.dtype)
            self._add(ranges(starts[list(bodies)], counts[list(bodies)]), rows)

    def comparable(self, query: QueryVectors) -> bool:
        same = query.embedder == self._embedder and query.parts.shape[1] == self._dimensions
        return same and self._listed > 0

    def shortlist(self, promise: Floats | None = None) -> Ints:
        """The passages that `nearest` scans: all, or in a huge chat the most promising."""
        if promise is not None and self._listed > _MOST_SCANNED * 1.1:
            kept = np.sort(largest(promise[self._passages[: self._listed]], _MOST_SCANNED))
            self._passages, self._signs = self._passages[kept], np.asfortranarray(self._signs[kept])
            self._listed = len(kept)
        return self._passages[: self._listed]

    def nearest(
        self, vectors: Floats, hidden: Flags, count: int, head_start: Floats | float = 0
    ) -> Ints:
        """For each vector, the `count` passages that are likely to be the nearest.

        `hidden` and `head_start`, which is added to cosines, go by the shortlist.
        """
        # Near a right angle, a cosine of 0.1 is worth 0.1 / pi of the signs.
        lead = np.asarray(head_start * np.float32(self._dimensions / np.pi), np.int16)
        handicap = hidden * np.int16(2 * self._dimensions) - lead
        found = []
        for signs in _signs(*_halves(vectors > 0)):
            distance = handicap.copy()
            for column, word in zip(self._signs[: self._listed].T, signs, strict=True):
                distance += np.bitwise_count(column ^ word)
            found.append(largest(-distance, count))
        best = np.concatenate(found)
        nearest: Ints = self._passages[best[~hidden[best]]]
        return nearest

    def cosines(self, vectors: Floats, passages: Ints) -> tuple[Floats, Flags]:
        """A row for each passage, and whether it has a vector. Without one, it gets zeros."""
        self._rows = with_room(self._rows, int(passages.max(initial=0)) + 1)
        rows = self._rows.take(passages)
        return _products(rows, vectors), rows["scale"] > 0

    @property
    def background(self) -> Background:
        if self._background is None or self._added > _GROWTH_BETWEEN_SAMPLES * self._sampled:
            picks = np.linspace(0, self._listed - 1, min(self._listed, _SAMPLE), dtype=int)
            rows = self._rows[self._passages[picks]]
            levels = np.hstack([rows["values"] >> 4, rows["values"] & 15])[:, : self._dimensions]
            sample = (levels - np.float32(_MIDDLE)) * rows["scale"][:, None]
            self._background, self._sampled = Background.of(sample), self._added
        return self._background

    def _add(self, passages: Ints, rows: NDArray[np.void]) -> None:
        self._rows = with_room(self._rows, int(passages.max()) + 1)
        self._rows.put(passages, rows)
        read = rows["scale"] > 0
        signs = _signs(rows["values"] & 128, rows["values"] & 8)[read]
        if not self._listed:  # Column by column is how `nearest` reads it.
            self._signs = np.zeros((2, signs.shape[1]), np.uint64, "F")
        start, self._listed = self._listed, self._listed + len(signs)
        self._signs = with_room(self._signs, self._listed)
        self._passages = with_room(self._passages, self._listed)
        self._signs[start : self._listed] = signs
        self._passages[start : self._listed] = passages[read]
        self._added += len(signs)


class VectorTable:
    """Whole documents by meaning alone, for texts that need no index. Slots count up from 0."""

    def __init__(self, embedder: str | None) -> None:
        self._vectors = PassageVectors(embedder)
        self._slots = np.zeros(0, np.intp)  # By passage.
        self.comparable = self._vectors.comparable

    def attach(self, slots: Sequence[int], blobs: Sequence[bytes | None]) -> None:
        counts = np.array([_row_count(blob) if blob else 0 for blob in blobs], np.intp)
        self._vectors.attach(len(self._slots) + np.cumsum(counts) - counts, counts, blobs)
        self._slots = np.append(self._slots, np.repeat(np.array(slots, np.intp), counts))

    def nearest(self, query: QueryVectors, allowed: Flags, count: int) -> Ints:
        """The allowed slots that are likely to be the nearest to some part, with repeats."""
        hidden = ~allowed[self._slots[self._vectors.shortlist()]]
        return self._slots[self._vectors.nearest(query.parts, hidden, count)]

    def compare(self, query: QueryVectors, slots: Ints) -> tuple[Floats, Flags]:
        """Each slot's best cosine with each part, and whether it has vectors at all."""
        starts = self._slots.searchsorted(slots)
        counts = self._slots.searchsorted(slots, "right") - starts
        cosines, _ = self._vectors.cosines(query.parts, ranges(starts, counts))
        return by_group(np.maximum, cosines, counts), counts > 0


def _row_count(blob: bytes) -> int:
    return (len(blob) - _HEADER.size) // _row_type(_HEADER.unpack_from(blob)[1]).itemsize


def _row_type(dimensions: int) -> np.dtype[np.void]:
    """A byte holds a number from the vector's first half, and one from its second."""
    return np.dtype([("scale", "<f4"), ("values", np.uint8, (-(-dimensions // 2),))])


def _halves(vectors: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    middle = -(-vectors.shape[1] // 2)
    second = np.zeros((len(vectors), middle), vectors.dtype)
    second[:, : vectors.shape[1] - middle] = vectors[:, middle:]
    return vectors[:, :middle], second


def _products(rows: NDArray[np.void], vectors: Floats) -> Floats:
    high, low = _halves(vectors)
    values = np.ascontiguousarray(rows["values"])
    sums = (values >> 4).astype(np.float32) @ high.T + (values & 15).astype(np.float32) @ low.T
    products: Floats = (sums - _MIDDLE * vectors.sum(axis=1)) * rows["scale"][:, None]
    return products


def _signs(high: Ints | Flags, low: Ints | Flags) -> Ints:
    bits = np.hstack([np.packbits(high, axis=1), np.packbits(low, axis=1)])
    words = np.zeros((len(bits), -(-bits.shape[1] // 8) * 8), np.uint8)
    words[:, : bits.shape[1]] = bits
    return words.view(np.uint64)


def _tag(embedder: str) -> bytes:
    return blake2b(embedder.encode(), digest_size=8, salt=_FORMAT).digest()
