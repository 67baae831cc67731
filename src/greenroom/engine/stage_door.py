"""Lets one turn at a time into each chat."""

import asyncio

from prometheus_client import Counter, Gauge

from greenroom.engine import limits
from greenroom.engine.catch_up import CatchUp
from greenroom.engine.opening import Order, check_same_request
from greenroom.engine.running import TurnResult, TurnRun
from greenroom.engine.services import Services
from greenroom.engine.turn import BUSY, play_turn
from greenroom.errors import ChatBusy, GreenroomError, InvalidInput, ShuttingDown

MAX_KEY_CHARACTERS = 255

_TURNS = Counter("greenroom_turns", "Turns that have ended.", ["kind", "outcome"])
_PLAYING = Gauge("greenroom_turns_in_progress", "Turns that this server is playing.")


class StageDoor:
    def __init__(self, services: Services, catch_up: CatchUp) -> None:
        self._services, self._catch_up = services, catch_up
        self._runs: dict[str, TurnRun] = {}
        self._draining = False

    @property
    def busy(self) -> bool:
        return bool(self._runs)

    def running(self, chat_id: str) -> TurnRun | None:
        run = self._runs.get(chat_id)
        return run if run and not run.task.done() else None

    def start(self, owner: str, chat_id: str, order: Order) -> TurnRun:
        if order.key is not None and not 0 < len(order.key) <= MAX_KEY_CHARACTERS:
            raise InvalidInput(f"An Idempotency-Key has 1 to {MAX_KEY_CHARACTERS} characters.")
        before = self.running(chat_id)
        if before and order.key is not None and order.key == before.order.key:
            check_same_request(before.order.digest, order)
            return before
        if self._draining:
            raise ShuttingDown("This server is shutting down. Send the same request again.")
        if before and not (before.abandoned or before.halted.done()):
            raise ChatBusy(BUSY)

        async def play(run: TurnRun) -> TurnResult:
            services, outcome = self._services, "internal"
            _PLAYING.inc()
            try:
                await limits.admit(services.store, services.settings, owner, chat_id, order.key)
                if before:
                    # Its player lost the connection, and has come back with something new.
                    before.stop("cut")
                    await asyncio.wait([before.task])
                result = await play_turn(services, self._catch_up, owner, chat_id, run)
                outcome = "ok"
                return result
            except GreenroomError as error:
                outcome = error.code
                raise
            finally:
                _PLAYING.dec()
                _TURNS.labels(order.kind, outcome).inc()
                if self._runs.get(chat_id) is run:
                    del self._runs[chat_id]

        run = self._runs[chat_id] = TurnRun(order, play)
        return run

    async def finish(self, chat_id: str, *, stop: bool) -> None:
        if run := self.running(chat_id):
            if stop:
                run.stop()
            await asyncio.wait([run.task])

    async def close(self) -> None:
        for run in self._runs.values():
            run.stop("cut")
        await asyncio.gather(*(self.finish(chat_id, stop=False) for chat_id in list(self._runs)))

    async def drain(self, seconds: float) -> None:
        """Lets no new turn in. A reply that outlasts `seconds` is kept as far as it got."""
        self._draining = True
        if tasks := [run.task for run in self._runs.values()]:
            await asyncio.wait(tasks, timeout=seconds)
        await self.close()
