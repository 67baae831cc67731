"""Every feature but the turn, at its usual size and at ten times that. Does any outgrow its job?

python -m benchmarks.features [MESSAGES]

The usual size is a chat of 1,000 messages, a book of 500 entries, and a library of 100 characters
and chats. A time is the median over seeds, in English and Chinese.
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from itertools import count
from pathlib import Path

from benchmarks.relaying import FrontEnd
from benchmarks.serving import WORKLOADS, Served, greenroom, mock_model, turns_of, workload
from benchmarks.story.turn_cost import maze, turn_milliseconds

_STORY_TURNS = 12
_COMMANDS = ("--help", "chats list")


class Stopwatch:
    def __init__(self) -> None:
        self.milliseconds: dict[str, list[float]] = defaultdict(list)

    @contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.milliseconds[name].append((time.perf_counter() - began) * 1000)


async def files_and_chats(server: Served, files: Path, timed: Stopwatch) -> None:
    async def call(name: str, method: str, path: str, body: object = None, **query: object) -> dict:
        with timed(name):
            return await server.call(method, path, body, params=query)

    with timed("import a card"):
        card = (await server.upload(files / "card.json"))["id"]
    with timed("import a book"):
        book = "/worldbooks/" + (await server.upload(files / "lorebook.json"))["id"]
    with timed("import a chat"):
        chat = "/chats/" + (await server.upload(files / "chat.jsonl", character=card))["id"]
    said = turns_of(files)[0]["user"]
    await call("list chats", "GET", "/chats")
    await call("list characters", "GET", "/characters")
    await call("list entries", "GET", f"{book}/entries", limit=100)
    await call("edit an entry", "PATCH", f"{book}/entries/3", {"content": said})
    await call("try a book after an edit", "POST", f"{book}/try", {"text": said})
    await call("export a book", "GET", f"{book}/export")
    await call("export a chat", "GET", f"{chat}/export")
    await call("list messages", "GET", f"{chat}/messages")
    await call("list branches", "GET", f"{chat}/branches")
    await call("read the backstage", "GET", f"{chat}/state")
    await call("quote a backfill", "GET", f"{chat}/backfill")
    await call("search for absent words", "GET", f"{chat}/search", q="zeppelin")
    await call("recall, making the index", "GET", f"{chat}/recall", q=said)
    fork = await call("fork", "POST", f"{chat}/fork")
    await call("delete a chat", "DELETE", f"/chats/{fork['id']}")
    first = (await server.call("GET", f"{chat}/messages?limit=1"))["messages"][0]
    while page := (await server.call("GET", f"{chat}/messages?limit=1000&before={first['id']}"))[
        "messages"
    ]:
        first, old = page[0], page[min(9, len(page) - 1)]["id"]
    await call("edit an old message", "PATCH", f"{chat}/messages/{old}", {"text": said})
    await call("recall after that edit", "GET", f"{chat}/recall", q=said[:60])
    await call("delete an old message", "DELETE", f"{chat}/messages/{old}")
    await call("rewind a turn", "POST", f"{chat}/rewind")


async def front_end(server: Served, files: Path, messages: int, timed: Stopwatch) -> None:
    """In `direct`, so that no background work falls on the other timings."""
    player = FrontEnd(server, [turn["user"] for turn in turns_of(files)], "direct", messages)
    with timed("/v1: take up a history"):
        await player.say(window=messages + 1)
    with timed("/v1: match the end of a history"):
        await player.say()
    with timed("/v1: match a whole history"):
        await player.say(window=len(player.lines) + 1)


async def measure(folder: Path, messages: int) -> dict[str, float]:
    timed, home, numbers = Stopwatch(), folder / "home", count()
    async with mock_model(answer=lambda _: f"The barge drifts {next(numbers)} miles.") as mock:
        async with greenroom(home, mock.url) as server:
            for number in range(messages // 10):
                made = await server.call("POST", "/characters", {"name": f"Extra {number}"})
                await server.call("POST", "/chats", {"character": made["id"]})
            for language, seed in WORKLOADS[:3]:
                sizes = {"messages": messages, "entries": messages // 2}
                files = workload(folder / "files", language, seed=seed, **sizes)
                await files_and_chats(server, files, timed)
                await front_end(server, files, messages, timed)
        async with AsyncExitStack() as serving:
            with timed("start the server"):
                await serving.enter_async_context(greenroom(home, mock.url))
    for command in _COMMANDS:
        with timed(f"greenroom {command}"):
            arguments = [sys.executable, "-m", "greenroom", *command.split()]
            subprocess.check_output(arguments, env=os.environ | {"GREENROOM_HOME": str(home)})
    story = maze(rooms=messages // 100, lore=messages // 10)
    turns = await turn_milliseconds(folder / "story", story, _STORY_TURNS)
    timed.milliseconds["a Story turn"] = turns
    return {name: statistics.median(times) for name, times in timed.milliseconds.items()}


def run(messages: int = 1_000) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        usual, large = (
            asyncio.run(measure(Path(folder, str(size)), size))
            for size in (messages, 10 * messages)
        )
    return {
        name: {
            "ms": round(ms, 1),
            "tenfold_ms": round(large[name], 1),
            "growth": round(large[name] / ms, 1),
        }
        for name, ms in usual.items()
    }


if __name__ == "__main__":
    for feature, figures in run(*map(int, sys.argv[1:])).items():
        print(f"{feature:32} {json.dumps(figures)}")
