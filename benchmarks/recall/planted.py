"""Planted facts that reach the Actor's prompt: `python -m benchmarks.recall.planted`.

The default scenario, an 8k window, 40 facts in 1,000 turns. A fact counts only word for word.
The diary is written in full, out of filler, so that it takes its room and gives nothing away.
"""

import asyncio
import json
from typing import Any

from benchmarks.recall.roleplay import Language, roleplay
from benchmarks.recall.served import import_lines, message_ids, server_with_mock
from benchmarks.serving import ACTOR
from greenroom.search.passages import sentence_spans

WINDOW = 8_192


def helper_answer(body: dict[str, Any], facts: list[str]) -> str:
    story = body["messages"][-1]["content"].partition("<story>\n")[2].partition("</story>")[0]
    if not body["messages"][0]["content"].startswith("Diary duty"):
        return "They travel on."
    sentences = [story[start:end] for start, end in sentence_spans(story)]
    filler = [
        s for s in sentences if not any(s.strip('"“”') in fact or fact in s for fact in facts)
    ]
    fields = ("promised", "revealed", "changed")
    return json.dumps({name: " ".join(filler[3 * n : 3 * n + 3]) for n, name in enumerate(fields)})


async def share_in_prompt(language: Language, seed: int) -> dict:
    case = roleplay(language, "report", seed)
    facts = [probe.fact for probe in case.probes]
    mock_options = {"answer": lambda body: helper_answer(body, facts)}
    async with server_with_mock(mock_options, context_tokens=WINDOW) as (server, mock):
        chat = await import_lines(server, case.lines)
        await server.call("POST", f"/chats/{chat}/backfill", {"confirmed": True})
        await server.call("POST", f"/chats/{chat}/wait")
        leaf = (await message_ids(server, chat))[-1]
        reached, tokens = 0, {}
        for probe in case.probes:
            await server.call("POST", f"/chats/{chat}/select", {"message": leaf})
            await server.call(
                "PATCH", f"/chats/{chat}/messages/{leaf}", {"text": probe.previous_reply}
            )
            turn = await server.call("POST", f"/chats/{chat}/turns", {"text": probe.text})
            prompt = "\n".join(message["content"] for message in mock.of(ACTOR)[-1][1]["messages"])
            reached += probe.fact in prompt
            for section in turn["receipt"]["sections"]:
                tokens[section["name"]] = tokens.get(section["name"], 0) + section["tokens"]
    count = len(case.probes)
    mean_tokens = {name: tokens.get(name, 0) // count for name in ("diary", "recall", "history")}
    return {"percent": 100 * reached / count, "mean_tokens": mean_tokens}


def run(seeds: int = 1) -> dict:
    return {
        f"{language}_{seed}": asyncio.run(share_in_prompt(language, seed))
        for language in ("en", "zh")
        for seed in range(seeds)
    }


if __name__ == "__main__":
    print(json.dumps(run(), indent=2))
