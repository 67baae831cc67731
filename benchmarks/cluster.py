"""Two servers and two workers on one PostgreSQL play many chats, and one of each is killed.

All four start together on an empty database. Each is killed in the middle of a model call. No
chat is waited on, so the workers must find all that is due by themselves.
"""

import asyncio
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp
import psycopg
from aiohttp import web

from benchmarks.helpers import helper_answer
from benchmarks.serving import ACTOR, HELPER, TOKEN, free_port
from tests.postgres import postgres_server

_SECONDS_TO_CATCH_UP = 600


@dataclass
class Cluster:
    """Each process sends its own name as the model's key, so the mock knows who is calling."""

    database_url: str
    model_seconds: float
    processes: dict[str, asyncio.subprocess.Process] = field(default_factory=dict)
    urls: dict[str, str] = field(default_factory=dict)
    doomed: set[str] = field(default_factory=set)
    """These are killed during their next model call."""
    calls: Counter = field(default_factory=Counter)
    reply: str = "The barge drifts on past the reeds, and nobody aboard says a word."

    def count(self, query: str) -> int:
        with psycopg.connect(self.database_url) as db:
            return db.execute(query).fetchone()[0]

    async def caught_up(self) -> None:
        deadline = time.monotonic() + _SECONDS_TO_CATCH_UP
        query = "SELECT count(*) FROM chats WHERE started AND behind AND failures::text = '{}'"
        async with await psycopg.AsyncConnection.connect(self.database_url, autocommit=True) as db:
            while (await (await db.execute(query)).fetchone())[0] and time.monotonic() < deadline:
                await asyncio.sleep(0.3)

    async def complete(self, request: web.Request) -> web.StreamResponse:
        body, caller = await request.json(), request.headers["Authorization"].split()[-1]
        self.calls[caller, body["model"]] += 1
        text = self.reply if body["model"] == ACTOR else helper_answer(body)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})

        async def send(**choice: object) -> None:
            await response.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())

        with suppress(ConnectionError):
            await response.prepare(request)
            # The Actor's reply comes a word at a time, as a provider sends it.
            for part in text.split(" ") if body["model"] == ACTOR else [text]:
                await send(index=0, delta={"content": f"{part} "})
            await asyncio.sleep(self.model_seconds)
            if caller in self.doomed:
                self.doomed.remove(caller)
                self.processes[caller].kill()
            await send(index=0, delta={}, finish_reason="stop")
            await response.write(b"data: [DONE]\n\n")
        return response


@asynccontextmanager
async def running(
    database_url: str, home: Path, names: list[str], model_seconds: float = 0, **settings: object
) -> AsyncIterator[Cluster]:
    """Names begin with "server" or "worker"."""
    cluster, model_port = Cluster(database_url, model_seconds), free_port()
    app = web.Application(client_max_size=2**26)
    app.router.add_post("/v1/chat/completions", cluster.complete)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", model_port).start()
    settings = {
        "database_url": database_url,
        "token": TOKEN,
        "model_url": f"http://127.0.0.1:{model_port}/v1",
        "model": ACTOR,
        "helper_model": HELPER,
        "context_tokens": 16_384,
        "catch_up": "workers",
    } | settings
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("GREENROOM_")}
    try:
        for name in names:
            own = settings | {"home": home / name, "model_key": name}
            (home / name).mkdir()
            (home / name / "settings.toml").write_text("settle_seconds = 0.3\n")
            command = ["serve", "--no-browser"] if name.startswith("server") else ["worker"]
            cluster.processes[name] = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", "greenroom", *command, "--port", "0"),
                env=inherited | {f"GREENROOM_{k.upper()}": str(v) for k, v in own.items()},
                stdout=subprocess.PIPE,
            )
        for name, process in cluster.processes.items():
            if not (first_line := (await process.stdout.readline()).decode()):
                raise RuntimeError(f"{name} did not start.")
            cluster.urls[name] = first_line.split()[-1]
        yield cluster
    finally:
        for process in cluster.processes.values():
            if process.returncode is None:
                process.terminate()
        await asyncio.gather(*(process.wait() for process in cluster.processes.values()))
        await runner.cleanup()


