"""A real Greenroom server in its own process, and a mock model that notes when requests arrive."""

import asyncio
import json
import os
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import aiohttp
import psutil
from aiohttp import web
from aiohttp.typedefs import Handler

from benchmarks import chinese
from tests.postgres import free_port

SHARED = Path(__file__).resolve().parents[2] / "shared"
TOKEN = "benchmark"
ACTOR, HELPER = "actor", "helper"
WORKLOADS = (("en", 1), ("zh", 2), ("en", 3), ("zh", 4))
"""Languages and seeds."""


def workload(folder: Path, language: str = "en", **options: int) -> Path:
    """The seeded card, lorebook, chat and next turns that the peer is measured on too."""
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    subprocess.run(
        [sys.executable, SHARED / "tools/sillytavern/workload.py", folder, *flags], check=True
    )
    if language == "zh":
        chinese.rewrite(folder, options.get("seed", 1))
    return folder


def turns_of(folder: Path) -> list[dict[str, str]]:
    return [json.loads(line) for line in (folder / "turns.jsonl").read_text("utf-8").splitlines()]


def prose(folder: Path, language: str, seed: int) -> list[str]:
    """Messages of about 100 words."""
    turns = turns_of(workload(folder, language, seed=seed))
    return [text for turn in turns for text in turn.values()]


@dataclass
class Mock:
    """OpenAI-compatible. `answer` is given each request's body."""

    answer: Callable[[dict[str, Any]], str] = lambda body: "The barge drifts on."
    url: str = ""
    requests: list[tuple[float, dict[str, Any]]] = field(default_factory=list)
    """When each had arrived whole, by `time.perf_counter`, and its body."""

    def of(self, model: str) -> list[tuple[float, dict[str, Any]]]:
        return [request for request in self.requests if request[1]["model"] == model]

    async def complete(self, request: web.Request) -> web.Response:
        raw = await request.read()
        arrived, body = time.perf_counter(), json.loads(raw)
        self.requests.append((arrived, body))
        choices = [
            {"delta": {"content": self.answer(body)}},
            {"delta": {}, "finish_reason": "stop"},
        ]
        events = [json.dumps({"choices": [{"index": 0, **choice}]}) for choice in choices]
        text = "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"])
        return web.Response(text=text, content_type="text/event-stream")


@asynccontextmanager
async def model_server(complete: Handler) -> AsyncIterator[str]:
    """Gives its base URL."""
    app, port = web.Application(client_max_size=2**26), free_port()
    app.router.add_post("/v1/chat/completions", complete)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    try:
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        await runner.cleanup()


@asynccontextmanager
async def mock_model(**options: Any) -> AsyncIterator[Mock]:
    mock = Mock(**options)
    async with model_server(mock.complete) as mock.url:
        yield mock


@dataclass
class Served:
    url: str
    http: aiohttp.ClientSession
    process: psutil.Process

    @classmethod
    @asynccontextmanager
    async def at(cls, url: str, token: str, pid: int) -> AsyncIterator[Served]:
        async with aiohttp.ClientSession(
            url,
            headers={"Authorization": f"Bearer {token}"},
            timeout=aiohttp.ClientTimeout(),
            connector=aiohttp.TCPConnector(limit=0),
        ) as http:
            yield cls(url, http, psutil.Process(pid))

    def cpu_ms(self) -> float:
        times = self.process.cpu_times()
        return (times.user + times.system) * 1000

    async def call(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        async with self.http.request(method, f"/api{path}", json=body, **options) as response:
            if not response.ok:
                raise RuntimeError(f"{method} {path}: {response.status} {await response.text()}")
            return (
                await response.json()
                if response.content_type == "application/json"
                else await response.read()
            )

    async def upload(self, data: bytes | Path, **query: str) -> dict[str, Any]:
        form = aiohttp.FormData()
        form.add_field(
            "file", data.read_bytes() if isinstance(data, Path) else data, filename="file"
        )
        return await self.call("POST", "/import", data=form, params=query)

    async def import_workload(self, folder: Path, **settings: Any) -> str:
        """Returns the chat's id."""
        card = await self.upload(folder / "card.json")
        book = await self.upload(folder / "lorebook.json")
        chat = await self.upload(folder / "chat.jsonl", character=card["id"])
        await self.call("PATCH", f"/chats/{chat['id']}", {"worldbooks": [book["id"]], **settings})
        return chat["id"]


@asynccontextmanager
async def greenroom(home: Path, model_url: str, **environment: Any) -> AsyncIterator[Served]:
    """Keywords are settings: `embedder="none"` sets GREENROOM_EMBEDDER."""
    settings = {
        "home": home,
        "token": TOKEN,
        "model_url": model_url,
        "model": ACTOR,
        "helper_model": HELPER,
        "context_tokens": 16_384,
        "reply_tokens": 300,
    } | environment
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("GREENROOM_")}
    variables = {f"GREENROOM_{name.upper()}": str(value) for name, value in settings.items()}
    port = free_port()
    command = [sys.executable, "-m", "greenroom", "serve", "--port", str(port), "--no-browser"]
    process = await asyncio.create_subprocess_exec(
        *command, env=inherited | variables, stdout=subprocess.PIPE
    )
    try:
        if not await process.stdout.readline():  # Its first line says that it is listening.
            raise RuntimeError("The server did not start.")
        async with Served.at(f"http://127.0.0.1:{port}", TOKEN, process.pid) as server:
            yield server
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()


async def send_to_request(server: Served, mock: Mock, chat: str, text: str) -> float:
    """Plays a turn, and gives the milliseconds until the Actor's request had arrived."""
    seen, sent = len(mock.requests), time.perf_counter()
    await server.call("POST", f"/chats/{chat}/turns", {"text": text})
    return next((at - sent) * 1000 for at, body in mock.requests[seen:] if body["model"] == ACTOR)
