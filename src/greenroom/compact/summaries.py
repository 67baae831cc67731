"""Chapters and roll-ups, for the player to read and correct."""

from pydantic import BaseModel, ConfigDict, Field

from greenroom.compact.shelf import COLLECTION, Place, Shelf, Span, Summary
from greenroom.slots.module import Collection
from greenroom.slots.play import Play
from greenroom.store.messages import END
from greenroom.store.path import KeptPath
from greenroom.transcript.corrections import Item


class SummaryFields(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    text: str = Field(min_length=1, max_length=20_000)


class Summaries(Collection):
    name = COLLECTION
    fields = SummaryFields

    async def items(self, play: Play) -> list[Item]:
        """In story order, each roll-up before what it was made from."""

        def read(path: KeptPath) -> list[Summary]:
            shelf = Shelf(path)
            levels = range(shelf.height())
            return [s for level in levels for s in shelf.ending_in(level, Span(0, END), END)]

        found = sorted(await play.read(read), key=lambda s: (s.place.first, -s.place.level))
        return [_item(summary) for summary in found if summary.text]

    async def find(self, play: Play, item_id: str) -> Item | None:
        place = Place.parse(item_id)
        if place is None or place.id != item_id:
            return None
        summary = await play.read(lambda path: Shelf(path).at(place))
        return _item(summary) if summary and summary.text else None


def _item(summary: Summary) -> Item:
    place = summary.place
    return {
        "id": place.id,
        "level": place.level,
        "first": place.first,
        "last": place.last,
        "text": summary.text,
        "pinned": summary.pinned,
        "corrected": summary.corrected,
    }
