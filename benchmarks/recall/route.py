"""Recall@10 through the recall route: `python -m benchmarks.recall.route`."""

import asyncio
import json
from statistics import mean

from benchmarks.recall.cases import Case, recall
from benchmarks.recall.public_sets import locomo, madial
from benchmarks.recall.served import import_lines, message_ids, recalled, server_with_mock
from benchmarks.serving import Served


async def recall_at_10(server: Served, cases: list[Case]) -> float:
    shares = []
    for case in cases:
        chat = await import_lines(server, case.lines)
        await server.call("POST", f"/chats/{chat}/wait")
        line_of = {id_: line for line, id_ in enumerate(await message_ids(server, chat))}
        for probe in case.probes:
            found = await recalled(server, chat, probe.text)
            shares.append(recall(probe, [line_of[id_] for id_ in found]))
    return round(100 * mean(shares), 1)


async def measure() -> dict:
    figures = {}
    for mode, settings in (("words_only", {"embedder": "none"}), ("with_embedder", {})):
        async with server_with_mock(**settings) as (server, _):
            figures[mode] = {
                "locomo_last_five": await recall_at_10(server, locomo("report")),
                "madial_chinese": await recall_at_10(server, [madial()]),
            }
    return figures


def run() -> dict:
    return asyncio.run(measure())


if __name__ == "__main__":
    print(json.dumps(run(), indent=2))
