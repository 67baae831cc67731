"""Lets one turn at a time into each chat."""

import asyncio

from greenroom.engine.catch_up import CatchUp
from greenroom.engine.opening import Order, check_same_request
from greenroom.engine.running import TurnResult, TurnRun
from greenroom.engine.services import Services
from greenroom.engine.turn import BUSY, play_turn
from greenroom.errors import ChatBusy, InvalidInput

MAX_KEY_CHARACTERS = 255


class StageDoor:
    def __init__(self, services: Services, catch_up: CatchUp) -> None:
        self._services, self._catch_up = services, catch_up
        self._runs: dict[str, TurnRun] = {}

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
        if before and not (before.abandoned or before.halted.done()):
            raise ChatBusy(BUSY)

        async def play(run: TurnRun) -> TurnResult:
            try:
                if before:
                    # Its player lost the connection, and has come back with something new.
                    before.stop("cut")
                    await asyncio.wait([before.task])
                return await play_turn(self._services, self._catch_up, owner, chat_id, run)
            finally:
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
