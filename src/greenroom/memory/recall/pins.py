"""What the player has said about recall: pinned messages, barred ones, and notes of their own."""

from collections.abc import Collection as Ids
from collections.abc import Iterable

from pydantic import BaseModel, Field

from greenroom.slots.module import Collection
from greenroom.slots.play import Play
from greenroom.store.path import KeptPath
from greenroom.transcript.corrections import Correction, Item
from greenroom.transcript.messages import Message

COLLECTION = "memories"


def memories(path: KeptPath, corrections: dict[str, Correction], ids: Ids[str]) -> list[Item]:
    """Those of the ids that are on this path: messages in order, then the player's own."""
    return as_items(path.by_ids(ids).values() if ids else (), corrections, ids)


def as_items(
    found: Iterable[Message], corrections: dict[str, Correction], ids: Ids[str]
) -> list[Item]:
    items: list[Item] = [
        {"id": m.id, "text": m.text, "speaker": m.name, "time": m.created, "position": m.position}
        for m in sorted(found, key=lambda message: message.position)
    ]
    items += [{"id": id_} for id_, own in corrections.items() if own.added and id_ in ids]
    for item in items:
        own = corrections.get(item["id"], Correction(item["id"]))
        item |= own.fields
        item |= {"pinned": own.pinned or own.added, "own": own.added, "barred": own.deleted}
    return items


class MemoryFields(BaseModel):
    text: str = Field(min_length=1, max_length=4_000)


class Memories(Collection):
    """An item's id is a message's id. Deleting the item bars the message from recall."""

    name, fields, can_add = COLLECTION, MemoryFields, True

    async def items(self, play: Play) -> list[Item]:
        def read(path: KeptPath) -> list[Item]:
            corrections = path.corrections(COLLECTION)
            return memories(path, corrections, corrections)

        return await play.read(read)

    async def find(self, play: Play, item_id: str) -> Item | None:
        found = await play.read(
            lambda path: memories(path, path.corrections(COLLECTION), [item_id])
        )
        return found[0] if found else None
