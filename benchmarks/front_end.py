"""Greenroom behind another front end: is it right, and what does it cost?

python -m benchmarks.front_end [sillytavern] [matching] [streaming]

`sillytavern` needs ST_HOME. `streaming` also measures LiteLLM, where LITELLM names its command.
"""

import asyncio
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from itertools import count, cycle
from pathlib import Path

import aiohttp
import psutil
from aiohttp import web

from benchmarks.serving import (
    ACTOR,
    SHARED,
    TOKEN,
    Served,
    free_port,
    greenroom,
    mock_model,
    turns_of,
    workload,
)

SCENARIO = "agentic-worldbook"
TURNS = 60
FACT = "Quillon breeds albino ferrets"
AFTER_TURN = {
    1: ["swipe"],
    9: ["swipe", "swipe", "swipe_back"],
    17: ["edit"],
    24: ["continue"],
    31: ["summary"],
    38: ["impersonate"],
    45: ["delete"],
    52: ["swipe"],
}
CHUNKS, CHUNK_SECONDS, WARM_UP, REPLIES = 200, 0.004, 3, 25
SENT_MESSAGES = 41


def moves_of(turns: list[dict[str, str]]) -> list[tuple[str, str]]:
    said = [turn["user"] for turn in turns[:TURNS]]
    said[1] = f'"My sister {FACT} in the lighthouse," I tell her.'
    said[-1] = '"Do you remember what my sister Quillon breeds?"'
    moves = []
    for number, text in enumerate(said, 1):
        moves.append(("say", text))
        moves += [(move, "*Ilse only shrugs.*") for move in AFTER_TURN.get(number, ())]
    return moves


async def sillytavern(folder: Path) -> dict:
    """Neither SillyTavern's window nor the model's holds the chat."""
    files = workload(folder / "files", turns=TURNS + 20)
    turns = turns_of(files)
    replies, moves = (turn["reply"] for turn in turns), moves_of(turns)
    async with (
        mock_model(answer=lambda body: next(replies) if body["model"] == ACTOR else "{}") as mock,
        greenroom(folder / "home", mock.url, context_tokens=8192) as server,
    ):
        plan = {
            "harness": str(SHARED / "tools/sillytavern/harness.mjs"),
            "workload": str(files),
            "context": 4096,
            "url": f"{server.url}/v1",
            "token": TOKEN,
            "model": SCENARIO,
            "moves": moves,
        }
        (folder / "plan.json").write_text(json.dumps(plan), "utf-8")
        driver = ["node", Path(__file__).with_suffix(".mjs"), folder / "plan.json"]
        environment = {"ST_WORK": str(folder / "work"), **os.environ}
        done = await asyncio.to_thread(
            subprocess.run, driver, env=environment, stdout=subprocess.PIPE, check=True
        )
        theirs = json.loads(done.stdout)
        chats = (await server.call("GET", "/chats"))["chats"]
        ours = (await server.call("GET", f"/chats/{chats[0]['id']}/messages?limit=1000"))[
            "messages"
        ]
    last_prompt = json.dumps(mock.of(ACTOR)[-1][1]["messages"])
    return {
        "moves": Counter(move for move, _ in moves),
        "chats": len(chats),
        "messages": len(theirs["texts"]),
        "messages_in_its_last_request": sum(m["role"] != "system" for m in theirs["lastSent"]),
        "kept_path_equals_sillytaverns": [m["text"] for m in ours] == theirs["texts"],
        "fact_in_its_last_request": FACT in json.dumps(theirs["lastSent"]),
        "fact_in_last_prompt": FACT in last_prompt,
    }


class FrontEnd:
    """Sends the end of its history, as one with a full window does."""

    def __init__(self, server: Served, texts: list[str], model: str, stored: int = 0) -> None:
        self._server, self._model = server, model
        self._texts, self._numbers, self._tag = cycle(texts), count(), random.getrandbits(32)
        self.lines = [self._line(("user", "assistant")[at % 2]) for at in range(stored)]

    def _line(self, role: str) -> dict[str, str]:
        return {"role": role, "content": f"{next(self._texts)} {self._tag}-{next(self._numbers)}"}

    async def say(self, window: int = SENT_MESSAGES) -> None:
        self.lines.append(self._line("user"))
        messages = [{"role": "system", "content": "You are Ilse."}, *self.lines[-window:]]
        body = {"model": self._model, "messages": messages, "stream": True, "max_tokens": 300}
        async with self._server.http.post("/v1/chat/completions", json=body) as response:
            response.raise_for_status()
            events = (await response.text()).split("\n\n")[:-2]
        choices = [choice for event in events for choice in json.loads(event[6:])["choices"]]
        reply = "".join(choice["delta"].get("content") or "" for choice in choices)
        self.lines.append({"role": "assistant", "content": reply.strip()})


