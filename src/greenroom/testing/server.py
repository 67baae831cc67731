"""A real OpenAI-compatible server on loopback that says what a test tells it to."""

import asyncio
import json
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from aiohttp import web

type Json = dict[str, Any]


@dataclass(frozen=True)
class Streamed:
    """A streamed answer."""

    steps: Sequence[str | Json | bytes | asyncio.Event]
    """Text to send, a whole event, bytes to write as they are, or an event to wait for."""
    finish: str | None = "stop"
    """None ends the response with no finish reason."""
    usage: Json | None = None
    dies: bool = False
    """The connection is dropped after the last step."""
    content_type: str = "text/event-stream"


@dataclass(frozen=True)
class Plain:
    """A whole response, such as an error. A body that is not text is sent as JSON."""

    body: Any
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Received:
    method: str
    path: str
    query: Mapping[str, str]
    headers: Mapping[str, str]
    body: Any


type Reply = str | Streamed | Plain | Callable[[Json], Reply]


class ScriptedServer:
    """Use it with `async with`. A chat request that nobody scripted fails the block."""

    def __init__(
        self,
        *,
        name: str = "scripted",
        window: int | None = 8192,
        key: str | None = None,
        chat_path: str = "/v1/chat/completions",
    ) -> None:
        self.name = name
        self.url = ""
        """The base URL, ending in /v1."""
        self.requests: list[Json] = []
        """The body of each chat request."""
        self.received: list[Received] = []
        """Every request, to any route."""
        self.routes: dict[str, Reply] = {
            "/v1/models": Plain({"data": [{"id": name, "context_length": window}]})
        }
        """Answers by path, for all but chat requests. "*" stands for any other path."""
        self.hung_up = asyncio.Event()
        """Set when a client leaves before its answer ends."""
        self._key = key
        self._chat_path = chat_path
        self._queued: deque[Reply] = deque()
        self._standing: Reply | None = None
        self._unscripted = 0

    def expect(self, *replies: Reply) -> None:
        """Queues one reply for each coming chat request."""
        self._queued.extend(replies)

    def always(self, reply: Reply) -> None:
        """Answers any number of chat requests, whenever nothing is queued."""
        self._standing = reply

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=64 * 2**20)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        return self

    async def __aexit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        await self._runner.cleanup()
        if self._unscripted and error_type is None:
            raise AssertionError(f"Nobody scripted {self._unscripted} chat request(s).")

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        body = await request.json() if request.can_read_body else {}
        self.received.append(
            Received(request.method, request.path, request.query, request.headers, body)
        )
        reply = self._reply(request, body)
        while callable(reply):
            reply = reply(body)
        if isinstance(reply, Plain):
            if isinstance(reply.body, str):
                return web.Response(text=reply.body, status=reply.status, headers=reply.headers)
            return web.json_response(reply.body, status=reply.status, headers=reply.headers)
        try:
            return await _stream(request, Streamed([reply]) if isinstance(reply, str) else reply)
        except asyncio.CancelledError, ConnectionError:
            self.hung_up.set()
            raise

    def _reply(self, request: web.Request, body: Json) -> Reply:
        is_chat = request.method == "POST" and request.path == self._chat_path
        if is_chat:
            self.requests.append(body)
        if self._key and request.headers.get("Authorization") != f"Bearer {self._key}":
            return Plain({"error": {"message": "Incorrect API key."}}, 401)
        if not is_chat:
            missing = Plain({"error": {"message": "No such route."}}, 404)
            return self.routes.get(request.path, self.routes.get("*", missing))
        if self._queued:
            return self._queued.popleft()
        if self._standing is not None:
            return self._standing
        self._unscripted += 1
        return Plain({"error": {"message": "Nobody scripted this request."}}, 400)


async def _stream(request: web.Request, reply: Streamed) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": reply.content_type})
    await response.prepare(request)
    for step in reply.steps:
        if isinstance(step, asyncio.Event):
            await step.wait()
        elif isinstance(step, str):
            await response.write(_event({"choices": [{"index": 0, "delta": {"content": step}}]}))
        else:
            await response.write(step if isinstance(step, bytes) else _event(step))
    if reply.dies and request.transport:
        request.transport.close()
    elif reply.finish:
        ending = _event({"choices": [{"index": 0, "delta": {}, "finish_reason": reply.finish}]})
        if reply.usage:
            ending += _event({"choices": [], "usage": reply.usage})
        await response.write_eof(ending + b"data: [DONE]\n\n")
    return response


def _event(data: Json) -> bytes:
    return f"data: {json.dumps(data)}\n\n".encode()
