"""The indexes that one engine holds, and how long anyone waits for them."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress

import sqlalchemy as sa

from greenroom.memory.recall.chat_index import ChatIndex
from greenroom.search import Embedder, Query, QueryVectors
from greenroom.slots.play import Play
from greenroom.store.path import KeptPath

_MOST_CHATS = 256
_MOST_MESSAGES = 250_000
_QUERY_SECONDS = 2


class Indexes:
    def __init__(self, embedder: Embedder | None, patience: float) -> None:
        """`patience` is how long an embedder's load is waited for, once and in all."""
        self.embedder = embedder
        self._patience = patience
        self._first_asked: float | None = None
        self._indexes: OrderedDict[str, ChatIndex] = OrderedDict()
        self._loads: dict[str, asyncio.Task[None]] = {}

    async def use[T](
        self, play: Play, action: Callable[[ChatIndex, KeptPath], T], seconds: float | None = None
    ) -> T:
        """Runs `action` on a current index. A load past `seconds` times out here, and goes on."""
        chat_id = play.chat.id

        def step(db: sa.Connection, index: ChatIndex) -> list[T]:
            with index.lock:
                return [action(index, KeptPath(db, chat_id, play.tip))] if index.follow(db) else []

        while True:
            if load := self._loads.get(chat_id):
                await asyncio.wait_for(asyncio.shield(load), seconds)
            index = self._index(play)
            if done := await play.store.read(step, index):
                return done[0]
            self._load(play, index)

    async def embed(self, play: Play, query: Query) -> QueryVectors | None:
        if self.embedder is not None:
            with suppress(TimeoutError):
                async with asyncio.timeout(_QUERY_SECONDS):
                    return await self.embedder.embed_query(query, play.meter)
        return None

    async def embedder_ready(self, most_seconds: float | None = None) -> bool:
        embedder = self.embedder
        if embedder is None or embedder.ready:
            return embedder is not None
        self._first_asked = self._first_asked or time.monotonic()
        left = max(self._first_asked + self._patience - time.monotonic(), 0)
        embedder.start()
        with suppress(TimeoutError):
            async with asyncio.timeout(min(left, most_seconds or left)):
                await embedder.wait_ready()
        return embedder.ready

    def forget(self, chat_id: str) -> None:
        self._indexes.pop(chat_id, None)

    async def close(self) -> None:
        loads = list(self._loads.values())
        for load in loads:
            load.cancel()
        await asyncio.gather(*loads, return_exceptions=True)
        self._indexes.clear()

    def _index(self, play: Play) -> ChatIndex:
        chat = play.chat
        if chat.id not in self._indexes:
            embedder = self.embedder.id if self.embedder else None
            self._indexes[chat.id] = ChatIndex(chat.owner, chat.id, embedder)
            held = sum(map(len, self._indexes.values())) + chat.length
            while len(self._indexes) > 1 and (
                held > _MOST_MESSAGES or len(self._indexes) > _MOST_CHATS
            ):
                held -= len(self._indexes.popitem(last=False)[1])
        self._indexes.move_to_end(chat.id)
        return self._indexes[chat.id]

    def _load(self, play: Play, index: ChatIndex) -> None:
        """A page to a transaction, so that a long chat holds up no other work."""
        chat_id = play.chat.id

        def page(db: sa.Connection) -> bool:
            with index.lock:
                if done := index.follow(db):
                    index.messages.search(Query("The first search sorts what was loaded."))
                return done

        async def load() -> None:
            while not await play.store.read(page):
                pass
            self._indexes[chat_id] = index  # It may have been evicted meanwhile.

        def retire(task: asyncio.Task[None]) -> None:
            del self._loads[chat_id]
            if not task.cancelled():
                task.exception()  # Whoever waits is told. It may be that nobody does.

        if chat_id not in self._loads:
            self._loads[chat_id] = asyncio.create_task(load())
            self._loads[chat_id].add_done_callback(retire)
