"""What is derived from a chat, and the text that it depends on.

A record hangs on one message, its anchor, and is visible only on a path through that message.
A *piece* covers a span that ends at its anchor, and goes when any text in the span changes.
A *running* record covers the whole story so far; it outlives an older edit, and lists it in
`changes` until its module has repaired it.
"""

from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ValidationError

from greenroom.transcript.ids import new_id
from greenroom.transcript.messages import Message

RUNNING = -1


@dataclass(frozen=True, slots=True)
class Change:
    """A message that reads differently now. Text is None where hidden, deleted or purged."""

    message: str
    position: int
    old: str | None
    new: str | None


@dataclass(slots=True)
class Record:
    kind: str
    anchor: str
    first: int
    """The position where its span begins, or RUNNING."""
    last: int
    """The anchor's position."""
    data: Any = None
    blob: bytes | None = None
    id: str = field(default_factory=new_id)
    replaces: str | None = None
    """When saving: the id of the record that this one was made from, for compare-and-swap."""
    changes: tuple[Change, ...] = ()
    """When read: the edits that a running record has not seen. While there are any, it is stale."""


def piece(
    kind: str,
    last: Message,
    data: Any = None,
    *,
    first: int | None = None,
    blob: bytes | None = None,
) -> Record:
    """A record of the span from position `first` to `last`, or of that one message."""
    return Record(
        kind, last.id, last.position if first is None else first, last.position, data, blob
    )


def running(kind: str, anchor: Message, data: Any, *, replaces: Record | None) -> Record:
    """The next version of a running record, made from `replaces`."""
    previous = replaces.id if replaces else None
    return Record(kind, anchor.id, RUNNING, anchor.position, data, replaces=previous)


def intact[M: BaseModel](record: Record | None, shape: type[M], warnings: list[str]) -> M | None:
    """The record's data; or None, with a warning where it is there but damaged."""
    try:
        return shape.model_validate(record.data) if record else None
    except ValidationError:
        warnings.append(f"A stored {record and record.kind} record was damaged, and is made anew.")
        return None
