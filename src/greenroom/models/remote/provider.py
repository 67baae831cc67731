"""One model on one HTTP server."""

import asyncio
import math
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import replace
from typing import Protocol

from greenroom.errors import ContextOverflow, ProviderError, SetupError, StreamBroken
from greenroom.models.endpoint import Endpoint
from greenroom.models.provider import Chunk, ModelInfo
from greenroom.models.remote.address import Address
from greenroom.models.remote.anthropic_wire import AnthropicWire
from greenroom.models.remote.connection import Connection
from greenroom.models.remote.discovery import Discovered, Survey, discover
from greenroom.models.remote.events import Events
from greenroom.models.remote.faults import ReportedInStream, RequestRefused, explain
from greenroom.models.remote.lessons import Lessons
from greenroom.models.remote.ollama_wire import OllamaWire
from greenroom.models.remote.openai_wire import OpenAIWire
from greenroom.models.remote.pacing import Pace
from greenroom.models.remote.plan import Json, Plan, make_plan
from greenroom.models.remote.prefill import EchoFilter
from greenroom.models.remote.profiles import GENERIC, load_profile, profile_for_host
from greenroom.models.request import Request


class Wire(Protocol):
    """One call in one API's format. Reading raises a built-in error for a wrong shape."""

    route: str
    json_lines: bool

    def body(self, plan: Plan) -> Json: ...

    def read(self, event: Json) -> Chunk | None: ...

    def read_document(self, document: Json) -> Chunk: ...


_WIRES: dict[str, Callable[[], Wire]] = {
    "openai": OpenAIWire,
    "anthropic": AnthropicWire,
    "ollama": OllamaWire,
}
_WRONG_SHAPE = (ValueError, TypeError, LookupError, AttributeError, RecursionError)


class RemoteProvider:
    def __init__(self, endpoint: Endpoint) -> None:
        url = endpoint.url or load_profile(endpoint.provider or GENERIC, "", endpoint.profile).url
        if url is None:
            raise SetupError(
                "The model has no address. Set GREENROOM_MODEL_URL, or name its provider in "
                "settings.toml."
            )
        key = endpoint.key.get_secret_value().strip() if endpoint.key else ""
        self._endpoint = endpoint
        self._address = Address(url, key)
        self._provider = endpoint.provider or profile_for_host(self._address.host)
        profile = load_profile(self._provider or GENERIC, "", endpoint.profile)
        if profile.needs_key and not key and self._address.host in profile.hosts:
            raise SetupError(f"{self._address.host} needs a key. Set GREENROOM_MODEL_KEY.")
        self._connection = Connection(self._address, profile.api)
        self._lessons = Lessons()
        self._streams = 0
        self._found: Discovered | None = None
        self._discovering = asyncio.Lock()
        self._ask_again_at = 0.0
        self._seconds_between_surveys = 2.0

    @property
    def name(self) -> str:
        return self._found.name if self._found else self._endpoint.name or self._address.origin

    async def info(self) -> ModelInfo:
        found = await self._discover()
        profile = found.profile
        return ModelInfo(
            found.name, found.window, profile.prefill, profile.local, profile.keeps_prompts
        )

    async def stream(self, request: Request) -> AsyncGenerator[Chunk]:
        found = await self._discover()
        profile = self._lessons.amend(found.profile)
        if request.prefill and not profile.prefill:
            raise ProviderError(f"{self.name} cannot continue a reply. Regenerate it instead.")
        reasoning = self._endpoint.reasoning if request.reasoning is None else request.reasoning
        wire = _WIRES[profile.api]()
        body = self._lessons.trim(
            wire.body(make_plan(request, found, profile, reasoning=reasoning))
        )
        echo = EchoFilter(request.prefill) if request.prefill else None
        try:
            async with aclosing(self._chunks(wire, body)) as chunks:
                async for chunk in chunks:
                    if not reasoning:
                        self._lessons.note_unasked_reasoning(chunk)
                    yield echo.take(chunk) if echo else chunk
        except RequestRefused as error:
            if self._lessons.note_refusal(error.reason, body, profile):
                error.retryable, error.retry_after = True, 0
            raise
        except ContextOverflow as error:
            # The server may have been restarted with a smaller window.
            if error.window and not self._endpoint.context_tokens:
                self._found = replace(found, window=error.window)
            raise

    async def count_tokens(self, text: str) -> int | None:
        found = await self._discover()
        if found.profile.tokenizer is None:
            return None
        survey = Survey(self._connection, self._address)
        match await survey.values(found.profile.tokenizer, found.name, text):
            case [list(tokens)]:
                return len(tokens)
            case [int(count)]:
                return count
        return None

    async def close(self) -> None:
        await self._connection.close()

    async def _discover(self) -> Discovered:
        async with self._discovering:
            if self._found is None or time.monotonic() >= self._ask_again_at:
                await self._connection.open()
                survey = Survey(self._connection, self._address)
                self._found = await discover(survey, self._endpoint, self._provider)
                # llama.cpp offers to keep a connection, and hangs up after a stream all the same.
                self._connection.keep_alive = not self._found.profile.local
                self._seconds_between_surveys *= 2
                later = time.monotonic() + self._seconds_between_surveys
                self._ask_again_at = math.inf if self._found.settled else later
            return self._found

    async def _chunks(self, wire: Wire, body: Json) -> AsyncGenerator[Chunk]:
        events, pace = Events(json_lines=wire.json_lines), Pace()
        server = f"The model server at {self._address.origin}"
        batches = self._connection.lines(wire.route, body, lambda: pace.rest(self._streams))
        self._streams += 1
        try:
            async with aclosing(batches):
                async for lines in batches:
                    for chunk in pace.join(map(wire.read, events.read(lines))):
                        yield chunk
            for chunk in pace.join(map(wire.read, events.last())):
                yield chunk
            if (document := events.document()) is not None:
                yield wire.read_document(document)
                return
            if pace.finished:
                return
            fault: ProviderError = StreamBroken(
                f"{server} stopped before the end of its answer. Try again; if it goes on "
                "happening, see that server's log.",
                retryable=True,
            )
        except ReportedInStream as report:
            fault = explain(self._address, 200, report.body)
        except _WRONG_SHAPE:
            fault = StreamBroken(
                f"{server} sent something that is not a model's answer. Try again, and check "
                "that GREENROOM_MODEL_URL is the API's base URL, which usually ends in /v1."
            )
        finally:
            self._streams -= 1
        # Raised out here so that nothing the server sent is chained to it.
        raise fault
