"""What every recall data set is loaded as."""

from dataclasses import dataclass
from pathlib import Path

from greenroom.transcript.messages import Role

SHARED_RECALL = Path(__file__).resolve().parents[3] / "shared" / "data" / "recall"


@dataclass(frozen=True)
class Line:
    role: Role
    name: str
    text: str
    time: float
    """Seconds since the epoch; 0 where unknown."""


@dataclass(frozen=True)
class Probe:
    text: str
    evidence: frozenset[int]
    """Indexes of the lines that should be found."""
    previous_reply: str = ""
    fact: str = ""
    """Where set, the words that must reach the prompt."""


@dataclass(frozen=True)
class Case:
    name: str
    lines: tuple[Line, ...]
    probes: tuple[Probe, ...]


def recall(probe: Probe, found: list[int]) -> float:
    return len(probe.evidence.intersection(found)) / len(probe.evidence)
