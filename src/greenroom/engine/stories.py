"""Stories in the library, and giving a chat one of its own."""

from dataclasses import replace
from functools import cache
from pathlib import PurePath

import sqlalchemy as sa

from greenroom.engine.library import Shareable, check_mine
from greenroom.engine.story_lore import as_background
from greenroom.errors import Conflict, InvalidInput
from greenroom.samples.stories import story_files
from greenroom.slots.play import Play
from greenroom.store import chats, items
from greenroom.store.chats import ChatRow
from greenroom.store.items import Item
from greenroom.store.users import OWNER
from greenroom.story.check import check_story
from greenroom.story.format import Story, narrator_card, read_story, story_from_card
from greenroom.worldbook.stored import read_book

FROM_THE_CARD = "card"
"""The story id of a chat whose story was made from its character."""


@cache
def _bundled() -> dict[str, tuple[Item, Story]]:
    stories = {}
    for filename, data in story_files():
        if read := read_story(data, filename):
            id_ = PurePath(filename).stem.replace("_", "-")
            item = Item(id_, Stories.kind, read[0].name, 0, False, None, 0, 0, shared=True)
            stories[id_] = item, read[0]
    return stories


class Stories(Shareable[Story]):
    """The bundled ones come first, at version 0. They are the owner's, shared, and never change."""

    kind, holds = "story", Story

    async def list(self, *, limit: int | None = None, after: str | None = None) -> list[Item]:
        bundled = _bundled()
        if after is not None and after not in bundled:
            return await super().list(limit=limit, after=after)
        start = [*bundled].index(after) + 1 if after else 0
        first = [self._seen(item) for item, _ in bundled.values()][start:]
        return [*first, *await super().list(limit=limit)][:limit]

    def find(self, db: sa.Connection, item_id: str, *, lock: bool = False) -> Item:
        if item_id not in _bundled():
            return super().find(db, item_id, lock=lock)
        item = self._seen(_bundled()[item_id][0])
        if lock and check_mine(item):
            raise Conflict("A bundled story stays as it is. Make a copy, and change that.")
        return item

    def read_for_play(self, db: sa.Connection, item: Item) -> Story:
        bundled = _bundled().get(item.id)
        return bundled[1] if bundled else super().read_for_play(db, item)

    def _seen(self, bundled: Item) -> Item:
        return replace(bundled, mine=self._owner == OWNER)


def give_story(db: sa.Connection, chat: ChatRow, story_id: str, story: Story) -> None:
    """A draft may be saved with faults, but not played."""
    source = items.by_ids(db, chat.owner, [story_id], anyones=True).get(story_id)
    borrowed = not source.mine if source else story_id in _bundled() and chat.owner != OWNER
    if errors := check_story(story).errors:
        fault = "Ask its author to check it." if borrowed or chat.borrowed else errors[0]
        raise InvalidInput(f"The story cannot be played yet. {fault}")
    if borrowed:
        chats.update(db, chat, borrowed=True)
    card = narrator_card(story).model_dump_json(exclude_defaults=True)
    chats.give_story(db, chat, story_id, story.model_dump_json(exclude_defaults=True), card)


def story_for(db: sa.Connection, play: Play) -> Story:
    """So that no card loses its lore, its books become the story's background."""
    books = (read_book(db, book.id) for book in play.books)
    return story_from_card(play.card, as_background(books, play.card))
