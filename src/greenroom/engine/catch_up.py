"""Background work: compare the kept path with the records that exist, and make what is missing.

Running it twice is harmless, so a swipe, a crash and a large import are all the same case.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

import sqlalchemy as sa

from greenroom.engine.failures import reason_for
from greenroom.engine.model_queue import ModelQueue, Preempted
from greenroom.engine.services import Services
from greenroom.errors import Conflict, GreenroomError, NotFound
from greenroom.models.response import Call
from greenroom.slots.module import Chore, Job
from greenroom.slots.play import Play
from greenroom.store import changes, chats, ledger, turns
from greenroom.store.chats import ChatRow
from greenroom.store.path import PathMoved

_log = logging.getLogger(__name__)

_MOST_TRIES_OF_ONE_JOB = 3
_MOST_JOBS_AT_ONCE = 32
_MOST_DELAYS = 2


class CatchUp:
    """One worker for each chat that is behind."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._workers: dict[str, _Worker] = {}
        self._queue = ModelQueue()
        self._slots = asyncio.Semaphore(_MOST_JOBS_AT_ONCE)
        self._closed = False

    async def resume(self) -> None:
        for owner, chat_id in await self._services.store.read(chats.behind):
            self._worker(owner, chat_id).wake(self._services.settings.settle_seconds)

    def changed(self, chat: ChatRow, position: int, *, new_leaf: bool = False) -> None:
        """The kept text is different from `position` on, so work that read it is of no use."""
        if worker := self._workers.get(chat.id):
            worker.cancel_from(position)
        if chat.started and not self._closed:
            delay = self._services.settings.settle_seconds
            self._worker(chat.owner, chat.id).wake(delay, new_leaf=new_leaf)

    @asynccontextmanager
    async def player_turn(self, play: Play, replaces_from: int) -> AsyncIterator[list[str]]:
        """Clears the way for the Actor. It gives warnings about work that will not give way."""
        chat = play.chat
        worker = self._worker(chat.owner, chat.id)
        worker.cancel_from(replaces_from)
        with ExitStack() as stack:
            ahead = stack.enter_context(self._queue.actor())
            worker.hold()
            stack.callback(worker.release, self._services.settings.settle_seconds)
            yield [f"The reply waited for {ahead}, which had given way twice."] if ahead else []

    async def wait(self, owner: str, chat_id: str) -> None:
        worker = self._worker(owner, chat_id)
        worker.waiters += 1
        try:
            worker.wake(0)
            await asyncio.wait([worker.task])
        finally:
            worker.waiters -= 1

    def working_on(self, chat_id: str) -> list[str]:
        worker = self._workers.get(chat_id)
        return sorted(worker.running) if worker else []

    async def forget(self, chat_id: str) -> None:
        if worker := self._workers.get(chat_id):
            worker.task.cancel()
            await asyncio.wait([worker.task])

    async def close(self) -> None:
        """What is unfinished stays marked as behind, and resumes at the next start."""
        self._closed = True
        await asyncio.gather(*(self.forget(chat_id) for chat_id in list(self._workers)))

    def _worker(self, owner: str, chat_id: str) -> "_Worker":
        worker = self._workers.get(chat_id)
        if worker is None or worker.task.done():
            worker = _Worker(self._services, self._queue, self._slots, owner, chat_id)
            self._workers[chat_id] = worker
            worker.task.add_done_callback(lambda _: self._retire(chat_id))
        return worker

    def _retire(self, chat_id: str) -> None:
        if chat_id in self._workers and self._workers[chat_id].task.done():
            del self._workers[chat_id]


