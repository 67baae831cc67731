"""A provider that says what a test tells it to, and nothing else."""

import asyncio
import inspect
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence

from pydantic import BaseModel

from greenroom.models.provider import Chunk, ModelInfo
from greenroom.models.request import Request
from greenroom.models.tasks import BaseTask

Step = str | BaseModel | Chunk | Exception | asyncio.Event
"""Text or a chunk to send, a value to send as JSON, an error to raise, or an event to wait for."""
type Answer = Step | Sequence[Step] | Callable[[Request], Answer | Awaitable[Answer]]


class ScriptedModel:
    """Answers by purpose: "act", "impersonate", or a helper task."""

    def __init__(
        self,
        window: int | None = 8192,
        local: bool = False,
        can_prefill: bool = False,
        name: str = "scripted",
        keeps_prompts: bool = False,
    ) -> None:
        self._info = ModelInfo(name, window, can_prefill, local, keeps_prompts)
        self._queued: defaultdict[str, deque[Answer]] = defaultdict(deque)
        self._standing: dict[str, Answer] = {}
        self._faults: list[str] = []
        self.requests: list[Request] = []

    @property
    def name(self) -> str:
        return self._info.name

    def expect(self, purpose: str | BaseTask, *answers: Answer) -> None:
        """Queues one answer for each coming call. `assert_done` fails if one is left."""
        self._queued[_purpose(purpose)].extend(answers)

    def always(self, purpose: str | BaseTask, answer: Answer) -> None:
        """Answers any number of calls, whenever nothing is queued for them."""
        self._standing[_purpose(purpose)] = answer

    def prompts(self, purpose: str | BaseTask | None = None) -> list[str]:
        """The whole text of each request for one purpose, or for all."""
        return [
            _flatten(request)
            for request in self.requests
            if purpose is None or request.purpose == _purpose(purpose)
        ]

    def assert_done(self) -> None:
        unused = [
            f"{len(answers)} answer(s) for {purpose!r} were never asked for."
            for purpose, answers in self._queued.items()
            if answers
        ]
        if self._faults or unused:
            raise AssertionError("\n".join(self._faults + unused))

    async def info(self) -> ModelInfo:
        return self._info

    async def stream(self, request: Request) -> AsyncGenerator[Chunk]:
        self.requests.append(request)
        try:
            steps = await self._steps(request)
        except AssertionError as error:
            # A job boundary may swallow it, and the test must fail all the same.
            self._faults.append(str(error))
            raise
        for step in steps:
            if isinstance(step, Exception):
                raise step
            if isinstance(step, asyncio.Event):
                await step.wait()
            elif isinstance(step, BaseModel):
                yield Chunk(step.model_dump_json(by_alias=True))
            else:
                yield Chunk(step) if isinstance(step, str) else step
        if not any(isinstance(step, Chunk) and step.finish for step in steps):
            yield Chunk(finish="stop")

    async def count_tokens(self, text: str) -> int | None:
        return None

    async def close(self) -> None:
        """The script outlives it, so that one model can serve an engine that is restarted."""

    async def _steps(self, request: Request) -> Sequence[Step]:
        if queue := self._queued[request.purpose]:
            answer = queue.popleft()
        elif request.purpose in self._standing:
            answer = self._standing[request.purpose]
        else:
            raise AssertionError(
                f"Nobody scripted this {request.purpose!r} call. Use expect() or always(). Its "
                f"prompt ends: {_flatten(request)[-200:]!r}"
            )
        while callable(answer):
            result = answer(request)
            answer = await result if inspect.isawaitable(result) else result
        return [answer] if isinstance(answer, Step) else answer


def _purpose(purpose: str | BaseTask) -> str:
    return purpose if isinstance(purpose, str) else purpose.name


def _flatten(request: Request) -> str:
    parts = [request.system, *(m.whole for m in request.messages), request.prefill]
    return "\n\n".join(filter(None, parts))
