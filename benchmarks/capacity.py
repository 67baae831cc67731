"""What one turn costs a server, a worker and PostgreSQL, and what checking a key adds to it.

It counts CPU time, which a busy machine distorts less than the clock. Helpers run after every turn.
"""

import asyncio
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import aiohttp
import psutil

from benchmarks.cluster import Cluster, Players, client, running
from benchmarks.serving import turns_of, workload
from greenroom import Greenroom, Settings
from greenroom.testing import ScriptedModel
from tests.postgres import postgres_server

WARM_UP = 3
_TOTALS = {
    "model_calls": "SELECT count(*) FROM calls",
    "actor_input_tokens": "SELECT sum(input_tokens) FROM calls WHERE purpose = 'act'",
    "actor_output_tokens": "SELECT sum(output_tokens) FROM calls WHERE purpose = 'act'",
    "helper_input_tokens": "SELECT sum(input_tokens) FROM calls WHERE purpose <> 'act'",
    "helper_output_tokens": "SELECT sum(output_tokens) FROM calls WHERE purpose <> 'act'",
    "stored_bytes": "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables "
    "WHERE relname NOT LIKE 'procrastinate%'",
    "wal_bytes": "SELECT pg_current_wal_lsn() - '0/0'",
}


def _cpu_ms(process: psutil.Process) -> float:
    """With its children, ended or not."""
    times = [part.cpu_times() for part in (process, *process.children())]
    return 1000 * sum(t.user + t.system + t.children_user + t.children_system for t in times)


def _totals(cluster: Cluster) -> dict[str, float]:
    checkpointer = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'"
    processes = {name: psutil.Process(p.pid) for name, p in cluster.processes.items()}
    processes["postgresql"] = psutil.Process(cluster.count(checkpointer)).parent()
    cpu = {f"{name}_cpu_ms": _cpu_ms(process) for name, process in processes.items()}
    return cpu | {name: float(cluster.count(query) or 0) for name, query in _TOTALS.items()}


async def per_turn(url: str, folder: Path, chats: int, turns: int, embedder: str | None) -> dict:
    files = workload(folder / "files", messages=60, turns=WARM_UP + turns)
    settings = {"embedder": embedder} if embedder else {}
    async with running(url, folder, ["server", "worker"], **settings) as cluster, client() as http:
        players = Players(http, [cluster.urls["server"]])

        async def upload(name: str, **query: str) -> str:
            form = aiohttp.FormData({"file": (files / name).open("rb")})
            return (await players.call("POST", "/import", data=form, params=query))["id"]

        card, book = await upload("card.json"), await upload("lorebook.json")
        first = await upload("chat.jsonl", character=card)
        await players.call("PATCH", f"/chats/{first}", {"worldbooks": [book]})
        await players.call("POST", f"/chats/{first}/backfill", {"confirmed": True})
        await players.call("POST", f"/chats/{first}/wait")
        ids = [(await players.call("POST", f"/chats/{first}/fork"))["id"] for _ in range(chats)]

        async def send(chat: str, text: str) -> None:
            url = f"{cluster.urls['server']}/api/chats/{chat}/turns"
            async with http.post(url, json={"text": text, "stream": True}) as response:
                if b"event: done" not in await response.read():
                    raise RuntimeError("A turn failed.")

        for number, turn in enumerate(turns_of(files)):
            if number == WARM_UP:
                before = _totals(cluster)
            cluster.reply = turn["reply"]
            await asyncio.gather(*(send(chat, turn["user"]) for chat in ids))
            await cluster.caught_up()
        after = _totals(cluster)
        memory = {
            name: round(psutil.Process(process.pid).memory_info().rss / 2**20)
            for name, process in cluster.processes.items()
        }
        return {
            "turns": chats * turns,
            "per_turn": {k: round((after[k] - before[k]) / (chats * turns), 2) for k in after},
            "memory_mb": memory,
            "chats_behind": cluster.count("SELECT count(*) FROM chats WHERE behind AND started"),
        }


async def key_check(url: str | None, folder: Path, times: int = 1_000) -> dict:
    """From the offered key to the user's view of the engine, as each request does it."""
    settings = Settings(home=folder / "keys", database_url=url, embedder={"model": "none"})
    async with Greenroom(settings, model=ScriptedModel()) as room:
        users, found = room.users, {}
        for name, service in (("user", False), ("service", True)):
            await users.create(name, service=service)
            secret, spans = (await users.create_key(name)).secret, []
            cpu = time.process_time()
            for _ in range(times):
                began = time.perf_counter()
                user = await users.by_key(secret)
                room.view(await room.users_of(user).named("somebody") if service else user)
                spans.append(time.perf_counter() - began)
            found[name] = {
                "median_ms": round(statistics.median(spans) * 1000, 3),
                "cpu_ms": round((time.process_time() - cpu) * 1000 / times, 3),
            }
        return found


def run(chats: int = 10, turns: int = 20, embedder: str | None = None) -> dict:
    with postgres_server() as url, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        costs = asyncio.run(per_turn(url, folder, int(chats), int(turns), embedder))
        databases = {"sqlite": None, "postgresql": url}
        keys = {kind: asyncio.run(key_check(where, folder)) for kind, where in databases.items()}
    return {**costs, "key_check": keys}


if __name__ == "__main__":
    print(json.dumps(run(*sys.argv[1:]), indent=2))
