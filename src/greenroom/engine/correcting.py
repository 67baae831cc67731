"""Reading and correcting what modules derive, the same way for all of them."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from greenroom.engine.catch_up import CatchUp
from greenroom.engine.services import Services
from greenroom.engine.validation import validated
from greenroom.errors import InvalidInput, NotFound, TooLarge
from greenroom.slots.module import Collection
from greenroom.slots.play import Play
from greenroom.store import chats, corrections, messages
from greenroom.store.chats import ChatRow
from greenroom.transcript.corrections import Correction, Item
from greenroom.transcript.ids import new_id

MAX_CORRECTIONS = 5_000


@dataclass(frozen=True, slots=True)
class CollectionInfo:
    name: str
    module: str
    can_add: bool
    schema: dict[str, Any]
    """The JSON Schema of the fields that the player may set."""


class Derived:
    """One collection of one chat, such as its diary, its summaries or the director's facts."""

    def __init__(
        self, name: str, play: Callable[[], Awaitable[Play]], services: Services, catch_up: CatchUp
    ) -> None:
        self._name, self._play = name, play
        self._services, self._catch_up = services, catch_up

    async def items(self) -> list[Item]:
        play, collection = await self._open()
        return await collection.items(play)

    async def add(self, /, **fields: Any) -> Item:
        """It hangs on the player's latest message, so it outlives a swipe but not a rewind."""
        play, collection = await self._open()
        if not collection.can_add:
            raise InvalidInput(f"Nothing can be added to {self._name}. Correct what is there.")
        values = await self._checked(play, collection, fields)
        item = new_id()
        await self._change(play, item, fields=values, added=True)
        return await self._find(*await self._open(), item)

    async def correct(self, item: str, /, *, pinned: bool | None = None, **fields: Any) -> Item:
        """The fields given stay as they are through model updates and swipes."""
        play, collection = await self._open()
        current = await self._find(play, collection, item)
        known = {name: current[name] for name in collection.fields.model_fields if name in current}
        values = await self._checked(play, collection, {**known, **fields}) if fields else {}
        pin = {} if pinned is None else {"pinned": pinned}
        await self._change(play, item, fields={name: values[name] for name in fields}, **pin)
        return await self._find(*await self._open(), item)

    async def delete(self, item: str) -> None:
        play, collection = await self._open()
        await self._find(play, collection, item)
        await self._change(play, item, deleted=True)

    async def restore(self, item: str) -> None:
        """Takes back a correction, a pin or a delete."""
        play, _ = await self._open()

        def write(db: sa.Connection) -> ChatRow:
            chat = chats.get(db, play.chat.owner, play.chat.id, lock=True)
            if not corrections.remove(db, chat, self._name, item):
                raise NotFound(f"{self._name} has no correction of {item!r} to take back.")
            chats.update(db, chat, behind=True)
            return chat

        self._catch_up.changed(await play.store.write(write), messages.END)

    async def _open(self) -> tuple[Play, Collection]:
        play = await self._play()
        scenario = self._services.scenarios.get(play.settings.scenario)
        offered = {c.name: c for module in scenario.modules for c in module.collections}
        if self._name not in offered:
            raise NotFound(
                f"The {scenario.name} scenario keeps no {self._name[:100]!r}. It keeps: "
                f"{', '.join(offered) or 'nothing'}."
            )
        return play, offered[self._name]

    async def _find(self, play: Play, collection: Collection, item: str) -> Item:
        if (found := await collection.find(play, item)) is None:
            raise NotFound(f"{self._name} has no item {item!r} on the kept path. List its items.")
        return found

    async def _checked(self, play: Play, collection: Collection, fields: Item) -> Item:
        if unknown := fields.keys() - collection.fields.model_fields.keys():
            raise InvalidInput(
                f"{', '.join(sorted(unknown))[:200]} cannot be set. The fields of {self._name} "
                f"are: {', '.join(collection.fields.model_fields) or 'none'}."
            )
        values = validated(collection.fields, fields).model_dump(mode="json")
        collection.check(values)
        return {name: await self._gated(play, value) for name, value in values.items()}

    async def _gated(self, play: Play, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: await self._gated(play, inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [await self._gated(play, inner) for inner in value]
        if isinstance(value, str) and value.strip():
            return await self._services.gates.check(value, "player", play.chat.id, play.chat.owner)
        return value

    async def _change(self, play: Play, item: str, **changes: Any) -> None:
        def write(db: sa.Connection) -> ChatRow:
            chat = chats.get(db, play.chat.owner, play.chat.id, lock=True)
            known = corrections.visible(db, chat.id, self._name, messages.END)
            if len(known) >= MAX_CORRECTIONS and item not in known:
                raise TooLarge(f"{self._name} has {MAX_CORRECTIONS:,} corrections. Take some back.")
            before = known.get(item, Correction(item))
            fields = {**before.fields, **changes.pop("fields", {})}
            after = replace(before, fields=fields, **changes)
            if after.added and after.deleted:
                corrections.remove(db, chat, self._name, item)
            else:
                anchor = messages.by_player(db, chat.id, back=1) if after.added else None
                corrections.put(db, chat, self._name, after, anchor)
            chats.update(db, chat, behind=True)
            return chat

        self._catch_up.changed(await play.store.write(write), messages.END)
