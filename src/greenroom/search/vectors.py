"""Passage vectors: their stored form, and a table that finds the nearest.

Vectors are kept as 8-bit numbers. Their signs alone pick candidates out of a whole chat, at a
fraction of the cost of multiplying, and only candidates are compared in full.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from greenroom.search.arrays import Flags, Floats, Ints, largest, ranges, with_room

_HEADER = struct.Struct("<8sI")
_SAMPLE = 128
_FEWEST_PER_PART = 12


@dataclass(frozen=True)
class QueryVectors:
    embedder: str
    parts: Floats
    """One unit vector for each part of the query that the embedder could read."""

    def similarity(self, stored: bytes) -> float:
        """The best cosine with a stored document's passages; 0 where they cannot be compared."""
        table = VectorTable(self.embedder)
        table.attach([0], [stored])
        slot = np.array([0])
        return float(table.compare(self, slot)[0].max()) if table.comparable(self) else 0.0


def encode_vectors(embedder: str, vectors: Floats) -> bytes:
    """With no rows, this records that the embedder could not read the document."""
    if not len(vectors):
        return _HEADER.pack(_tag(embedder), 0)
    rows = np.zeros(len(vectors), _row_type(vectors.shape[1]))
    rows["scale"] = np.abs(vectors).max(axis=1).clip(min=1e-9) / 127
    rows["values"] = np.rint(vectors / rows["scale"][:, None])
    return _HEADER.pack(_tag(embedder), vectors.shape[1]) + rows.tobytes()


class VectorTable:
    """Holds one embedder's vectors, by slot, and ignores any other's."""

    def __init__(self, embedder: str | None) -> None:
        self._embedder = embedder
        self._tag = _tag(embedder or "")
        self._size = self._dimensions = 0
        self._rows = np.zeros(0, _row_type(0))
        self._signs = np.zeros((0, 0), np.uint64)
        self._owners = np.zeros(0, np.int64)
        self._spans = np.zeros(0, [("start", np.int64), ("count", np.int64), ("done", np.bool_)])

    def reserve(self, slots: int) -> None:
        self._spans = with_room(self._spans, slots)

    def attach(self, slots: Sequence[int], blobs: Sequence[bytes | None]) -> None:
        self.reserve(max(slots, default=0) + 1)
        owners, bodies = [], []
        for slot, blob in zip(slots, blobs, strict=True):
            if blob and blob.startswith(self._tag):
                dimensions = _HEADER.unpack_from(blob)[1]
                if dimensions and not self._dimensions:
                    self._start(dimensions)
                if dimensions in (0, self._dimensions):
                    owners.append(slot)
                    bodies.append(memoryview(blob)[_HEADER.size :])
        counts = np.array([len(body) for body in bodies], np.int64) // self._rows.itemsize
        self._spans["start"][owners] = self._size + np.cumsum(counts) - counts
        self._spans["count"][owners] = counts
        self._spans["done"][owners] = True
        if counts.any():
            self._add(bodies, np.repeat(owners, counts))

    def done(self, slots: Ints) -> Flags:
        return self._spans["done"][slots]

    def has_vectors(self, slots: Ints) -> Flags:
        return self._spans["count"][slots] > 0

    def comparable(self, query: QueryVectors) -> bool:
        return query.embedder == self._embedder and query.parts.shape[1] == self._dimensions

    def nearest(self, query: QueryVectors, allowed: Flags, count: int) -> Ints:
        """About `count` allowed slots that are likely to be the nearest to some part."""
        owners = self._owners[: self._size]
        barred = np.where(allowed[owners], 0, self._dimensions + 1).astype(np.int16)
        found = []
        for signs in _signs(query.parts):
            distance = barred.copy()
            for column, word in zip(self._signs[: self._size].T, signs, strict=True):
                distance += np.bitwise_count(column ^ word)
            found.append(
                owners[largest(-distance, max(count // len(query.parts), _FEWEST_PER_PART))]
            )
        slots = np.concatenate(found)
        return slots[allowed[slots]]

    def compare(self, query: QueryVectors, slots: Ints) -> tuple[Floats, Floats]:
        """Each slot's best cosine with each part, and the same without what the chat has in common.

        A slot without vectors gets zeros.
        """
        sample = self._rows[: self._size : max(self._size // _SAMPLE, 1)]
        common = sample["scale"] @ sample["values"].astype(np.float32)
        common /= max(float(np.linalg.norm(common)), 1e-9)
        distinct = query.parts - np.outer(query.parts @ common, common)
        spans = self._spans[slots]
        counts, filled = spans["count"], spans["count"] > 0
        rows = self._rows.take(ranges(spans["start"], counts))
        cosines = rows["values"].astype(np.float32) @ np.vstack([query.parts, distinct]).T
        cosines *= rows["scale"][:, None]
        best = np.zeros((len(slots), cosines.shape[1]), np.float32)
        best[filled] = np.maximum.reduceat(cosines, (np.cumsum(counts) - counts)[filled])
        return best[:, : len(distinct)], best[:, len(distinct) :]

    def _start(self, dimensions: int) -> None:
        self._dimensions = dimensions
        self._rows = np.zeros(0, _row_type(dimensions))
        # Column by column is how `nearest` reads it.
        self._signs = np.zeros((2, -(-dimensions // 64)), np.uint64, "F")

    def _add(self, bodies: list[memoryview], owners: Ints) -> None:
        start, self._size = self._size, self._size + len(owners)
        self._rows = with_room(self._rows, self._size)
        self._signs = with_room(self._signs, self._size)
        self._owners = with_room(self._owners, self._size)
        added = self._rows[start : self._size]
        added.view(np.uint8)[:] = np.frombuffer(b"".join(bodies), np.uint8)
        self._signs[start : self._size] = _signs(added["values"])
        self._owners[start : self._size] = owners


def _row_type(dimensions: int) -> np.dtype[np.void]:
    return np.dtype([("scale", "<f4"), ("values", np.int8, (dimensions,))])


def _signs(vectors: Floats | Ints) -> Ints:
    bits = np.packbits(vectors > 0, axis=1)
    words = np.zeros((len(bits), -(-bits.shape[1] // 8) * 8), np.uint8)
    words[:, : bits.shape[1]] = bits
    return words.view(np.uint64)


def _tag(embedder: str) -> bytes:
    return blake2b(embedder.encode(), digest_size=8).digest()
