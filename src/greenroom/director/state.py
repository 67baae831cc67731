"""Director state: how things stand now, and the sentence that each item rests on."""

import hashlib
from collections.abc import Collection, Iterator
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

MAX_TEXT = 400
MAX_NAME = 120
MAX_PEOPLE = 24
MOST_ITEMS = {"facts": 60, "relationships": 24, "commitments": 48}
"""Beside those that the player has touched."""

Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_NAME)]
Names = Annotated[tuple[Name, ...], Field(max_length=MAX_PEOPLE)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TEXT)]
FactKind = Literal["fact", "secret", "lie", "guess"]
Ending = Literal["kept", "broken", "released", "lapsed"]

SETTING = "setting"
SUMMARY = "summary"


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Evidence(Value):
    message: str
    """A message's id, or SETTING or SUMMARY."""
    position: int
    quote: str


class SceneFields(Value):
    place: Name = ""
    time: Name = ""
    present: Names = ()


class FactFields(Value):
    text: Text
    kind: FactKind = "fact"
    known_by: Names = ()
    """Where it is empty, anyone may know."""
    name: Name = ""
    value: Name = ""
    """With `name`, what a worldbook condition tests. A newer fact of that name replaces it."""


class RelationshipFields(Value):
    who: Name
    towards: Name
    text: Text


class CommitmentFields(Value):
    text: Text
    who: Name = ""
    to: Name = ""
    due: Name = ""
    known_by: Names = ()


class Stay(Value):
    came: Evidence | None = None
    went: Evidence | None = None


class Scene(SceneFields):
    id: str = "opening"
    """A move begins a new scene, so that a correction does not hold the story in one place."""
    place_from: Evidence | None = None
    time_from: Evidence | None = None
    entered: dict[str, Evidence] = {}
    left: dict[str, Evidence] = {}
    stay_before: dict[str, Stay] = {}
    """Of those who came back: what holds again if their return goes."""


class Fact(FactFields):
    id: str
    evidence: Evidence | None = None
    known_from: dict[str, Evidence] = {}
    """For those in `known_by` who know by another sentence: their entrance, or being told."""


class Relationship(RelationshipFields):
    id: str
    evidence: Evidence | None = None


class Commitment(CommitmentFields):
    id: str
    evidence: Evidence | None = None
    known_from: dict[str, Evidence] = {}


class Outcome(Value):
    status: Ending
    evidence: Evidence | None = None


class SceneValue(Value):
    part: Literal["place", "time"]
    text: Name
    evidence: Evidence
    id: str = ""
    """With a place: its scene's."""


Entry = Fact | Relationship | Commitment
Displaceable = Fact | Relationship | SceneValue


class Displaced(Value):
    was: Displaceable
    by: Evidence


class State(Value):
    """Each list has its oldest item first."""

    scene: Scene = Scene()
    facts: tuple[Fact, ...] = ()
    relationships: tuple[Relationship, ...] = ()
    commitments: tuple[Commitment, ...] = ()
    outcomes: dict[str, Outcome] = {}
    """By id: how a commitment ended or a steer was taken up, the player's own included."""
    direction: Annotated[str, Field(max_length=MAX_TEXT)] = ""
    """The director's note to the Actor, until the next planned run."""
    displaced: tuple[Displaced, ...] = ()
    """Only for a repair to restore: no model and no player sees it."""

    def entries(self) -> Iterator[Entry]:
        yield from self.facts
        yield from self.relationships
        yield from self.commitments

    @property
    def open_commitments(self) -> tuple[Commitment, ...]:
        return tuple(item for item in self.commitments if item.id not in self.outcomes)


def stable_id(*parts: object) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=8).hexdigest()


def validate(
    candidate: State, before: State, protected: Collection[str] = (), *, repairing: bool = False
) -> None:
    """Raises ValueError with the reason. `protected` holds the ids that the player has touched.

    A repair may drop an open commitment, as one that was never made.
    """
    ids = [entry.id for entry in candidate.entries()]
    if len(set(ids)) < len(ids):
        raise ValueError("two items have the same id")
    for name, most in MOST_ITEMS.items():
        if sum(entry.id not in protected for entry in getattr(candidate, name)) > most:
            raise ValueError(f"it has more than {most} {name}")
    dropped = {entry.id for entry in before.entries()}.difference(ids)
    if any(id_ in protected for id_ in dropped):
        raise ValueError("it drops an item that the player corrected, which must stay")
    owed = () if repairing else before.open_commitments
    if any(c.id in dropped and c.id not in candidate.outcomes for c in owed):
        raise ValueError("it drops an open commitment, which must stay until it is settled")
