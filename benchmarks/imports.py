"""Is importing a chat linear? Time through the API, by length."""

import asyncio
import json
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.serving import greenroom, mock_model, workload

SIZES = (1_000, 10_000, 100_000)
SEEDS = (1, 2, 3)


async def measure(folder: Path) -> dict:
    rows = {}
    async with (
        mock_model() as mock,
        greenroom(folder / "home", mock.url, embedder="none") as server,
    ):
        for size in SIZES:
            times = []
            for seed in SEEDS:
                log = (
                    workload(folder / "files", messages=size, seed=seed) / "chat.jsonl"
                ).read_bytes()
                started = time.perf_counter()
                assert (await server.upload(log))["messages"] == size
                times.append(time.perf_counter() - started)
            seconds = statistics.median(times)
            rows[size] = {"seconds": round(seconds, 3), "us_a_message": round(seconds / size * 1e6)}
        assert not mock.requests
    return rows


def run() -> dict:
    with tempfile.TemporaryDirectory() as folder:
        return asyncio.run(measure(Path(folder)))


if __name__ == "__main__":
    print(json.dumps(run(), indent=2))
