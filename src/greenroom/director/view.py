"""The state under the player's corrections: what the player, the Actor and the experts all see."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from greenroom.director.state import (
    CommitmentFields,
    Ending,
    Entry,
    FactFields,
    RelationshipFields,
    SceneFields,
    State,
    Text,
    Value,
    stable_id,
)
from greenroom.transcript.corrections import Correction, Item, overlay


class CommitmentEdit(CommitmentFields):
    status: Literal["open"] | Ending | None = None
    """None leaves it to the director."""


class NoteFields(Value):
    text: Text


FIELDS: dict[str, type[Value]] = {
    "scene": SceneFields,
    "facts": FactFields,
    "relationships": RelationshipFields,
    "commitments": CommitmentEdit,
    "direction": NoteFields,
    "steering": NoteFields,
}
"""By collection: what the player may set."""

Corrections = Mapping[str, Mapping[str, Correction]]


@dataclass(frozen=True)
class View:
    state: State
    corrections: Corrections = field(default_factory=dict)
    old_steering: frozenset[str] = frozenset()

    @cached_property
    def scene(self) -> Item:
        """Deleting it blanks it, since the story is always somewhere."""
        scene = self.state.scene
        item = scene.model_dump(mode="json", include={"id", *SceneFields.model_fields})
        blank = {"id": scene.id, **SceneFields().model_dump(mode="json")}
        return next(iter(self._overlay("scene", [item])), blank)

    @cached_property
    def facts(self) -> list[Item]:
        return self._overlay("facts", _items(self.state.facts))

    @cached_property
    def relationships(self) -> list[Item]:
        return self._overlay("relationships", _items(self.state.relationships))

    @cached_property
    def commitments(self) -> list[Item]:
        shown = self._overlay("commitments", _items(self.state.commitments))
        ended = {id_: outcome.status for id_, outcome in self.state.outcomes.items()}
        return [{**c, "status": c.get("status") or ended.get(c["id"], "open")} for c in shown]

    @cached_property
    def direction(self) -> list[Item]:
        """One item, or none."""
        text = self.state.direction
        return self._overlay("direction", [{"id": stable_id(text), "text": text}] if text else [])

    @cached_property
    def steering(self) -> list[Item]:
        return [{**s, "status": self._steering_status(s)} for s in self._overlay("steering", [])]

    @property
    def open_commitments(self) -> list[Item]:
        return [item for item in self.commitments if item["status"] == "open"]

    @property
    def active_steering(self) -> list[Item]:
        return [item for item in self.steering if item["status"] == "active"]

    @cached_property
    def protected(self) -> frozenset[str]:
        """The ids of all that the player has added, corrected or pinned."""
        touched = (c for by_id in self.corrections.values() for c in by_id.values())
        return frozenset(c.item for c in touched if not c.deleted)

    def items(self, collection: str) -> list[Item]:
        return [self.scene] if collection == "scene" else list(getattr(self, collection))

    def of(self, state: State) -> View:
        return View(state, self.corrections, self.old_steering)

    def _overlay(self, collection: str, items: Iterable[Item]) -> list[Item]:
        return overlay(items, self.corrections.get(collection, {}))

    def _steering_status(self, item: Item) -> str:
        if item["pinned"]:
            return "active"
        if item["id"] in self.state.outcomes:
            return "taken_up"
        return "lapsed" if item["id"] in self.old_steering else "active"


def _items(entries: Iterable[Entry]) -> list[Item]:
    return [
        {
            **entry.model_dump(mode="json", exclude={"evidence", "known_from"}),
            "message": entry.evidence.message if entry.evidence else None,
        }
        for entry in entries
    ]
