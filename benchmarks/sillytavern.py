"""Beside SillyTavern, in the default scenario: send time, a restart, and disk writes.

Needs ST_HOME, and Linux for the disk figures. Ours is timed from the API call, and SillyTavern from
its click, both until the whole request has reached the model.
"""

import asyncio
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from benchmarks.helpers import helper_answer
from benchmarks.serving import (
    ACTOR,
    SHARED,
    greenroom,
    mock_model,
    send_to_request,
    turns_of,
    workload,
)

SIZES = ((20, 20), (1_000, 1_000), (10_000, 5_000))
WARM_UP, TURNS = 2, 9


def peer(messages: int, entries: int, *flags: str) -> dict:
    driver = SHARED / "tools/sillytavern/timing.mjs"
    printed = subprocess.check_output(["node", driver, f"{messages}x{entries}", *flags])
    found = json.loads(printed.splitlines()[-1])
    return {
        "send_ms": found["send_ms"]["median"],
        "first_turn_ms": found["first_open_ms"] + found["warmup_send_ms"][0],
        "bytes_a_turn": found.get("server_bytes_per_turn", {}).get("median"),
    }


async def ours(folder: Path, messages: int, entries: int) -> dict:
    files = workload(folder / "files", messages=messages, entries=entries)
    first, *turns = turns_of(files)
    async with mock_model(answer=helper_answer) as mock:

        async def turn(server, said: dict[str, str]) -> float:
            mock.answer = lambda body: (
                said["reply"] if body["model"] == ACTOR else helper_answer(body)
            )
            milliseconds = await send_to_request(server, mock, chat, said["user"])
            await server.call("POST", f"/chats/{chat}/wait")
            await asyncio.sleep(1)  # The player reads.
            return milliseconds

        async with greenroom(folder / "home", mock.url) as server:
            chat = await server.import_workload(files)
            await turn(server, first)
        async with greenroom(folder / "home", mock.url) as server:
            await asyncio.sleep(
                1.5
            )  # As long as SillyTavern is given between starting and opening.
            warm_up = [await turn(server, said) for said in turns[:WARM_UP]]
            written = server.process.io_counters().write_bytes
            times = [await turn(server, said) for said in turns[WARM_UP : WARM_UP + TURNS]]
            written = server.process.io_counters().write_bytes - written
    return {
        "send_ms": round(statistics.median(times), 1),
        "first_turn_ms": round(warm_up[0], 1),
        "bytes_a_turn": written // TURNS,
    }


def run() -> dict:
    results = {}
    for size in SIZES:
        theirs = peer(*size, *(["--disk-turns=3"] if size == SIZES[-1] else []))
        with tempfile.TemporaryDirectory() as folder:
            own = asyncio.run(ours(Path(folder), *size))
        ratios = {name: round(theirs[name] / own[name], 1) for name in own if theirs[name]}
        results["{}x{}".format(*size)] = {"greenroom": own, "sillytavern": theirs, "ratios": ratios}
    return results


if __name__ == "__main__":
    print(json.dumps(run(), indent=2))
