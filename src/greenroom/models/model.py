"""A provider with recovery: retries, deadlines and a fallback."""

import asyncio
import copy
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace

from greenroom.errors import ContextOverflow, GreenroomError, ProviderError, SetupError
from greenroom.models.attempt import Attempt
from greenroom.models.provider import ModelInfo, Provider
from greenroom.models.recovery import Recovery
from greenroom.models.request import Request
from greenroom.models.response import CallLog, Completion, Delta

__all__ = ["Model", "Recovery"]

_SECONDS_BEFORE_ASKING_AGAIN = 60


class Model:
    def __init__(
        self,
        provider: Provider,
        *,
        fallback: Provider | None = None,
        recovery: Recovery = Recovery(),  # noqa: B008 (it is frozen)
        sleep: Callable[[float], Awaitable[None]] = asyncio.sleep,
    ) -> None:
        self._provider = provider
        self._fallback = fallback
        self._recovery = recovery
        self._sleep = sleep
        self._partial_info: tuple[float, ModelInfo] | None = None

    @property
    def name(self) -> str:
        return self._provider.name

    def recovering(self, overrides: Recovery | None) -> Model:
        """The same model, with the recovery settings that are set in `overrides`."""
        if not (overrides and overrides.model_fields_set):
            return self
        changed = copy.copy(self)
        changed._recovery = self._recovery.model_copy(
            update=overrides.model_dump(exclude_unset=True)
        )
        return changed

    async def info(self) -> ModelInfo:
        """With a fallback, what holds for both models, or for the one that is up."""
        if self._fallback is None:
            return await self._provider.info()
        if self._partial_info and time.monotonic() < self._partial_info[0]:
            return self._partial_info[1]
        first, second = await asyncio.gather(_ask(self._provider), _ask(self._fallback))
        if isinstance(first, ModelInfo) and isinstance(second, ModelInfo):
            window = min(filter(None, (first.window, second.window)), default=None)
            can_prefill = first.can_prefill and second.can_prefill
            keeps = first.keeps_prompts and second.keeps_prompts
            return replace(first, window=window, can_prefill=can_prefill, keeps_prompts=keeps)
        for info in (first, second):
            if isinstance(info, ModelInfo):
                # Otherwise every turn would wait for the one that is down.
                self._partial_info = (time.monotonic() + _SECONDS_BEFORE_ASKING_AGAIN, info)
                return info
        raise _together([error for error in (first, second) if isinstance(error, GreenroomError)])

    async def stream(self, request: Request, log: CallLog) -> AsyncGenerator[Delta | Completion]:
        """Deltas, then one completion. Nothing is tried again once a delta has been given."""
        failures: list[GreenroomError] = []
        for provider in self._providers():
            pauses: list[float] = []
            while True:
                begun = False
                try:
                    attempt = Attempt(provider, request, self._recovery)
                    async with aclosing(attempt.stream(log)) as events:
                        async for event in events:
                            begun = True
                            yield event
                    return
                except (ProviderError, SetupError) as error:
                    if begun or isinstance(error, ContextOverflow):
                        raise
                    pause = None
                    if isinstance(error, ProviderError):
                        pause = self._recovery.pause(error, pauses)
                    if pause is None:
                        failures.append(error)
                        break
                pauses.append(pause)
                await self._sleep(pause)
        raise _together(failures)

    async def complete(self, request: Request, log: CallLog) -> Completion:
        [completion] = [e async for e in self.stream(request, log) if isinstance(e, Completion)]
        return completion

    async def count_tokens(self, text: str) -> int | None:
        """By the model's own tokenizer, or None where that is not at hand."""
        try:
            return await self._provider.count_tokens(text)
        except ProviderError:
            return None

    async def close(self) -> None:
        await asyncio.gather(*(provider.close() for provider in self._providers()))

    def _providers(self) -> list[Provider]:
        return [self._provider] if self._fallback is None else [self._provider, self._fallback]


async def _ask(provider: Provider) -> ModelInfo | GreenroomError:
    try:
        return await provider.info()
    except (ProviderError, SetupError) as error:
        return error


def _together(failures: list[GreenroomError]) -> GreenroomError:
    """The first model's error, since that is the one to fix."""
    if len(failures) == 1:
        return failures[0]
    error = copy.copy(failures[0])
    error.args = (f"{failures[0]} The fallback model failed too: {failures[1]}",)
    return error
