"""One request to one provider: its deadlines, and its line in the ledger."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from contextvars import ContextVar

from greenroom.errors import GreenroomError, ModelTimeout, ProviderError, StreamBroken
from greenroom.models.answer import Answer
from greenroom.models.provider import Chunk, Provider
from greenroom.models.recovery import Deadlines, Recovery
from greenroom.models.request import Request
from greenroom.models.response import Call, CallLog, Completion, Delta, Usage

_SECONDS_FOR_USAGE = 3
"""The count follows the finish reason. A whole answer does not wait long for it."""

UNDER_WAY: ContextVar[list[Attempt]] = ContextVar("under_way")
"""Where it is set, an attempt is listed there until it has been logged."""


class Attempt:
    def __init__(self, provider: Provider, request: Request, recovery: Recovery) -> None:
        self._provider = provider
        self._request = request
        self._recovery = recovery
        self._answer = Answer(request)
        self._started, self._began = time.time(), time.perf_counter()
        self._first_token: float | None = None
        self._billable = False

    async def stream(self, log: CallLog) -> AsyncGenerator[Delta | Completion]:
        """Calls `log` once however it ends, and before it gives the completion."""
        answer, under_way = self._answer, UNDER_WAY.get([])
        under_way.append(self)
        code: str | None = "cancelled"
        try:
            deadlines = self._recovery.deadlines(local=(await self._provider.info()).local)
            self._billable = True
            end = time.perf_counter() + deadlines.total
            async with aclosing(self._provider.stream(self._request)) as chunks:
                while chunk := await self._next(chunks, deadlines, end):
                    if delta := answer.add(chunk):
                        self._first_token = self._first_token or self._elapsed()
                        yield delta
            if (finish := answer.finish) is None:
                raise StreamBroken(
                    f"{self._provider.name} stopped before the end of its answer. Try again; if "
                    "it goes on happening, see the model server's log.",
                    retryable=True,
                )
            code = None
        except Exception as error:
            code = error.code if isinstance(error, GreenroomError) else GreenroomError.code
            if self._first_token is None and not isinstance(error, StreamBroken | ModelTimeout):
                self._billable = False
            if delta := answer.flush():
                yield delta
            raise
        finally:
            under_way.remove(self)
            log(self.call(code))
        if delta := answer.flush():
            yield delta
        yield answer.completion(self._provider.name, finish)

    def call(self, error: str | None) -> Call:
        """Its line in the ledger, were it to end now."""
        usage = self._answer.usage() if self._billable else Usage()
        name, purpose = self._provider.name, self._request.purpose
        return Call(purpose, name, usage, self._started, self._elapsed(), self._first_token, error)

    async def _next(
        self, chunks: AsyncGenerator[Chunk], deadlines: Deadlines, end: float
    ) -> Chunk | None:
        if self._answer.ended_here:
            return None
        finished, left = self._answer.finish is not None, end - time.perf_counter()
        if self._first_token is None:
            wait = deadlines.first_token - (deadlines.total - left)
        else:
            wait = deadlines.silence
        try:
            if left <= 0:
                raise TimeoutError
            async with asyncio.timeout(min(wait, _SECONDS_FOR_USAGE if finished else left)):
                return await anext(chunks, None)
        except TimeoutError:
            if not finished:
                raise self._late(deadlines, overall=left <= wait) from None
        except ProviderError:
            if not finished:
                raise
        return None

    def _late(self, deadlines: Deadlines, *, overall: bool) -> ModelTimeout:
        if overall:
            fault, setting = f"did not finish in {deadlines.total:g}", "total_seconds"
        elif self._first_token is None:
            fault, setting = f"did not begin in {deadlines.first_token:g}", "first_token_seconds"
        else:
            fault, setting = f"fell silent for {deadlines.silence:g}", "silence_seconds"
        return ModelTimeout(
            f"{self._provider.name} {fault} seconds. Try again; if the model is only slow, raise "
            f"{setting} under [recovery] in settings.toml."
        )

    def _elapsed(self) -> float:
        return time.perf_counter() - self._began
