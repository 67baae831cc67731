"""A server's side of catching up in workers: is any alive, and sending them a chat."""

import asyncio
import logging
from contextlib import suppress

import sqlalchemy as sa

from greenroom.engine.opening import turn_in_progress
from greenroom.engine.services import Services
from greenroom.errors import StoreError
from greenroom.store import chats, jobs
from greenroom.store.chats import ChatRow
from greenroom.store.jobs import Errand

_log = logging.getLogger(__name__)

_POLL_SECONDS = (0.02, 0.5)
_MOST_REPEATS = 3


class Dispatch:
    def __init__(self, services: Services) -> None:
        self._services, self._store = services, services.store
        settings = services.settings
        self.possible = settings.database_url is not None and settings.catch_up != "server"
        self.active = self.possible and settings.catch_up == "workers"
        """Background work is left to workers."""
        self._sending: set[asyncio.Task[None]] = set()

    async def open(self) -> None:
        if self.active:
            await self._store.write(jobs.install)
        await self.look()

    async def look(self) -> bool:
        """Whether any worker is alive."""
        timeout = self._services.settings.worker_timeout_seconds
        alive = self.possible and await self._store.peek(jobs.live_workers, timeout) > 0
        if self._services.settings.catch_up == "auto" and alive != self.active:
            _log.info("Background work now runs in %s.", "workers" if alive else "this process")
            self.active = alive
        return alive

    def send(self, chat: ChatRow) -> None:
        """Right behind the transaction that marked the chat, and out of the reply's way."""
        task = asyncio.create_task(self._send(chat))
        self._sending.add(task)
        task.add_done_callback(self._sending.discard)

    async def wait(self, owner: str, chat_id: str) -> bool:
        """True once workers have done what is due. False where there is none to do it."""
        sent, repeats, (pause, longest) = None, 0, _POLL_SECONDS

        def progress(db: sa.Connection) -> tuple[ChatRow, bool]:
            chat = chats.get(db, owner, chat_id)
            busy = turn_in_progress(db, chat) or jobs.any_waited_for(db, chat_id, chat.revision)
            return chat, bool(busy)

        while await self.look():
            chat, busy = await self._store.read(progress)
            if not busy:
                repeats = repeats + 1 if chat.revision == sent else 0
                # A worker that shuts down drops its jobs, and the chat is then still behind.
                if repeats and (chat.failures or not chat.behind or repeats > _MOST_REPEATS):
                    return True
                sent = chat.revision
                await self._store.peek(jobs.send, Errand(owner, chat_id, None, True, sent))
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, longest)
        return False

    async def chores_in_progress(self, chat_id: str) -> list[str]:
        return await self._store.peek(jobs.chores_in_progress, chat_id) if self.active else []

    async def close(self) -> None:
        await asyncio.gather(*self._sending)

    async def _send(self, chat: ChatRow) -> None:
        errand = Errand(chat.owner, chat.id, retry=True)
        with suppress(StoreError):  # The chat is marked as behind, and workers sweep for those.
            await self._store.peek(jobs.send, errand, self._services.settle_seconds(chat))
