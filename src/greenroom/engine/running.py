"""A turn in progress, for those who wait for it."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from greenroom.engine.opening import Order
from greenroom.engine.receipts import Receipt
from greenroom.models.response import Delta
from greenroom.slots.turn import Choice
from greenroom.transcript.ids import new_id
from greenroom.transcript.messages import Message, Status


@dataclass(frozen=True, slots=True)
class TurnResult:
    text: str
    """The reply, or the draft of the player's line."""
    message: Message | None
    """None for a draft, and for a turn that was stopped before any text."""
    choices: tuple[Choice, ...]
    receipt: Receipt


class TurnRun:
    """Await it for the result, or iterate it for the text as it comes; both raise its error.

    It runs to its end whether or not anyone listens, unless it is stopped.
    """

    def __init__(
        self, order: Order, play: Callable[[TurnRun], Coroutine[Any, Any, TurnResult]]
    ) -> None:
        loop = asyncio.get_running_loop()
        self.id = new_id()
        self.order = order
        self.accepted: asyncio.Future[Message | None] = loop.create_future()
        """Resolves to the message that is answered, once the player's words are stored."""
        self.halted: asyncio.Future[Status] = loop.create_future()
        self._deltas: list[Delta] = []
        self._news = asyncio.Event()
        self._listeners: int | None = None
        self.task = loop.create_task(play(self))
        self.task.add_done_callback(self._finish)

    def __await__(self) -> Generator[Any, None, TurnResult]:
        return self._result().__await__()

    def __aiter__(self) -> AsyncGenerator[Delta]:
        return self.deltas()

    async def deltas(self, patience: float | None = None) -> AsyncGenerator[Delta]:
        """From the start, however late it is joined. A slow reader gets fewer, longer parts.

        With `patience`, an empty part comes every so many seconds, to keep a connection alive.
        """
        seen, ticking = 0, _Ticker(patience, self._news.set)
        with self._listening(), closing(ticking):
            while seen < len(self._deltas) or not self.task.done():
                if seen < len(self._deltas):
                    fresh, seen = self._deltas[seen:], len(self._deltas)
                    yield fresh[0] if len(fresh) == 1 else _joined(fresh)
                elif ticking.due():
                    yield Delta()
                else:
                    self._news.clear()
                    await self._news.wait()
        self.task.result()

    async def until_accepted(self) -> None:
        """Raises the turn's error if it is refused before the player's words are stored."""
        either: list[asyncio.Future[Any]] = [self.accepted, self.task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not self.accepted.done():
            self.task.result()

    @property
    def abandoned(self) -> bool:
        """Somebody was listening, and has gone."""
        return self._listeners == 0

    def stop(self, status: Status = "stopped") -> None:
        """The text so far is kept, as an incomplete reply."""
        if not self.halted.done():
            self.halted.set_result(status)

    def publish(self, delta: Delta) -> None:
        self._deltas.append(delta)
        self._news.set()

    async def _result(self) -> TurnResult:
        with self._listening():
            return await asyncio.shield(self.task)

    @contextmanager
    def _listening(self) -> Iterator[None]:
        self._listeners = (self._listeners or 0) + 1
        try:
            yield
        finally:
            self._listeners -= 1

    def _finish(self, task: asyncio.Task[TurnResult]) -> None:
        if not task.cancelled():
            task.exception()  # It is in the receipt, so asyncio need not report it unheard.
        self._news.set()


class _Ticker:
    """One timer for a whole stream: a time-out around each wait would cost more than the part."""

    def __init__(self, seconds: float | None, wake: Callable[[], None]) -> None:
        self._seconds, self._wake = seconds, wake
        self._rung = False
        self._timer = self._wind()

    def due(self) -> bool:
        rung, self._rung = self._rung, False
        return rung

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _wind(self) -> asyncio.TimerHandle | None:
        loop = asyncio.get_running_loop()
        return loop.call_later(self._seconds, self._ring) if self._seconds else None

    def _ring(self) -> None:
        self._rung, self._timer = True, self._wind()
        self._wake()


def _joined(deltas: list[Delta]) -> Delta:
    restart = max((at for at, delta in enumerate(deltas) if delta.restart), default=None)
    return Delta(
        text="".join(delta.text for delta in deltas[restart:]),
        reasoning="".join(delta.reasoning for delta in deltas),
        restart=restart is not None,
    )
