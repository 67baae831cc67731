"""Time to first token on a real llama.cpp server, in an overflowing chat, beside SillyTavern.

Needs ST_HOME. Both play the same chat: a reply is cut short and replaced by the workload's. Our
helpers use the same server, and have only the reading time. SillyTavern's requests are recorded
from the real program and sent to the server in order, and its time from the click is added.
"""

import argparse
import asyncio
import json
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from benchmarks.llama_server import llama_server
from benchmarks.serving import SHARED, Served, greenroom, turns_of, workload

MESSAGES, ENTRIES = 80, 200
PEER_REPLY_TOKENS, WRITTEN_TOKENS = 300, 12


@dataclass(frozen=True)
class Timed:
    seconds: float
    prompt_tokens: int
    read_tokens: int
    """Those that the server did not have in its cache."""


def figures(turns: list[Timed]) -> dict:
    seconds = [turn.seconds for turn in turns]
    return {
        "mean_seconds": round(statistics.mean(seconds), 2),
        "median_seconds": round(statistics.median(seconds), 2),
        "seconds": [round(each, 1) for each in seconds],
        "prompt_tokens": round(statistics.mean(turn.prompt_tokens for turn in turns)),
        "read_tokens": [turn.read_tokens for turn in turns],
    }


async def peer(url: str, files: Path, window: int, turns: int) -> dict:
    driver = Path(__file__).with_name("sillytavern_requests.mjs")
    harness = SHARED / "tools/sillytavern/harness.mjs"
    printed = subprocess.check_output(["node", driver, harness, files, str(window), str(turns + 1)])
    timed = []
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as http:
        for sent in json.loads(printed.splitlines()[-1]):
            body = sent["body"] | {"max_tokens": 1, "stream": False}
            began = time.perf_counter()
            response = await http.post(f"{url}/chat/completions", json=body)
            if not response.ok:
                raise RuntimeError(await response.text())
            answer = await response.json()
            seconds = time.perf_counter() - began + sent["ms"] / 1000
            counts = answer["usage"]["prompt_tokens"], answer["timings"]["prompt_n"]
            timed.append(Timed(seconds, *counts))
    return figures(timed[1:])


async def play(server: Served, chat: str, said: dict[str, str]) -> tuple[Timed, dict]:
    """Gives the receipt too. Where the model writes nothing, the player's retry is on the clock."""
    began, first_token, body = time.perf_counter(), 0.0, {"text": said["user"], "stream": True}
    for _ in range(3):
        async with server.http.post(f"/api/chats/{chat}/turns", json=body) as response:
            async for line in response.content:
                if line == b"event: delta\n":
                    first_token = time.perf_counter()
                    break
            ending = await response.content.read()
        if result := ending.partition(b"event: done\ndata: ")[2]:
            break
    else:
        raise RuntimeError(f"The turn failed: {ending.decode()}")
    turn = json.loads(result)
    reply = f"/chats/{chat}/messages/{turn['message']['id']}"
    await server.call("PATCH", reply, {"text": said["reply"]})
    calls = [call for call in turn["receipt"]["calls"] if call["purpose"] == "act"]
    read = sum(call["input_tokens"] - call["cached_tokens"] for call in calls)
    return Timed(first_token - began, calls[-1]["input_tokens"], read), turn


def turns_unread(turn: dict) -> int:
    """The earlier turns that the director's state did not cover when this one was played."""
    through = turn["receipt"]["modules"]["director"]["through"] or 0
    return (turn["message"]["position"] - through) // 2 - 1


async def ours(url: str, model: str, files: Path, options: argparse.Namespace) -> dict:
    settings = {
        "model": model,
        "helper_model": model,
        # So that both prompts have the same room.
        "context_tokens": options.window - PEER_REPLY_TOKENS + WRITTEN_TOKENS,
        "reply_tokens": WRITTEN_TOKENS,
    }
    first, *rest = turns_of(files)
    async with greenroom(files / "home", url, **settings) as server:
        chat = await server.import_workload(files)
        await server.call("POST", f"/chats/{chat}/wait")  # The import's summary.
        await play(server, chat, first)
        await server.call("POST", f"/chats/{chat}/wait")
        before, played = await calls_made(server, chat), []
        for number, said in enumerate(rest[: options.turns]):
            await asyncio.sleep(options.reading if number else 0)
            played.append(await play(server, chat, said))
        calls = await calls_made(server, chat) - before
    timed, turns = zip(*played, strict=True)
    compact = [turn["receipt"]["modules"]["compact"] for turn in turns]
    warnings = Counter(warning for turn in turns for warning in turn["receipt"]["warnings"])
    return figures(list(timed)) | {
        "compactions": len({report["boundary"] for report in compact}) - 1,
        "turns_with_a_summary_missing": sum(bool(report["missing"]) for report in compact),
        "most_turns_behind": max(map(turns_unread, turns)),
        "calls": dict(calls),
        "warnings": {text: n for text, n in warnings.items() if "cut short" not in text},
    }


async def calls_made(server: Served, chat: str) -> Counter[str]:
    spent = (await server.call("GET", f"/chats/{chat}/spent"))["spent"]
    return Counter({line["purpose"]: line["calls"] for line in spent})


async def run(options: argparse.Namespace) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        files = workload(Path(folder), messages=MESSAGES, entries=ENTRIES, seed=options.seed)
        async with llama_server("135M", "Q8_0") as (url, model):
            theirs = await peer(url, files, options.window, options.peer_turns)
            own = await ours(url, model, files, options)
    ratios = {key: round(theirs[key] / own[key], 1) for key in ("mean_seconds", "median_seconds")}
    found = {"greenroom": own, "sillytavern": theirs, "ratios": ratios}
    return {"model": model, **vars(options), **found}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--window", type=int, default=8_192)
    parser.add_argument("--reading", type=float, default=15, help="seconds between turns")
    parser.add_argument("--turns", type=int, default=12)
    parser.add_argument("--peer-turns", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    print(json.dumps(asyncio.run(run(parser.parse_args())), indent=2))
