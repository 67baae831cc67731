"""How a chat's methods reach its row."""

from collections.abc import Callable

import sqlalchemy as sa

from greenroom.engine.catch_up import CatchUp
from greenroom.engine.setup import ChatSetup
from greenroom.engine.stage_door import StageDoor
from greenroom.slots.play import Play
from greenroom.store import chats, messages
from greenroom.store.chats import ChatRow


class ChatHandle:
    def __init__(self, chat_id: str, setup: ChatSetup, door: StageDoor, catch_up: CatchUp) -> None:
        self.id = chat_id
        self._setup, self._door, self._catch_up = setup, door, catch_up
        self._services, self._owner, self._store = setup.services, setup.owner, setup.services.store

    async def play(self) -> Play:
        """The chat as its modules see it. For reading and correcting, not for helper calls."""
        return await self._store.read(self._services.snapshot, self._owner, self.id, [])

    async def _read[T](self, query: Callable[[sa.Connection, ChatRow], T]) -> T:
        return await self._store.read(lambda db: query(db, chats.get(db, self._owner, self.id)))

    async def _write[T](self, query: Callable[[sa.Connection, ChatRow], T]) -> T:
        return await self._store.write(
            lambda db: query(db, chats.get(db, self._owner, self.id, lock=True))
        )

    async def _alter[T](self, change: Callable[[sa.Connection, ChatRow], tuple[int, T]]) -> T:
        """`change` gives the first position that it touched, and its result."""

        def write(db: sa.Connection, chat: ChatRow) -> tuple[ChatRow, int, bool, T]:
            revision = chat.revision
            position, result = change(db, chat)
            new_leaf = chat.revision != revision
            if new_leaf and (leaf := messages.find(db, chat.id, chat.leaf_id)) and leaf.incomplete:
                position = min(position, leaf.position)  # It counted only while it was played on.
            return chat, position, new_leaf, result

        chat, position, new_leaf, result = await self._write(write)
        self._catch_up.changed(chat, position, new_leaf=new_leaf)
        return result