async def matching(folder: Path) -> dict:
    """From the send to the model's request, by the chat's length and the number of chats."""
    texts = [turn["user"] for turn in turns_of(workload(folder / "files"))]
    numbers, played, results = count(), {}, {}
    async with AsyncExitStack() as stack:
        answering = mock_model(answer=lambda body: f"{random.choice(texts)} {next(numbers)}")
        mock = await stack.enter_async_context(answering)
        for length, chats in ((100, 2), (10_000, 2), (100, 500)):
            name = f"{length} messages, {chats} chats"
            server = await stack.enter_async_context(greenroom(folder / name, mock.url))
            for _ in range(chats - 1):  # They also load what is loaded on first use.
                await FrontEnd(server, texts, "direct", 10).say()
            front_end, started = FrontEnd(server, texts, "direct", length), time.perf_counter()
            await front_end.say(window=length + 1)
            results[name] = {"import_ms": round((mock.requests[-1][0] - started) * 1000)}
            played[name] = server, front_end, chats, []
        for _ in range(WARM_UP + REPLIES):
            for _, front_end, _, times in played.values():
                started = time.perf_counter()
                await front_end.say()
                times.append((mock.of(ACTOR)[-1][0] - started) * 1000)
        for name, (server, _, chats, times) in played.items():
            if len((await server.call("GET", "/chats?limit=1000"))["chats"]) != chats:
                raise RuntimeError("A history was not recognised.")
            results[name]["median_ms"] = round(statistics.median(times[WARM_UP:]), 1)
    return results


@asynccontextmanager
async def paced_model() -> AsyncIterator[str]:
    """Pauses between chunks, so that no server can take several in one read."""
    numbers = count()

    async def complete(request: web.Request) -> web.StreamResponse:
        is_actor = (await request.json())["model"] == ACTOR
        words = [f" w{next(numbers)}" for _ in range(CHUNKS)] if is_actor else ["{}"]
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        head = {"id": "1", "object": "chat.completion.chunk", "created": 0, "model": ACTOR}
        for word in [*words, None]:
            ending = {"finish_reason": None if word else "stop"}
            choice = {"index": 0, "delta": {"content": word} if word else {}, **ending}
            await response.write(f"data: {json.dumps(head | {'choices': [choice]})}\n\n".encode())
            await asyncio.sleep(CHUNK_SECONDS)
        with suppress(ConnectionError):
            await response.write_eof(b"data: [DONE]\n\n")
        return response

    app, port = web.Application(), free_port()
    app.router.add_post("/v1/chat/completions", complete)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    try:
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        await runner.cleanup()


@asynccontextmanager
async def litellm(command: str, folder: Path, model_url: str) -> AsyncIterator[Served]:
    route = {"model": f"openai/{ACTOR}", "api_base": model_url, "api_key": "none"}
    config, port = folder / "litellm.yaml", free_port()
    config.write_text(json.dumps({"model_list": [{"model_name": ACTOR, "litellm_params": route}]}))
    key = "sk-" + os.urandom(24).hex()
    process = await asyncio.create_subprocess_exec(
        *(command, "--config", config, "--host", "127.0.0.1", "--port", str(port)),
        env=os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MASTER_KEY": key},
        stdout=subprocess.DEVNULL,
    )
    url = f"http://127.0.0.1:{port}"
    try:
        async with aiohttp.ClientSession(url, headers={"Authorization": f"Bearer {key}"}) as http:
            while process.returncode is None:
                with suppress(aiohttp.ClientError):
                    async with http.get("/health/liveliness"):
                        break
                await asyncio.sleep(0.5)
            yield Served(url, http, psutil.Process(process.pid))
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()


async def streaming(folder: Path) -> dict:
    """Server CPU for a reply of 200 chunks. Ours includes the turn, and its background work."""
    texts = [turn["user"] for turn in turns_of(workload(folder / "files"))]
    async with AsyncExitStack() as stack:
        url = await stack.enter_async_context(paced_model())
        servers = {
            name: (await stack.enter_async_context(greenroom(folder / name, url)), name)
            for name in ("direct", SCENARIO)
        }
        if command := os.environ.get("LITELLM"):
            servers["litellm"] = (
                await stack.enter_async_context(litellm(command, folder, url)),
                ACTOR,
            )
        spent = {}
        for name, (server, model) in servers.items():
            front_end = FrontEnd(server, texts, model)
            for _ in range(WARM_UP):
                await front_end.say()
            await asyncio.sleep(5)  # What is loaded on first use is no part of a reply.
            before = sum(server.process.cpu_times()[:2])
            for _ in range(REPLIES):
                await front_end.say()
            spent[name] = round((sum(server.process.cpu_times()[:2]) - before) * 1000 / REPLIES, 1)
    peer = spent.get("litellm")
    ratios = {name: round(peer / spent[name], 2) for name in ("direct", SCENARIO) if peer}
    return {"cpu_ms_per_reply": spent, "litellm_over_ours": ratios}


PARTS = {part.__name__: part for part in (sillytavern, matching, streaming)}


def run(*parts: str) -> dict:
    results = {}
    for name in parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            results[name] = asyncio.run(PARTS[name](Path(folder)))
    return results


if __name__ == "__main__":
    print(json.dumps(run(*sys.argv[1:]), indent=2))
