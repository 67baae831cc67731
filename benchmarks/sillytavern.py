"""Beside SillyTavern, in the default scenario: send time, a restart, and disk writes.

python -m benchmarks.sillytavern [MESSAGESxENTRIES...]

Needs ST_HOME, and Linux for the disk figures. Ours is timed from the API call, and SillyTavern from
its click, both until the whole request has reached the model.
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.helpers import helper_answer
from benchmarks.serving import (
    ACTOR,
    SHARED,
    WORKLOADS,
    Mock,
    Served,
    greenroom,
    mock_model,
    send_to_request,
    turns_of,
    workload,
)

SIZES = ("20x20", "1000x1000", "10000x5000")
WARM_UP, TURNS = 2, 7
START_SECONDS, READING_SECONDS = 1.5, 0.5
LONG_CHAT = 10_000
"""From here on disk writes are compared. Such a chat is slow to embed, so it has two seeds."""


@dataclass
class Case:
    size: str
    language: str
    seed: int
    folder: Path
    chat: str = ""

    @property
    def counts(self) -> dict[str, int]:
        return dict(zip(("messages", "entries"), map(int, self.size.split("x")), strict=True))

    @property
    def is_long(self) -> bool:
        return self.counts["messages"] >= LONG_CHAT


async def play(server: Served, mock: Mock, chat: str, said: dict[str, str]) -> float:
    mock.answer = lambda body: said["reply"] if body["model"] == ACTOR else helper_answer(body)
    milliseconds = await send_to_request(server, mock, chat, said["user"])
    await server.call("POST", f"/chats/{chat}/wait")
    return milliseconds


async def prepare(cases: list[Case]) -> None:
    """Imports and embeds every chat, before anything is timed."""
    cores = asyncio.Semaphore(os.cpu_count() or 1)

    async def one(case: Case) -> None:
        async with cores, mock_model() as mock, greenroom(case.folder / "home", mock.url) as server:
            files = workload(case.folder, case.language, seed=case.seed, **case.counts)
            case.chat = await server.import_workload(files)
            await play(server, mock, case.chat, turns_of(files)[-1])

    await asyncio.gather(*map(one, reversed(cases)))


def figures(sends: list[float], opening: float, written: int | None) -> dict:
    return {
        "send_ms": round(statistics.median(sends[WARM_UP:]), 1),
        "first_turn_ms": round(opening + sends[0], 1),
        "bytes_a_turn": written,
    }


def peer(case: Case) -> dict:
    plan = {
        "harness": str(SHARED / "tools/sillytavern/harness.mjs"),
        "workload": str(case.folder),
        "turns": WARM_UP + TURNS,
        "start_seconds": START_SECONDS,
        "reading_seconds": READING_SECONDS,
        "disk": case.is_long and case.language == "en",
    }
    driver = ["node", Path(__file__).with_suffix(".mjs"), json.dumps(plan)]
    found = json.loads(subprocess.check_output(driver).splitlines()[-1])
    return figures(found["sends"], found["open"], found["bytes"])


async def ours(case: Case) -> dict:
    async with mock_model() as mock, greenroom(case.folder / "home", mock.url) as server:
        await asyncio.sleep(START_SECONDS)
        sends, written = [], []
        for said in turns_of(case.folder)[: WARM_UP + TURNS]:
            sends.append(await play(server, mock, case.chat, said))
            await asyncio.sleep(READING_SECONDS)
            written.append(server.process.io_counters().write_bytes)
    return figures(sends, 0, (written[-1] - written[WARM_UP - 1]) // TURNS)


def compare(case: Case) -> dict:
    theirs, own = peer(case), asyncio.run(ours(case))
    ratios = {name: round(theirs[name] / own[name], 1) for name in own if theirs[name]}
    row = {"greenroom": own, "sillytavern": theirs, "ratios": ratios}
    return {"size": case.size, "language": case.language, "seed": case.seed, **row}


def main(*sizes: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        cases = [
            Case(size, language, seed, Path(folder, f"{size}-{seed}"))
            for size in sizes or SIZES
            for language, seed in WORKLOADS[:3]
        ]
        cases = [case for case in cases if case.seed <= 2 or not case.is_long]
        asyncio.run(prepare(cases))
        for case in cases:
            print(json.dumps(compare(case)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
