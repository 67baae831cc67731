"""The model calls of one turn or job, kept in the ledger whatever becomes of the process."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from contextvars import copy_context
from typing import Any

import sqlalchemy as sa

from greenroom.errors import StoreError
from greenroom.models.attempt import UNDER_WAY, Attempt
from greenroom.models.response import Call
from greenroom.store import ledger
from greenroom.store.database import Store
from greenroom.store.ledger import LedgerLine
from greenroom.transcript.ids import new_id

HEARTBEAT_SECONDS = 1.0


class Tabs:
    """Holds on to the lines that the store refused, until it takes them."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._arrears: list[Tab] = []
        self._paying = asyncio.Lock()
        self._retrying: asyncio.Task[None] | None = None

    def open(self, owner: str, chat_id: str | None, turn_id: str | None, calls: list[Call]) -> Tab:
        return Tab(self, owner, chat_id, turn_id, calls)

    def owe(self, tab: Tab) -> None:
        self._arrears.append(tab)
        if self._retrying is None or self._retrying.done():
            self._retrying = asyncio.create_task(self._retry())

    async def pay_arrears(self) -> None:
        async with self._paying:
            if owed := self._arrears.copy():
                with suppress(StoreError):
                    await self.store.write(lambda db: [tab.write(db) for tab in owed])
                    del self._arrears[: len(owed)]

    async def close(self) -> None:
        await self.pay_arrears()
        if self._retrying:
            self._retrying.cancel()

    async def _retry(self) -> None:
        """The next turn may be far off, and a kill before it would lose the lines."""
        while self._arrears:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            await self.pay_arrears()


class Tab:
    """Its lines keep their ids, so writing them again replaces them and never doubles them."""

    def __init__(
        self, tabs: Tabs, owner: str, chat_id: str | None, turn_id: str | None, calls: list[Call]
    ) -> None:
        self._tabs, self._calls = tabs, calls
        self._place = (owner, chat_id, turn_id)
        self._under_way: list[Attempt] = []
        self._ids: list[str] = []
        self._closed = False

    def start[T](self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Runs `work`, and knows of each call in it from the moment that it is made."""
        context = copy_context()
        context.run(UNDER_WAY.set, self._under_way)
        return asyncio.create_task(work, context=context)

    def estimate(self) -> Callable[[sa.Connection], None]:
        """A write of the lines as they should stand if the process were killed now."""
        made = [*self._calls, *(attempt.call("interrupted") for attempt in self._under_way)]

        def write(db: sa.Connection) -> None:
            if not self._closed:
                ledger.put(db, *self._place, made, self._claim_ids(db, len(made)))

        return write

    async def keep_up_with(self, task: asyncio.Task[Any]) -> None:
        """Waits for work that has no heartbeat of its own. A quick call costs no extra write."""
        noted = (0, 0)
        while not (await asyncio.wait([task], timeout=HEARTBEAT_SECONDS))[0]:
            if (now := (len(self._calls), len(self._under_way))) != noted:
                with suppress(StoreError):
                    await self._tabs.store.write(self.estimate())
                    noted = now

    async def close[T](self, rest: Callable[[sa.Connection, list[LedgerLine]], T]) -> T:
        """Writes the final lines, and `rest` in the same transaction."""
        self._closed = True
        try:
            result = await self._tabs.store.write(lambda db: rest(db, self.write(db)))
        except StoreError:
            self._tabs.owe(self)
            raise
        await self._tabs.pay_arrears()
        return result

    def write(self, db: sa.Connection) -> list[LedgerLine]:
        return ledger.add(db, *self._place, self._calls, self._claim_ids(db, len(self._calls)))

    def _claim_ids(self, db: sa.Connection, count: int) -> list[str]:
        ledger.remove(db, self._ids)
        self._ids += [new_id() for _ in range(count - len(self._ids))]
        return self._ids
