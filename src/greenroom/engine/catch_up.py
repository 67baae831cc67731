"""Background work: compare the kept path with the records that exist, and make what is missing.

Running it twice is harmless, so a swipe, a crash and a large import are all the same case.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress

from greenroom.engine.dispatch import Dispatch
from greenroom.engine.lanes import Helpers, Lanes
from greenroom.engine.services import Services
from greenroom.errors import GreenroomError, NotFound, StoreError
from greenroom.slots.module import Chore
from greenroom.slots.play import Play
from greenroom.store import chats
from greenroom.store.chats import ChatRow

_log = logging.getLogger(__name__)

_MOST_DELAYS = 2
_SECONDS_BETWEEN_LOOKS_FOR_WORKERS = 2


class CatchUp:
    """A runner in this process for each chat that is behind, unless workers see to them."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._runners: dict[str, _Runner] = {}
        self._helpers = Helpers()
        self._dispatch = Dispatch(services)
        self._watching: asyncio.Task[None] | None = None
        self._closed = False

    async def open(self) -> None:
        await self._dispatch.open()

    async def resume(self) -> None:
        if self._dispatch.possible and self._watching is None:
            self._watching = asyncio.create_task(self._watch_workers())
        if not self._dispatch.active:
            for owner, chat_id in await self._services.store.read(chats.behind):
                self._runner(owner, chat_id).wake(self._services.settings.settle_seconds)

    def changed(self, chat: ChatRow, position: int, *, new_leaf: bool = False) -> None:
        """The kept text is different from `position` on, so work that read it is of no use."""
        if runner := self._runners.get(chat.id):
            runner.lanes.cancel_from(position)
        if not chat.started or self._closed:
            return
        if self._dispatch.active and runner is None:
            self._dispatch.send(chat)
        else:
            delay = self._services.settle_seconds(chat)
            self._runner(chat.owner, chat.id).wake(delay, new_leaf=new_leaf)

    @asynccontextmanager
    async def player_turn(self, play: Play, replaces_from: int) -> AsyncIterator[list[str]]:
        """Clears the way for the Actor. It gives warnings about work that will not give way."""
        chat = play.chat
        with ExitStack() as stack:
            ahead = stack.enter_context(self._helpers.queue.actor())
            if self._dispatch.active:
                if runner := self._runners.get(chat.id):
                    runner.hand_over()
                stack.callback(self._dispatch.send, chat)
            else:
                runner = self._runner(chat.owner, chat.id)
                runner.lanes.cancel_from(replaces_from)
                runner.hold()
                stack.callback(runner.release, self._services.settle_seconds(chat))
            yield [f"The reply waited for {ahead}, which had given way twice."] if ahead else []

    async def wait(self, owner: str, chat_id: str) -> None:
        """Where no worker is alive, the work is done here, whatever the settings say."""
        if await self._dispatch.wait(owner, chat_id):
            return
        runner = self._runner(owner, chat_id)
        runner.waiters += 1
        try:
            runner.wake(0)
            await asyncio.wait([runner.task])
        finally:
            runner.waiters -= 1

    async def at_work(self, chat_id: str) -> list[str]:
        """The chores that are running, here or in a worker."""
        runner = self._runners.get(chat_id)
        elsewhere = await self._dispatch.chores_in_progress(chat_id)
        return sorted({*elsewhere, *(runner.lanes.running if runner else ())})

    async def forget(self, chat_id: str) -> None:
        if runner := self._runners.get(chat_id):
            runner.task.cancel()
            await asyncio.wait([runner.task])

    async def close(self) -> None:
        """What is unfinished stays marked as behind, and resumes at the next start."""
        self._closed = True
        if self._watching:
            self._watching.cancel()
        await asyncio.gather(*(self.forget(chat_id) for chat_id in list(self._runners)))
        await self._services.tabs.close()
        await self._dispatch.close()

    async def _watch_workers(self) -> None:
        """When the last worker has gone, what it left is taken up here."""
        left_to_workers = self._dispatch.active
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS_FOR_WORKERS)
            with suppress(StoreError):
                await self._dispatch.look()
                if left_to_workers and not self._dispatch.active:
                    await self.resume()
                left_to_workers = self._dispatch.active

    def _runner(self, owner: str, chat_id: str) -> _Runner:
        runner = self._runners.get(chat_id)
        if runner is None or runner.task.done():
            runner = self._runners[chat_id] = _Runner(self._services, self._helpers, owner, chat_id)
            runner.task.add_done_callback(lambda _: self._retire(chat_id))
        return runner

    def _retire(self, chat_id: str) -> None:
        if chat_id in self._runners and self._runners[chat_id].task.done():
            del self._runners[chat_id]


class _Runner:
    """Decides when one chat's lanes run."""

    def __init__(self, services: Services, helpers: Helpers, owner: str, chat_id: str) -> None:
        self._chat_id = chat_id
        self._news = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._turns = 0
        self.waiters = 0
        self._due = False
        self._settled = True
        self._put_off_since = 0.0
        self._busy_lanes: dict[str, asyncio.Task[None]] = {}
        self.lanes = Lanes(
            services, helpers, owner, chat_id, lambda _: self._settled and not self._turns
        )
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

    def hand_over(self) -> None:
        """Workers have taken over, and two doing the same would cost twice."""
        if not self.waiters:
            self.task.cancel()

    def _settle(self) -> None:
        self._timer, self._settled = None, True
        self.lanes.forgive()
        self._look()

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _look(self) -> None:
        self._due = True
        self.lanes.news += 1
        self._news.set()

    async def _work(self) -> None:
        try:
            while True:
                self._news.clear()
                if self._due:
                    self._due, version = False, self.lanes.version
                    play = await self.lanes.snapshot()
                    self._start_lanes(play, version)
                if not self._busy():
                    await self.lanes.mark_caught_up(play.chat)
                    if not self._busy():
                        return
                await self._news.wait()
        except NotFound:
            pass  # The chat was deleted.
        except GreenroomError as error:
            _log.warning("Background work on chat %s stopped: %s", self._chat_id, error.code)
        finally:
            self._stop_timer()
            for lane in self._busy_lanes.values():
                lane.cancel()
            await asyncio.gather(*self._busy_lanes.values(), return_exceptions=True)

    def _busy(self) -> bool:
        in_lanes = any(not lane.done() for lane in self._busy_lanes.values())
        return in_lanes or self._due or self._turns > 0 or self._timer is not None

    def _start_lanes(self, play: Play, version: tuple[int, int]) -> None:
        for chore in self.lanes.chores(play):
            lane = self._busy_lanes.get(chore.name)
            if chore.name not in self.lanes.resting and (lane is None or lane.done()):
                lane = asyncio.create_task(self._lane(chore, play, version))
                self._busy_lanes[chore.name] = lane
                lane.add_done_callback(lambda _: self._news.set())

    async def _lane(self, chore: Chore, play: Play, version: tuple[int, int]) -> None:
        with suppress(NotFound):  # The chat was deleted.
            if await self.lanes.work_off(chore, play if version == self.lanes.version else None):
                self._look()  # Another chore may have been waiting for this one's records.
