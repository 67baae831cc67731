"""The documents that a search may see, in chat order and grouped into sittings."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from greenroom.search.arrays import Floats, Ints
from greenroom.search.encoding import SHAPE

FACTS = np.dtype(
    [
        ("position", np.int64),
        ("time", np.float64),
        ("speaker", np.int32),
        ("first_passage", np.int32),
        ("passages", np.int32),
        ("shape", np.float32, (len(SHAPE),)),
    ]
)
"""What an index knows of each document, besides terms and vectors."""

_BREAK_SECONDS = 3600
_LONGEST_SITTING = 48
_SCENE = 24
_MAIN_SPEAKER_SHARE = 0.2


@dataclass(frozen=True)
class Timeline:
    """A document's *place* is its index in these arrays."""

    slots: Ints
    places: Ints
    """By slot; -1 for a document that is out of sight."""
    first_passages: Ints
    passage_counts: Ints
    times: Floats
    speakers: Ints
    shapes: Floats
    lengths: Floats
    """Relative to the average."""
    sittings: Ints
    sitting_starts: Ints

    @classmethod
    def of(cls, facts: NDArray[np.void], slots: Ints) -> Self:
        slots = slots[np.argsort(facts["position"][slots], kind="stable")]
        places = np.full(len(facts), -1)
        places[slots] = np.arange(len(slots))
        seen = facts.take(slots)
        lengths = seen["shape"][:, 0] + 1
        opens = _opens_sitting(seen["time"])
        return cls(
            slots=slots,
            places=places,
            first_passages=seen["first_passage"],
            passage_counts=seen["passages"],
            times=seen["time"].copy(),
            speakers=seen["speaker"].astype(np.intp),
            shapes=seen["shape"],
            lengths=lengths / lengths.mean(),
            sittings=np.cumsum(opens) - 1,
            sitting_starts=np.flatnonzero(opens),
        )

    @cached_property
    def main_speakers(self) -> list[int]:
        shares = np.bincount(self.speakers) / len(self)
        return [int(speaker) for speaker in np.flatnonzero(shares > _MAIN_SPEAKER_SHARE)]

    def __len__(self) -> int:
        return len(self.slots)


def _opens_sitting(times: Floats) -> NDArray[np.bool_]:
    """A pause opens a sitting. A long one, or a chat without times, is cut into scenes."""
    opens = np.abs(np.diff(times, prepend=-np.inf)) > _BREAK_SECONDS
    starts = np.flatnonzero(opens)
    sizes = np.diff(starts, append=len(times))
    long = sizes > _LONGEST_SITTING
    for start, size in zip(starts[long].tolist(), sizes[long].tolist(), strict=True):
        opens[start : start + size - _SCENE // 2 : _SCENE] = True
    return opens