class _Worker:
    """Each chore has a lane of its own, so a helper that hangs holds up no other."""

    def __init__(
        self, services: Services, queue: ModelQueue, slots: asyncio.Semaphore, owner: str, chat: str
    ) -> None:
        self._services, self._queue, self._slots = services, queue, slots
        self._owner, self._chat_id = owner, chat
        self._news = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._turns = 0
        self.waiters = 0
        self._due = False
        self._looks = 0
        self._settled = True
        self._put_off_since = 0.0
        self._lanes: dict[str, asyncio.Task[None]] = {}
        self._resting: set[str] = set()
        self._tries: Counter[tuple[str, str]] = Counter()
        self.running: dict[str, tuple[Job, asyncio.Task[None]]] = {}
        self.task = asyncio.create_task(self._work())

    def wake(self, delay: float, *, new_leaf: bool = False) -> None:
        """Looks for work once all has stayed put for `delay`. Only then does a new leaf count."""
        loop = asyncio.get_running_loop()
        self._settled &= not new_leaf
        if self._timer is None:
            self._put_off_since = loop.time()
        elif loop.time() - self._put_off_since > _MOST_DELAYS * delay > 0:
            # A brisk player's last reply never settles, but those before it have been kept.
            self._put_off_since = loop.time()
            self._look()
        self._stop_timer()
        self._timer = loop.call_later(0 if self.waiters else delay, self._settle)

    def hold(self) -> None:
        self._turns += 1

    def release(self, delay: float) -> None:
        self._turns -= 1
        self.wake(delay, new_leaf=True)

    def cancel_from(self, position: int) -> None:
        for job, task in self.running.values():
            if job.last >= position:
                task.cancel()

    def _settle(self) -> None:
        self._timer, self._settled = None, True
        self._resting.clear()
        self._tries.clear()
        self._look()

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _look(self) -> None:
        self._due = True
        self._looks += 1
        self._news.set()

    async def _work(self) -> None:
        try:
            while True:
                self._news.clear()
                if self._due:
                    self._due = False
                    play = await self._snapshot([])
                    self._start_lanes(play)
                if not self._busy():
                    await self._mark_caught_up(play.chat)
                    if not self._busy():
                        return
                await self._news.wait()
        except NotFound:
            pass  # The chat was deleted.
        except GreenroomError as error:
            _log.warning("Background work on chat %s stopped: %s", self._chat_id, error)
        finally:
            self._stop_timer()
            for lane in self._lanes.values():
                lane.cancel()
            await asyncio.gather(*self._lanes.values(), return_exceptions=True)

    def _busy(self) -> bool:
        in_lanes = any(not lane.done() for lane in self._lanes.values())
        return in_lanes or self._due or self._turns > 0 or self._timer is not None

    def _start_lanes(self, play: Play) -> None:
        for chore in self._services.scenarios.get(play.settings.scenario).chores:
            lane = self._lanes.get(chore.name)
            if chore.name not in self._resting and (lane is None or lane.done()):
                lane = self._lanes[chore.name] = asyncio.create_task(self._lane(chore))
                lane.add_done_callback(lambda _: self._news.set())

    async def _lane(self, chore: Chore) -> None:
        worked = False
        while True:
            calls: list[Call] = []
            looks = self._looks
            play = await self._snapshot(calls)
            if chore not in self._services.scenarios.get(play.settings.scenario).chores:
                return
            try:
                job = await chore.next_job(play)
                if job is not None:
                    worked |= await self._attempt(chore, job, play, calls)
                elif chore.name in play.chat.failures:
                    await self._services.store.write(self._note_outcome, chore.name, None)
                elif looks == self._looks:
                    break
            except (PathMoved, Preempted):
                continue
            except Exception as error:  # noqa: BLE001 (recorded, and tried again after a turn)
                self._resting.add(chore.name)
                await self._services.store.write(self._note_outcome, chore.name, reason_for(error))
                return
        if worked:
            self._look()  # Another chore may have been waiting for this one's records.

    async def _attempt(self, chore: Chore, job: Job, play: Play, calls: list[Call]) -> bool:
        task = asyncio.create_task(self._run(chore, job, play, calls))
        self.running[chore.name] = job, task
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
            await asyncio.wait([task])
            del self.running[chore.name]
            if calls:
                await self._services.store.write(self._account, play.chat, job, calls)
        if task.cancelled():
            return False
        task.result()
        self._tries[chore.name, job.key] += 1
        return True

    async def _run(self, chore: Chore, job: Job, play: Play, calls: list[Call]) -> None:
        if self._tries[chore.name, job.key] >= _MOST_TRIES_OF_ONE_JOB:
            raise Conflict("Its result kept losing to other changes. It will be tried again.")
        if not job.calls_model:
            await job.run()
            return
        await self._services.check_daily_cap(self._owner)
        models = self._services.models
        if (await models.helper.info()).local and (await models.actor.info()).local:
            await self._queue.run(chore.name, (self._chat_id, chore.name), chore.priority, job.run)
        else:
            async with self._slots:
                await job.run()

    async def _snapshot(self, calls: list[Call]) -> Play:
        services, settled = self._services, self._settled and not self._turns
        return await services.store.read(
            services.snapshot, self._owner, self._chat_id, calls, settled=settled
        )

    def _account(self, db: sa.Connection, seen: ChatRow, job: Job, calls: list[Call]) -> None:
        ledger.add(db, self._owner, seen.id, seen.turn_id, calls)
        chat = chats.find(db, self._owner, seen.id, lock=True)
        if chat and job.backfill:
            billed = sum(call.usage.input_tokens > 0 for call in calls)
            chats.update(db, chat, backfill_calls=max(chat.backfill_calls - billed, 0))

    def _note_outcome(self, db: sa.Connection, chore: str, failure: str | None) -> None:
        chat = chats.get(db, self._owner, self._chat_id, lock=True)
        failures = {name: reason for name, reason in chat.failures.items() if name != chore}
        if failure:
            failures[chore] = failure
            if chat.turn_id:
                turns.add_warning(db, chat.id, chat.turn_id, f"{chore}: {failure}")
        chats.update(db, chat, failures=failures)

    async def _mark_caught_up(self, seen: ChatRow) -> None:
        def write(db: sa.Connection) -> bool:
            chat = chats.get(db, self._owner, self._chat_id, lock=True)
            if self._resting or (chat.revision, chat.edits) != (seen.revision, seen.edits):
                return False
            chats.update(db, chat, behind=False, failures={})
            modules = (module for s in self._services.scenarios for module in s.modules)
            quoting = {kind for module in modules for kind in module.quoting_kinds}
            return changes.purge_deleted(db, chat.id, quoting)

        if seen.behind and await self._services.store.write(write):
            await self._services.store.scrub()
