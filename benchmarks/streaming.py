"""Server CPU for a streamed reply of 200 chunks, beside the LiteLLM proxy, which only relays it.

python -m benchmarks.streaming [HISTORY [REPLIES]]

Ours is given twice: until the reply is stored, and with the background work that follows it. The
default history overflows the window, so that every turn searches the past. Needs LITELLM.
"""

import asyncio
import json
import sys
import tempfile
from collections import Counter, defaultdict
from contextlib import AsyncExitStack
from pathlib import Path

from benchmarks.relaying import SCENARIO, FrontEnd, is_whole, litellm, paced_model
from benchmarks.serving import ACTOR, WORKLOADS, Served, greenroom, prose

CHUNK_SECONDS = 0.004


async def cpu_ms(server: Served, model: str, texts: list[str], history: int, replies: int) -> dict:
    """The first request brings the history, and is not counted."""
    front_end, spent = FrontEnd(server, texts, model, history), Counter()
    await front_end.say(window=history + 1)
    chat = None if model == ACTOR else (await server.call("GET", "/chats"))["chats"][0]["id"]

    async def catch_up() -> None:
        if chat and (failures := (await server.call("POST", f"/chats/{chat}/wait"))["failures"]):
            raise RuntimeError(f"Background work failed: {failures}")

    await catch_up()
    for _ in range(replies):
        before = server.cpu_ms()
        if not is_whole(await front_end.say()):
            raise RuntimeError("A reply was cut short.")
        spent["turn"] += (server.cpu_ms() - before) / replies
        await catch_up()
        spent["with_background"] += (server.cpu_ms() - before) / replies
    return spent


async def measure(folder: Path, history: int, replies: int) -> dict:
    texts = {case: prose(folder / "files", *case) for case in WORKLOADS}
    said = {language: texts[language, seed] for language, seed in WORKLOADS}
    rows = defaultdict(lambda: defaultdict(list))
    async with AsyncExitStack() as stack:
        url = await stack.enter_async_context(paced_model(said, CHUNK_SECONDS))
        servers = {
            ACTOR: await stack.enter_async_context(litellm(folder, url)),
            **{
                name: await stack.enter_async_context(greenroom(folder / name, url))
                for name in ("direct", SCENARIO)
            },
        }
        for model, server in servers.items():  # What is loaded on first use is no part of a reply.
            await cpu_ms(server, model, said["en"], 0, 1)
        for (language, _), own in texts.items():
            for model, server in servers.items():
                rows[language][model].append(await cpu_ms(server, model, own, history, replies))
    return {language: summary(by_model) for language, by_model in rows.items()}


def summary(by_model: dict[str, list[dict]]) -> dict:
    """Each seed's mean, and the ratio over all seeds."""
    peer = [row["turn"] for row in by_model.pop(ACTOR)]
    found = {"litellm_ms": [round(ms, 1) for ms in peer]}
    for model, rows in by_model.items():
        for span in ("turn", "with_background"):
            own = [row[span] for row in rows]
            ratio = round(sum(peer) / sum(own), 2)
            found[f"{model}, {span}"] = {"ms": [round(ms, 1) for ms in own], "ratio": ratio}
    return found


def run(history: int = 200, replies: int = 10) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        return asyncio.run(measure(Path(folder), history, replies))


if __name__ == "__main__":
    for language, figures in run(*map(int, sys.argv[1:])).items():
        print(language, json.dumps(figures))