def client() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        headers={"Authorization": f"Bearer {TOKEN}"}, timeout=aiohttp.ClientTimeout()
    )


class Players:
    """As behind a load balancer: any request goes to any server, and is sent again if it fails."""

    def __init__(self, http: aiohttp.ClientSession, servers: list[str]) -> None:
        self._http, self._servers, self._random = http, servers, random.Random(0)
        self.interrupted = 0

    async def call(self, method: str, path: str, body: object = None, **options: object) -> dict:
        while True:
            url = f"{self._random.choice(self._servers)}/api{path}"
            try:
                async with self._http.request(method, url, json=body, **options) as response:
                    if response.ok:
                        return await response.json()
                    if response.status not in (409, 503):
                        raise RuntimeError(f"{path}: {response.status} {await response.text()}")
            except aiohttp.ClientError as error:
                self.interrupted += not isinstance(error, aiohttp.ClientConnectorError)
            await asyncio.sleep(0.05)


async def play(database_url: str, home: Path, chats: int, turns: int, at_once: int = 40) -> dict:
    names = ["server-a", "server-b", "worker-a", "worker-b"]
    settings = {"embedder": "none", "worker_timeout_seconds": 10}
    async with running(database_url, home, names, 0.2, **settings) as cluster, client() as http:
        players = Players(http, [cluster.urls[name] for name in names[:2]])
        character = (await players.call("POST", "/import/sample"))["id"]
        ids = [
            (await players.call("POST", "/chats", {"character": character}))["id"]
            for _ in range(chats)
        ]
        acknowledged: dict[str, list[tuple[str, str]]] = {chat: [] for chat in ids}
        seats, played = asyncio.Semaphore(at_once), 0

        async def player(chat: str) -> None:
            nonlocal played
            for number in range(turns):
                text = f"I promise to bring lantern number {number} back before the bell rings."
                async with seats:
                    key = {"Idempotency-Key": str(number)}
                    path = f"/chats/{chat}/turns"
                    reply = (await players.call("POST", path, {"text": text}, headers=key))[
                        "message"
                    ]
                acknowledged[chat] += [(reply["parent"], text), (reply["id"], reply["text"])]
                if (played := played + 1) == chats * turns // 3:
                    cluster.doomed |= {"server-a", "worker-a"}

        began = time.monotonic()
        await asyncio.gather(*map(player, ids))
        finished = time.monotonic()
        await cluster.caught_up()
        caught_up = time.monotonic()
        lost = directed = 0
        for chat, expected in acknowledged.items():
            page = (await players.call("GET", f"/chats/{chat}/messages?limit=1000"))["messages"]
            kept = [(message["id"], message["text"]) for message in page[1:]]
            lost += sum(kept[at : at + 1] != [message] for at, message in enumerate(expected))
            state = await players.call("GET", f"/chats/{chat}/state")
            directed += state["director"]["through"] is not None
        # On any branch. A cut reply that was never acknowledged stays, as an incomplete swipe.
        stored = cluster.count(
            "SELECT count(*) FROM messages WHERE position > 0 AND status = 'complete'"
        )
        return {
            "chats": chats,
            "acknowledged_messages": 2 * played,
            "killed": [name for name, p in cluster.processes.items() if p.returncode is not None],
            "requests_interrupted": players.interrupted,
            "lost": lost,
            "doubled": stored - 2 * played,
            "chats_behind": cluster.count("SELECT count(*) FROM chats WHERE behind"),
            "chats_with_director_state": directed,
            "helper_calls": {name: cluster.calls[name, HELPER] for name in names},
            "seconds_playing": round(finished - began, 1),
            "seconds_catching_up_after": round(caught_up - finished, 1),
        }


def run(chats: int = 200, turns: int = 4) -> dict:
    with postgres_server() as url, tempfile.TemporaryDirectory() as folder:
        return asyncio.run(play(url, Path(folder), chats, turns))


if __name__ == "__main__":
    print(json.dumps(run(*map(int, sys.argv[1:])), indent=2))
