"""Does a turn cost the same in a long chat? Send-to-request time and server memory, by length."""

import asyncio
import json
import statistics
import sys
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

from benchmarks.serving import greenroom, mock_model, send_to_request, turns_of, workload

SIZES = (20, 1_000, 100_000)
WARM_UP, TURNS = 5, 60


async def measure(folder: Path, scenario: str) -> dict:
    async with mock_model() as mock, AsyncExitStack() as servers:
        played = {}
        for size in SIZES:
            files = workload(folder / f"files{size}", messages=size, turns=WARM_UP + TURNS)
            home = folder / f"home{size}"
            async with greenroom(home, mock.url) as server:
                chat = await server.import_workload(files, scenario=scenario)
            # A new process, so that its memory is that of playing and not of importing.
            server = await servers.enter_async_context(greenroom(home, mock.url))
            played[size] = server, chat, turns_of(files), []
        # The sizes take turns, so that the machine's moods fall on all alike.
        for number in range(WARM_UP + TURNS):
            for server, chat, turns, times in played.values():
                mock.answer = lambda body, reply=turns[number]["reply"]: reply
                times.append(await send_to_request(server, mock, chat, turns[number]["user"]))
        rows = {
            size: {
                "median_ms": round(statistics.median(times[WARM_UP:]), 2),
                "first_ms": round(times[0], 1),
                "memory_mb": round(server.process.memory_info().rss / 2**20, 1),
            }
            for size, (server, _, _, times) in played.items()
        }
    ratios = {key: round(rows[100_000][key] / rows[1_000][key], 2) for key in rows[1_000]}
    return {"scenario": scenario, "by_messages": rows, "100000_over_1000": ratios}


def run(scenario: str = "direct") -> dict:
    with tempfile.TemporaryDirectory() as folder:
        return asyncio.run(measure(Path(folder), scenario))


if __name__ == "__main__":
    print(json.dumps(run(*sys.argv[1:]), indent=2))
