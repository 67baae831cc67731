"""Plays the north tower to an ending on a real model, and prints the game."""

import asyncio
import json
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.starter import measured_model
from greenroom import Greenroom, Scenario, Settings
from greenroom.story.module import StoryMode, StorySettings
from greenroom.story.views import player_text

MOST_TURNS = 30
# The fact that each step is for, the player's own words, and the option to fall back on.
ROUTE = [
    (
        "visited hall",
        "I take the key that I borrowed yesterday and push open the north tower's door.",
        "I unlock the north tower's door and push it open.",
    ),
    ("visited stair", "Up the stairs we go.", "I start up the spiral stair."),
    ("flag study_open", None, "I break the tall door's seal with forbidden magic."),
    ("visited study", None, "I open the tall door at the top."),
    ("did unveil", "I drag the cloth off the tall thing.", "I pull off the sailcloth."),
    ("knows way_out", None, "I ask Orrin about how he can get out."),
    ("did trade", None, "I step into the mirror and take Orrin's place."),
]


async def play(room):
    patient = StorySettings(candidate_seconds=900, intent_seconds=900)
    room.scenarios.add(Scenario("story-alone", [StoryMode(patient)]))
    chat = await room.start_chat(
        story="north-tower", scenario="story-alone", persona={"name": "Sam"}
    )
    typed, understood, refused = [], 0, Counter()
    for _ in range(MOST_TURNS):
        seen = await chat.author_view()
        if seen["world"]["ending"]:
            break
        fact, words, option = next(s for s in ROUTE if s[0] not in seen["world"]["facts"])
        offered = {choice.text: choice.id for choice in await chat.choices()}
        if own_words := bool(words) and words not in typed:
            typed.append(words)
            result = await chat.send(words)
        else:
            words = option
            result = await (chat.choose(offered[words]) if words in offered else chat.send(words))
        seen = await chat.author_view()
        understood += own_words and fact in seen["world"]["facts"]
        report = result.receipt.modules["story"]
        refused.update(report["diagnostics"])
        print(f"\n> {words} [{report['intent']}]\n{result.text}", file=sys.stderr)
        print(
            player_text(seen["player"], brief=True),
            *result.receipt.warnings,
            sep="\n",
            file=sys.stderr,
        )
        await chat.wait()
    return {
        "ending": seen["player"]["ending"] and seen["player"]["ending"]["name"],
        "turns": seen["world"]["turn"],
        "free_text_understood": f"{understood} of {len(typed)}",
        "objectives_done": seen["narrative"]["done"],
        "journal": [line["text"] for line in await chat.derived("story_journal").items()],
        "diagnostics": dict(refused),
        "calls": dict(Counter(line.purpose for line in await room.ledger(limit=1000))),
    }


def run() -> dict:
    async def opened(home):
        settings = Settings(home=Path(home), reply_tokens=90)
        async with Greenroom(settings, model=measured_model()) as room:
            return await play(room)

    started = perf_counter()
    with TemporaryDirectory() as home:
        return asyncio.run(opened(home)) | {"seconds": round(perf_counter() - started)}


if __name__ == "__main__":
    print(json.dumps(run(), indent=2))
