"""Catching up in a process of its own, on Procrastinate.

A `plan` job finds out which of a chat's chores have work, and sends a `work` job for each, under
a lock of that chat and chore. Each of those ends by asking for another plan, and the plan that
finds nothing marks the chat as caught up. A job that is lost costs only time: see `_sweep`.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from procrastinate import App, PsycopgConnector
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Status

from greenroom.engine.lanes import MOST_JOBS_AT_ONCE, Helpers, Lanes
from greenroom.engine.opening import turn_in_progress
from greenroom.engine.services import Services
from greenroom.errors import NotFound, StoreError
from greenroom.slots.module import Chore
from greenroom.slots.play import Play
from greenroom.store import changes, chats, jobs, messages
from greenroom.store.jobs import Errand

_log = logging.getLogger(__name__)

_EVERY_FIVE_SECONDS = "* * * * * */5"
# No notice comes when a job's time has come or its lock is free, so it waits for a poll.
_POLL_SECONDS = 0.2
_WATCH_SECONDS = 1.0
_RECONNECT_SECONDS = 2
_HEARTBEATS_IN_A_TIMEOUT = 6


class Worker:
    def __init__(self, services: Services, concurrency: int = MOST_JOBS_AT_ONCE) -> None:
        self._services, self._store, self._settings = services, services.store, services.settings
        self._concurrency, self._helpers = concurrency, Helpers(concurrency)
        url = str(services.settings.database).replace("+psycopg://", "://", 1)
        self._app = app = App(connector=PsycopgConnector(conninfo=url, min_size=1, max_size=4))
        app.task(name=jobs.PLAN, queue=jobs.QUEUE)(self._as_task(self._plan))
        app.task(name=jobs.WORK, queue=jobs.QUEUE)(self._as_task(self._work))
        sweep = app.task(name="sweep", queue=jobs.QUEUE, priority=1)(self._sweep)
        app.periodic(cron=_EVERY_FIVE_SECONDS)(sweep)

    async def run(self, started: Callable[[], None] = lambda: None) -> None:
        """Until it is cancelled. Jobs in progress then have `drain_seconds` to end."""
        if embedder := self._services.scenarios.mounts.embedder:
            embedder.start()
        await self._send_forgotten(failed_too=True)
        started()
        timeout = self._settings.worker_timeout_seconds
        async with self._app.open_async():
            while True:
                with suppress(ConnectorException):
                    await self._app.run_worker_async(
                        queues=[jobs.QUEUE],
                        concurrency=self._concurrency,
                        fetch_job_polling_interval=_POLL_SECONDS,
                        listen_notify=False,  # Each notice would wake every worker.
                        delete_jobs="always",
                        install_signal_handlers=False,
                        update_heartbeat_interval=timeout / _HEARTBEATS_IN_A_TIMEOUT,
                        stalled_worker_timeout=timeout,
                        shutdown_graceful_timeout=self._settings.drain_seconds,
                    )
                if (task := asyncio.current_task()) and task.cancelling():
                    raise asyncio.CancelledError
                _log.warning("The worker lost the database, and is connecting again.")
                await asyncio.sleep(_RECONNECT_SECONDS)

    def _as_task(self, job: Callable[[Errand], Awaitable[None]]) -> Callable[..., Awaitable[None]]:
        async def task(**arguments: Any) -> None:
            errand = Errand(**arguments)
            # The chat was deleted, or the database is away and a sweep will send it again.
            with suppress(NotFound, StoreError):
                try:
                    await job(errand)
                except NotFound, StoreError:
                    raise
                except Exception as error:  # noqa: BLE001 (recorded, so that sweeps leave it be)
                    await self._lanes(errand).note_failure(errand.chore or "catch_up", error)

        return task

    async def _plan(self, errand: Errand) -> None:
        unsettled = await self._store.peek(self._seconds_until_settled, errand)
        lanes = self._lanes(errand)
        play = await lanes.snapshot()
        if not play.chat.started:
            return
        due, failed = [], False
        for chore in lanes.chores(play):
            if chore.name in play.chat.failures and not errand.retry:
                failed = True
            elif chore.name in play.chat.failures or await _has_work(chore, play):
                due.append(chore)
        for chore in sorted(due, key=lambda chore: chore.priority):
            await self._send(replace(errand, chore=chore.name, retry=False))
        # The snapshot may be newer than the first look, or older than this one.
        if unsettled := unsettled or await self._store.peek(self._seconds_until_settled, errand):
            await self._send(Errand(errand.owner, errand.chat, retry=True), unsettled)
        elif not due:
            await lanes.mark_caught_up(play.chat, failing=bool(failed))

    async def _work(self, errand: Errand) -> None:
        lanes = self._lanes(errand)
        chores = {chore.name: chore for chore in lanes.chores(await lanes.snapshot())}
        worked = False
        if chore := chores.get(errand.chore or ""):
            watching = asyncio.create_task(self._cancel_stale_work(lanes))
            try:
                worked = await lanes.work_off(chore)
            finally:
                watching.cancel()
        await self._send(replace(errand, chore=None), 0 if worked else _POLL_SECONDS)

    async def _sweep(self, timestamp: int) -> None:
        """Takes over what dead workers held, and what dead servers never sent."""
        manager, timeout = self._app.job_manager, self._settings.worker_timeout_seconds
        if stalled := list(await manager.get_stalled_jobs(seconds_since_heartbeat=timeout)):
            _log.warning("Taking over %d jobs from a worker that has died.", len(stalled))
        for job in stalled:
            if job.task_name in (jobs.PLAN, jobs.WORK):
                arguments: dict[str, Any] = job.task_kwargs
                await self._send(Errand(**arguments))
            with suppress(ConnectorException):  # Another sweep was first.
                await manager.finish_job(job, Status.FAILED, delete_job=True)
        await manager.prune_stalled_workers(timeout)
        await self._send_forgotten(failed_too=False)

    async def _send_forgotten(self, *, failed_too: bool) -> None:
        idle_since = time.time() - self._settings.settle_seconds - _WATCH_SECONDS
        for owner, chat_id in await self._store.peek(jobs.forgotten, idle_since, failed_too):
            await self._send(Errand(owner, chat_id, retry=failed_too))

    async def _cancel_stale_work(self, lanes: Lanes) -> None:
        """A swipe on any server ends the model call that was reading the old text."""
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            for job, play, task in list(lanes.running.values()):
                with suppress(StoreError):
                    if await self._store.read(_changed_from, play) <= job.last:
                        task.cancel()

    async def _send(self, errand: Errand, delay: float = 0) -> None:
        await self._store.peek(jobs.send, errand, delay)

    def _lanes(self, errand: Errand) -> Lanes:
        def settled(db: sa.Connection) -> bool:
            return not self._seconds_until_settled(db, errand)

        return Lanes(self._services, self._helpers, errand.owner, errand.chat, settled)

    def _seconds_until_settled(self, db: sa.Connection, errand: Errand) -> float:
        chat = chats.get(db, errand.owner, errand.chat)
        patience = self._services.settle_seconds(chat)
        if turn_in_progress(db, chat):
            return max(patience, _WATCH_SECONDS)
        if chat.revision == errand.waited:
            return 0
        return min(max(chat.updated + patience - time.time(), 0), patience)


async def _has_work(chore: Chore, play: Play) -> bool:
    try:
        return await chore.next_job(play) is not None
    except Exception:  # noqa: BLE001 (its own job meets the same error, and records it)
        return True


def _changed_from(db: sa.Connection, play: Play) -> int:
    """The first position whose text is no longer what `play` saw, or is being replaced."""
    chat = chats.find(db, play.chat.owner, play.chat.id)
    if chat is None or chat.settings["scenario"] != play.settings.scenario:
        return -1
    places = [messages.END, *changes.positions_since(db, chat.id, play.chat.edits)]
    if play.tip and not messages.is_kept(db, chat.id, play.tip.id, play.tip.position):
        line = messages.climb(db, chat.id, play.tip.id)
        joins = line and messages.is_kept(db, chat.id, line[0].id, line[0].position)
        places.append(line[0].position + 1 if joins else 0)
    if turn := turn_in_progress(db, chat):
        answered = messages.find(db, chat.id, turn.input_id)
        places.append(answered.position + 1 if answered else 0)
    return min(places)
