"""The player's corrections to what is derived. They overlay items by id, to outlive rewrites."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

Item = dict[str, Any]
"""Something that the player can read and correct, as JSON with a stable "id"."""


@dataclass(frozen=True, slots=True)
class Correction:
    item: str
    fields: dict[str, Any] = field(default_factory=dict)
    pinned: bool = False
    deleted: bool = False
    added: bool = False
    """The whole item is the player's."""


def overlay(
    items: Iterable[Item], corrections: Mapping[str, Correction], *, with_added: bool = True
) -> list[Item]:
    """The items as the player wants them. Those that were touched gain "pinned" and "corrected"."""
    by_id = {item["id"]: item for item in items}
    if with_added:
        by_id = by_id | {id_: {"id": id_} for id_, c in corrections.items() if c.added}
    shown = []
    for id_, item in by_id.items():
        correction = corrections.get(id_)
        if correction is None:
            shown.append(item)
        elif not correction.deleted:
            marks = {"pinned": correction.pinned, "corrected": bool(correction.fields)}
            shown.append({**item, **correction.fields, **marks})
    return shown
