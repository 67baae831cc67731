"""Greenroom behind another front end: is it right, and what does it cost?

python -m benchmarks.front_end [sillytavern] [matching]

`sillytavern` needs ST_HOME.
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
from contextlib import AsyncExitStack
from itertools import count
from pathlib import Path

from benchmarks.relaying import SCENARIO, FrontEnd
from benchmarks.serving import (
    ACTOR,
    SHARED,
    TOKEN,
    greenroom,
    mock_model,
    turns_of,
    workload,
)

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
WARM_UP, REPLIES = 3, 25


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


PARTS = {part.__name__: part for part in (sillytavern, matching)}


def run(*parts: str) -> dict:
    results = {}
    for name in parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            results[name] = asyncio.run(PARTS[name](Path(folder)))
    return results


if __name__ == "__main__":
    print(json.dumps(run(*sys.argv[1:]), indent=2))
