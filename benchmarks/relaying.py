"""Streams through `/v1`: a model that keeps a steady pace, a front end, and the LiteLLM proxy."""

import asyncio
import json
import os
import random
import subprocess
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import count, cycle
from pathlib import Path

import aiohttp
from aiohttp import web

from benchmarks.helpers import helper_answer
from benchmarks.serving import ACTOR, Served, model_server
from tests.postgres import free_port

SCENARIO = "agentic-worldbook"
CHUNKS = 200
SENT_MESSAGES = 41
_CHARACTERS_A_CHUNK = {"en": 4, "zh": 1}


class FrontEnd:
    """Sends the end of its history, as one with a full window does."""

    def __init__(self, server: Served, texts: list[str], model: str, stored: int = 0) -> None:
        self._server, self._model = server, model
        self._texts, self._numbers, self._tag = cycle(texts), count(), random.getrandbits(32)
        self.lines = [self._line(("user", "assistant")[at % 2]) for at in range(stored)]

    def _line(self, role: str) -> dict[str, str]:
        return {"role": role, "content": f"{next(self._texts)} {self._tag}-{next(self._numbers)}"}

    async def say(self, window: int = SENT_MESSAGES) -> list[tuple[float, str]]:
        """The parts of the reply, each with the time at which it came."""
        self.lines.append(self._line("user"))
        messages = [{"role": "system", "content": "You are Ilse."}, *self.lines[-window:]]
        body = {"model": self._model, "messages": messages, "stream": True, "max_tokens": 300}
        async with self._server.http.post("/v1/chat/completions", json=body) as response:
            response.raise_for_status()
            reads = [(time.perf_counter(), data) async for data in response.content.iter_any()]
        parts, rest = [], b""
        for at, data in reads:
            *events, rest = (rest + data).split(b"\n\n")
            parts += [(at, text) for text in map(_text_in, events) if text]
        reply = "".join(text for _, text in parts)
        self.lines.append({"role": "assistant", "content": reply.strip()})
        return parts


def _text_in(event: bytes) -> str:
    choices = [] if event == b"data: [DONE]" else json.loads(event[6:])["choices"]
    return "".join(choice["delta"].get("content") or "" for choice in choices)


def is_whole(parts: list[tuple[float, str]]) -> bool:
    """Whether a reply of `paced_model` came through to its end."""
    length = sum(len(text) for _, text in parts)
    return length in (CHUNKS * width for width in _CHARACTERS_A_CHUNK.values())


@asynccontextmanager
async def paced_model(prose: dict[str, list[str]], seconds: float) -> AsyncIterator[str]:
    """The Actor's first chunk comes at once, and then one every `seconds`. Helpers answer at once.

    `prose` holds what it may say in each language. It answers in the player's.
    """
    dice = random.Random(0)

    def reply_to(body: dict) -> list[str]:
        newest = body["messages"][-1]["content"]
        language = "zh" if "。" in newest else "en"
        width = _CHARACTERS_A_CHUNK[language]
        text = "".join(f"{said} " for said in dice.sample(prose[language], 3))
        text = text[: CHUNKS * width - 1] + "…"
        return [text[at : at + width] for at in range(0, len(text), width)]

    async def complete(request: web.Request) -> web.StreamResponse:
        body, began = await request.json(), time.perf_counter()
        chunks = reply_to(body) if body["model"] == ACTOR else [helper_answer(body)]
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        with suppress(ConnectionError):
            await response.prepare(request)
            for number, chunk in enumerate(chunks):
                await asyncio.sleep(began + number * seconds - time.perf_counter())
                await response.write(_event({"content": chunk}, None))
            await response.write_eof(_event({}, "stop") + b"data: [DONE]\n\n")
        return response

    async with model_server(complete) as url:
        yield url


def _event(delta: dict[str, str], finish: str | None) -> bytes:
    head = {"id": "1", "object": "chat.completion.chunk", "created": 0, "model": ACTOR}
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return f"data: {json.dumps(head | {'choices': [choice]})}\n\n".encode()


@asynccontextmanager
async def litellm(folder: Path, model_url: str) -> AsyncIterator[Served]:
    """One process that only relays. LITELLM names its command."""
    route = {"model": f"openai/{ACTOR}", "api_base": model_url, "api_key": "none"}
    config, port = folder / "litellm.yaml", free_port()
    config.write_text(json.dumps({"model_list": [{"model_name": ACTOR, "litellm_params": route}]}))
    key = "sk-" + os.urandom(24).hex()
    process = await asyncio.create_subprocess_exec(
        *(os.environ["LITELLM"], "--config", config, "--host", "127.0.0.1", "--port", str(port)),
        env=os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MASTER_KEY": key},
        stdout=subprocess.DEVNULL,
    )
    try:
        async with Served.at(f"http://127.0.0.1:{port}", key, process.pid) as server:
            while process.returncode is None:
                with suppress(aiohttp.ClientError):
                    async with server.http.get("/health/liveliness"):
                        break
                await asyncio.sleep(0.5)
            yield server
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()
