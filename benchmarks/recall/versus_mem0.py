"""Recall's speed at 10,000 messages: `MEM0_PYTHON=... python -m benchmarks.recall.versus_mem0`.

The same messages, questions and embedder. Ours goes through HTTP; mem0 is called in its process,
with its default local store.
"""

import asyncio
import json
import os
import subprocess
from pathlib import Path
from statistics import median
from time import perf_counter

from benchmarks.recall.cases import Line
from benchmarks.recall.served import import_lines, long_chat, recalled, server_with_mock


async def ours(lines: list[Line], queries: list[str]) -> list[float]:
    async with server_with_mock() as (server, _):
        chat = await import_lines(server, lines)
        await server.call("POST", f"/chats/{chat}/wait")
        milliseconds = []
        for query in queries:
            start = perf_counter()
            await recalled(server, chat, query)
            milliseconds.append(1000 * (perf_counter() - start))
    return milliseconds


def theirs(lines: list[Line], queries: list[str]) -> list[float]:
    messages = [{"role": line.role, "content": line.text} for line in lines]
    done = subprocess.run(
        [os.environ["MEM0_PYTHON"], "-m", "benchmarks.recall.mem0_peer"],
        input=json.dumps({"messages": messages, "queries": queries}),
        stdout=subprocess.PIPE,
        cwd=Path(__file__).resolve().parents[2],
        text=True,
        check=True,
    )
    return json.loads(done.stdout)


def run(size: int = 10_000) -> dict:
    lines, queries = long_chat(size)
    mem0, greenroom = median(theirs(lines, queries)), median(asyncio.run(ours(lines, queries)))
    return {
        "messages": size,
        "greenroom_median_ms": round(greenroom, 1),
        "mem0_median_ms": round(mem0, 1),
        "ratio": round(mem0 / greenroom, 1),
    }


if __name__ == "__main__":
    print(json.dumps(run(), indent=2))
