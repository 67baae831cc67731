"""Working off one chat's chores, the same in a server's own process and in a worker."""

import asyncio
import collections
from collections.abc import Callable
from dataclasses import replace

import sqlalchemy as sa
from prometheus_client import Counter

from greenroom.engine.failures import reason_for
from greenroom.engine.model_queue import ModelQueue, Preempted
from greenroom.engine.services import Services
from greenroom.errors import Conflict
from greenroom.models.response import Call
from greenroom.models.tasks import Helper
from greenroom.slots.module import Chore, Job
from greenroom.slots.play import Play
from greenroom.store import changes, chats, records, tables, turns
from greenroom.store.chats import ChatRow
from greenroom.store.messages import END
from greenroom.store.path import PathMoved
from greenroom.transcript.records import RUNNING

MOST_JOBS_AT_ONCE = 32
_MOST_TRIES_OF_ONE_JOB = 3
_JOBS = Counter("greenroom_background_jobs", "Steps of catching up.", ["chore", "outcome"])


def _holds_deleted_text_for_nothing(db: sa.Connection, chat_id: str) -> bool:
    if not changes.holds_deleted_text(db, chat_id):
        return False
    derived = tables.records
    kinds = sa.select(derived.c.kind).filter_by(chat_id=chat_id, first=RUNNING).distinct()
    newest = (records.latest(db, chat_id, kind, END) for kind in db.scalars(kinds).all())
    return not any(record and record.changes for record in newest)


class Helpers:
    """The access to the helpers' model that all chats of one process share."""

    def __init__(self, most_at_once: int = MOST_JOBS_AT_ONCE) -> None:
        self.queue = ModelQueue()
        self.slots = asyncio.Semaphore(most_at_once)


class Lanes:
    """Each chore has a lane of its own, so a helper that hangs holds up no other."""

    def __init__(
        self,
        services: Services,
        helpers: Helpers,
        owner: str,
        chat_id: str,
        settled: Callable[[sa.Connection], bool],
    ) -> None:
        """`settled` says whether the newest reply has stayed selected long enough to count."""
        self._services, self._helpers, self._settled = services, helpers, settled
        self._owner, self._chat_id = owner, chat_id
        self._tries: collections.Counter[tuple[str, str]] = collections.Counter()
        self._moves = 0
        self.news = 0
        """Raise it when there may be more to do: a lane that was about to end looks again."""
        self.resting: set[str] = set()
        self.running: dict[str, tuple[Job, Play, asyncio.Task[None]]] = {}

    async def snapshot(self) -> Play:
        def read(db: sa.Connection) -> Play:
            settled = self._settled(db)
            return self._services.snapshot(db, self._owner, self._chat_id, [], settled=settled)

        return await self._services.store.read(read)

    @property
    def version(self) -> tuple[int, int]:
        """A snapshot is current for as long as this stays what it was before it was taken."""
        return self.news, self._moves

    def chores(self, play: Play) -> tuple[Chore, ...]:
        return self._services.scenarios.get(play.settings.scenario).chores

    def forgive(self) -> None:
        """What failed is tried again."""
        self.resting.clear()
        self._tries.clear()

    def cancel_from(self, position: int) -> None:
        self._moves += 1
        for job, _, task in self.running.values():
            if job.last >= position:
                task.cancel()

    async def work_off(self, chore: Chore, current: Play | None = None) -> bool:
        """Runs the chore's jobs until it has none, or one fails. True if it made anything."""
        worked = False
        while True:
            calls: list[Call] = []
            news, moves = self.version
            play, current = current or await self.snapshot(), None
            play = replace(play, helper=Helper(play.helper.model, calls.append))
            if chore not in self.chores(play):
                return False
            try:
                job = await chore.next_job(play)
                if moves != self._moves:
                    continue  # It was planned on text that may be gone, too early to be cancelled.
                if job is not None:
                    worked |= await self._attempt(chore, job, play, calls)
                elif chore.name in play.chat.failures:
                    await self._services.store.write(self._note_outcome, chore.name, None)
                elif news == self.news:
                    return worked
            except PathMoved, Preempted:
                continue
            except Exception as error:  # noqa: BLE001 (recorded, and tried again after a turn)
                _JOBS.labels(chore.name, "failed").inc()
                self.resting.add(chore.name)
                await self.note_failure(chore.name, error)
                return worked

    async def note_failure(self, name: str, error: Exception) -> None:
        await self._services.store.write(self._note_outcome, name, reason_for(error))

    async def mark_caught_up(self, seen: ChatRow, *, failing: bool = False) -> None:
        """A chore that fails keeps the chat behind. Only a repair keeps deleted text held."""

        def write(db: sa.Connection) -> bool:
            chat = chats.get(db, self._owner, self._chat_id, lock=True)
            if (chat.revision, chat.edits) != (seen.revision, seen.edits):
                return False
            if not (failing or self.resting):
                chats.update(db, chat, behind=False, failures={})
            elif not _holds_deleted_text_for_nothing(db, chat.id):
                return False
            modules = (module for s in self._services.scenarios for module in s.modules)
            quoting = {kind for module in modules for kind in module.quoting_kinds}
            return changes.purge_deleted(db, chat.id, quoting)

        if seen.behind and await self._services.store.write(write):
            await self._services.store.scrub()

    async def _attempt(self, chore: Chore, job: Job, play: Play, calls: list[Call]) -> bool:
        tab = self._services.tabs.open(self._owner, self._chat_id, play.chat.turn_id, calls)
        task = tab.start(self._run(chore, job))
        self.running[chore.name] = job, play, task
        try:
            await tab.keep_up_with(task)
        finally:
            if task.cancel():  # Even a wait for what is done could be cancelled, and lose the tab.
                await asyncio.wait([task])
            del self.running[chore.name]
            if calls:
                await tab.close(lambda db, _: self._account(db, play.chat, job, calls))
        if task.cancelled():
            _JOBS.labels(chore.name, "cancelled").inc()
            return False
        task.result()
        _JOBS.labels(chore.name, "done").inc()
        self._tries[chore.name, job.key] += 1
        return True

    async def _run(self, chore: Chore, job: Job) -> None:
        if self._tries[chore.name, job.key] >= _MOST_TRIES_OF_ONE_JOB:
            raise Conflict("Its result kept losing to other changes. It will be tried again.")
        if not job.calls_model:
            await job.run()
            return
        await self._services.check_daily_cap(self._owner)
        models, key = self._services.models, (self._chat_id, chore.name)
        if (await models.helper.info()).local and (await models.actor.info()).local:
            await self._helpers.queue.run(chore.name, key, chore.priority, job.run)
        else:
            async with self._helpers.slots:
                await job.run()

    def _account(self, db: sa.Connection, seen: ChatRow, job: Job, calls: list[Call]) -> None:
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
