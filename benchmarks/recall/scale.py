"""Time and memory in a huge chat: `python -m benchmarks.recall.scale [messages] [embedder]`."""

import asyncio
import json
import sys
from collections.abc import Awaitable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.recall.served import import_lines, long_chat, recalled
from benchmarks.serving import greenroom, mock_model, send_to_request


async def milliseconds(work: Awaitable[object]) -> float:
    start = perf_counter()
    await work
    return 1000 * (perf_counter() - start)


async def measure(home: Path, size: int, settings: dict) -> dict:
    lines, queries = long_chat(size)
    figures = {}
    async with mock_model() as mock:
        async with greenroom(home, mock.url, **settings) as server:
            chat = await import_lines(server, lines)
            figures["first_turn_ms"] = await send_to_request(server, mock, chat, queries[0])
            figures["indexing_ms"] = await milliseconds(server.call("POST", f"/chats/{chat}/wait"))
        async with greenroom(home, mock.url, **settings) as server:
            idle = server.process.memory_info().rss
            figures["first_turn_after_restart_ms"] = await send_to_request(
                server, mock, chat, queries[0]
            )
            figures["then_first_recall_ms"] = await milliseconds(recalled(server, chat, queries[0]))
            await server.call("POST", f"/chats/{chat}/wait")
            figures["recall_median_ms"] = median(
                [await milliseconds(recalled(server, chat, query)) for query in queries]
            )
            figures["turn_median_ms"] = median(
                [await send_to_request(server, mock, chat, query) for query in queries[:30]]
            )
            figures["idle_server_mb"] = idle / 1e6
            figures["server_mb"] = server.process.memory_info().rss / 1e6
    return {"messages": size} | {name: round(value, 1) for name, value in figures.items()}


def run(size: int = 100_000, embedder: str | None = None) -> dict:
    with TemporaryDirectory() as home:
        return asyncio.run(measure(Path(home), size, {"embedder": embedder} if embedder else {}))


if __name__ == "__main__":
    size, *embedder = sys.argv[1:] or ["100000"]
    print(json.dumps(run(int(size), *embedder), indent=2))
