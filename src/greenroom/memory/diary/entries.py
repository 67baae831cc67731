"""The diary's entries, as stored and as merged for a prompt."""

from collections.abc import Callable, Iterable, Sequence

from pydantic import BaseModel, Field, ValidationError

from greenroom.slots.module import Collection
from greenroom.slots.play import Play
from greenroom.store.path import KeptPath
from greenroom.transcript.corrections import Correction, Item, overlay
from greenroom.transcript.records import Record

KIND = COLLECTION = "diary"
DAMAGED = "A stored diary entry is damaged. It is left out until it has been written again."
MOST_MERGED = 12


class Entry(BaseModel):
    text: str
    """Empty where the stretch held nothing to note: it is covered, and no entry is shown."""
    time: float
    """That of the last message that it covers."""
    number: int
    rounds: int
    """In the chat, up to its end."""
    written: float


def entry_in(record: Record) -> Entry | None:
    try:
        return Entry.model_validate(record.data)
    except ValidationError:
        return None


def item_id(record: Record) -> str:
    """It outlives a rewrite, and says where to find the entry."""
    return f"{record.last}-{record.anchor}"


def as_items(records: Iterable[Record], corrections: dict[str, Correction]) -> list[Item]:
    found = (
        {"id": item_id(r), "text": entry.text, "time": entry.time, "first": r.first, "last": r.last}
        for r in records
        if (entry := entry_in(r)) and entry.text
    )
    return overlay(found, corrections)


def by_ids(path: KeptPath, ids: Iterable[str], corrections: dict[str, Correction]) -> list[Item]:
    places = {id_: int(at) for id_ in ids if (at := id_.partition("-")[0]).isdecimal()}
    records = [
        r for id_, at in places.items() for r in path.pieces(KIND, at, at) if item_id(r) == id_
    ]
    return as_items(records, corrections)


def merged(
    items: Sequence[Item], start: int, tokens: int, count: Callable[[str], int]
) -> list[Item]:
    """The newest entries that fit. One about text from `start` on is only a repeat of history."""
    chosen = []
    for item in reversed([item for item in items if item["first"] < start] or items[-1:]):
        tokens -= count(item["text"]) + 2
        if tokens < 0:
            break
        chosen.append(item)
    return chosen[::-1]


class EntryFields(BaseModel):
    text: str = Field(min_length=1, max_length=4_000)


class DiaryEntries(Collection):
    name, fields = COLLECTION, EntryFields

    async def items(self, play: Play) -> list[Item]:
        return await play.read(
            lambda path: as_items(path.pieces(KIND), path.corrections(self.name))
        )
