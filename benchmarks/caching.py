"""How many prompt characters a turn sends that a provider's cache could not reuse."""

import asyncio
import json
import statistics
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path

from benchmarks.helpers import helper_answer, task_of
from benchmarks.serving import ACTOR, HELPER, greenroom, mock_model, turns_of, workload

TURNS, ENTRIES = 60, 200
OVERFLOWING, ROOMY = (200, 16_384), (20, 32_768)
CHATS = (("en", 1), ("en", 2), ("en", 3), ("zh", 4))


def flat(body: dict) -> str:
    return "".join(f"{message['role']}\n{message['content']}\n" for message in body["messages"])


def shared_start(old: str, new: str) -> int:
    differences = (at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differences, min(len(old), len(new)))


async def play(folder: Path, messages: int, window: int, seed: int, language: str) -> dict:
    """The default scenario, with all background work done between turns."""
    files = workload(
        folder, language, messages=messages, entries=ENTRIES, turns=TURNS + 1, seed=seed
    )
    async with (
        mock_model() as mock,
        greenroom(folder / "home", mock.url, context_tokens=window) as server,
    ):
        chat = await server.import_workload(files)
        receipts, failures, after_first = [], Counter(), None
        for turn in turns_of(files):
            mock.answer = lambda body, reply=turn["reply"]: (
                reply if body["model"] == ACTOR else helper_answer(body)
            )
            result = await server.call("POST", f"/chats/{chat}/turns", {"text": turn["user"]})
            receipts.append(result["receipt"])
            failures.update(list((await server.call("POST", f"/chats/{chat}/wait"))["failures"]))
            after_first = len(mock.of(HELPER)) if after_first is None else after_first
        spent = (await server.call("GET", f"/chats/{chat}/spent"))["spent"]
    prompts = [flat(body) for _, body in mock.of(ACTOR)]
    new = [len(b) - shared_start(a, b) for a, b in pairwise(prompts)]
    # Every character of a helper's prompt counts, as if no provider cached any of it.
    helpers = Counter()
    for _, body in mock.of(HELPER)[after_first:]:
        helpers[task_of(body)] += len(flat(body)) / TURNS
    tokens = statistics.mean(receipt["prompt_tokens"] for receipt in receipts[1:])
    return {
        "actor_new_characters": round(statistics.mean(new)),
        "with_helpers": round(statistics.mean(new) + helpers.total()),
        "helpers": {task: round(characters) for task, characters in helpers.items()},
        "prompt_characters": round(statistics.mean(map(len, prompts[1:]))),
        "share_of_window": round(tokens / window, 3),
        "prefix_lost": sum(n > len(prompt) / 2 for n, prompt in zip(new, prompts[1:], strict=True)),
        "last_sections": {part["name"]: part["tokens"] for part in receipts[-1]["sections"]},
        "calls": {line["purpose"]: line["calls"] for line in spent},
        "helper_calls_before_a_reply": sum(len(receipt["calls"]) - 1 for receipt in receipts),
        "failures": dict(failures),
    }


def run() -> dict:
    results = {}
    for name, shape in {"overflowing": OVERFLOWING, "not_overflowing": ROOMY}.items():
        for language, seed in CHATS:
            with tempfile.TemporaryDirectory() as folder:
                played = asyncio.run(play(Path(folder), *shape, seed, language))
            results[f"{name}, {language}, seed {seed}"] = played
    return results


if __name__ == "__main__":
    print(json.dumps(run(), indent=2))
