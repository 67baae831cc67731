"""Sharing one local model between the Actor and background work. The Actor comes first."""

import asyncio
import heapq
import itertools
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

_MOST_PREEMPTIONS = 2


@dataclass(order=True)
class _Waiter:
    priority: int
    arrival: int
    called: asyncio.Future[None] = field(compare=False)


@dataclass
class _Speaker:
    name: str
    key: Hashable
    task: asyncio.Task[object]
    preempted: bool = False


class Preempted(Exception):
    """The job gave way to a player's turn, and should be planned again."""


class ModelQueue:
    def __init__(self) -> None:
        self._waiting: list[_Waiter] = []
        self._arrivals = itertools.count()
        self._taken = False
        self._speaker: _Speaker | None = None
        self._turns = 0
        self._preemptions: Counter[Hashable] = Counter()

    async def run(
        self, name: str, key: Hashable, priority: int, work: Callable[[], Awaitable[object]]
    ) -> None:
        """One at a time, and never during a turn. `key` is the same when a job is tried again."""
        waiter = _Waiter(priority, next(self._arrivals), asyncio.get_running_loop().create_future())
        heapq.heappush(self._waiting, waiter)
        # Those planned in the same instant get to queue too, so that priority decides.
        asyncio.get_running_loop().call_soon(self._call_next)
        try:
            await waiter.called
            if self._turns:
                raise Preempted
            await self._speak(name, key, work)
        finally:
            if waiter.called.done() and not waiter.called.cancelled():
                self._taken, self._speaker = False, None
                self._call_next()

    @contextmanager
    def actor(self) -> Iterator[str | None]:
        """Gives the name of a job that the Actor must wait for: a brisk player would starve it."""
        self._turns += 1
        speaker = self._speaker
        if speaker and not speaker.preempted and self._preemptions[speaker.key] < _MOST_PREEMPTIONS:
            self._preemptions[speaker.key] += 1
            speaker.preempted = speaker.task.cancel()
        try:
            yield speaker.name if speaker and not speaker.preempted else None
        finally:
            self._turns -= 1
            self._call_next()

    async def _speak(self, name: str, key: Hashable, work: Callable[[], Awaitable[object]]) -> None:
        speaker = self._speaker = _Speaker(name, key, asyncio.ensure_future(work()))
        try:
            await speaker.task
        except asyncio.CancelledError:
            caller = asyncio.current_task()
            if speaker.preempted and caller and not caller.cancelling():
                raise Preempted from None
            raise
        finally:
            if not speaker.preempted:
                del self._preemptions[key]

    def _call_next(self) -> None:
        while self._waiting and not (self._taken or self._turns):
            waiter = heapq.heappop(self._waiting)
            if not waiter.called.cancelled():
                self._taken = True
                waiter.called.set_result(None)
