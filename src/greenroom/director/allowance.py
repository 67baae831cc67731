"""One run's caps on calls, tokens and time, held over every call that it makes."""

import asyncio
from collections.abc import Callable
from typing import Any

from greenroom.director.settings import DirectorSettings
from greenroom.errors import CapReached, ModelTimeout
from greenroom.models.request import Request
from greenroom.models.response import Call, Completion
from greenroom.models.tasks import BaseTask, Helper
from greenroom.models.tokens import estimate_tokens

Answers = dict[str, Any]
"""By request: what a run had learned before a player's turn pre-empted it."""

_REMOTE_SECONDS, _LOCAL_SECONDS = 90, 600


class Allowance(Helper):
    def __init__(self, helper: Helper, settings: DirectorSettings, answers: Answers) -> None:
        super().__init__(helper.model, self._note)
        self._ledger, self._settings, self._answers = helper.log, settings, answers
        self._in_flight = 0
        self.calls: list[Call] = []
        self.faults: list[str] = []
        """Those that a repair put right."""

    @property
    def calls_left(self) -> int:
        return self._settings.max_calls - len(self.calls) - self._in_flight

    @property
    def tokens_left(self) -> int:
        spent = sum(call.usage.input_tokens + call.usage.output_tokens for call in self.calls)
        return self._settings.max_tokens - spent

    async def judge[R](
        self, task: BaseTask, request: Request, read: Callable[[Completion], R]
    ) -> R:
        """For a request that its task does not render, and an answer that is not JSON."""
        return await self._ask(task, request, read)

    async def _ask[R](self, task: BaseTask, request: Request, read: Callable[[Completion], R]) -> R:
        key = repr(request)
        if key in self._answers:
            return read(self._answers[key])
        self._admit(request)
        refusals = []

        def read_and_keep(completion: Completion) -> R:
            try:
                value = read(completion)
            except ValueError as error:
                refusals.append(f"An answer for {task.name} was refused and asked again: {error}.")
                raise
            self._answers[key] = completion
            return value

        self._in_flight += 1
        try:
            local = (await self.model.info()).local
            seconds = self._settings.call_seconds or (_LOCAL_SECONDS if local else _REMOTE_SECONDS)
            async with asyncio.timeout(seconds):
                value = await super()._ask(task, request, read_and_keep)
        except TimeoutError:
            raise ModelTimeout(
                f"{task.name} gave no answer in {seconds:g} seconds. Raise the director's "
                "call_seconds, or set GREENROOM_HELPER_MODEL to a faster model."
            ) from None
        finally:
            self._in_flight -= 1
        self.faults += refusals
        return value

    def _admit(self, request: Request) -> None:
        settings = self._settings
        size = estimate_tokens(request.system + "".join(m.text for m in request.messages))
        if self.calls_left < 1:
            cap = f"{settings.max_calls} calls. Raise its max_calls"
        elif size > self.tokens_left:
            cap = f"{settings.max_tokens:,} tokens. Raise its max_tokens"
        else:
            return
        raise CapReached(f"The director's run stopped at its cap of {cap}.")

    def _note(self, call: Call) -> None:
        self.calls.append(call)
        self._ledger(call)
