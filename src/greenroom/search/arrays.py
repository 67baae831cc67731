"""NumPy types and helpers shared by the index's parts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


def with_room(array: NDArray[Any], rows: int) -> NDArray[Any]:
    """The array, or a longer copy. Growing by a share keeps appends constant on average."""
    if rows <= len(array):
        return array
    grown = np.zeros(
        (rows + rows // 4, *array.shape[1:]), array.dtype, "F" if array.flags.fnc else "C"
    )
    grown[: len(array)] = array
    return grown


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)
    return scaled.astype(np.float32)


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """Every `range(start, start + length)`, joined."""
    offsets = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    joined: Ints = offsets + np.arange(len(offsets))
    return joined


def by_group(how: np.ufunc, values: Floats, counts: Ints) -> Floats:
    """Reduces consecutive groups of rows to a row each. An empty group gives zeros."""
    reduced = np.zeros((len(counts), *values.shape[1:]), values.dtype)
    reduced[counts > 0] = how.reduceat(values, (np.cumsum(counts) - counts)[counts > 0])
    return reduced


def largest(values: NDArray[Any], count: int) -> Ints:
    """The indexes of the largest values, in no order."""
    if len(values) <= count:
        return np.arange(len(values))
    # Several times faster than `argpartition` where many values tie.
    cutoff = np.partition(values, -count)[-count]
    reaching = np.flatnonzero(values >= cutoff)
    above = values[reaching] > cutoff
    return np.concatenate([reaching[above], reaching[~above][::-1]])[:count]
