"""Time to first token with look-ahead on and off, when every model call takes one second.

python benchmarks/story/look_ahead.py

The player reads each reply for five seconds, and plays the north tower with choices, with free
text, or with the two in turn. One reply in four changes the world, and two beats in three happen.
"""

import asyncio
import itertools
import json
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from time import perf_counter

from greenroom import Greenroom, Scenario, Settings
from greenroom.story.module import StoryMode, StorySettings
from greenroom.testing import ScriptedModel

CALL_SECONDS = 1.0
READING_SECONDS = 5.0
REPLY = "Lia slips away into the dark, and the thing that you were waiting for comes about."
ROUTE = [
    "I ask Lia about Master Orrin.",
    "I go to the guard's lodge.",
    "I ask Bram about the green light.",
    "I ask Bram about Wren.",
    "I go to the courtyard.",
    "I unlock the north tower's door and push it open.",
    "I follow the wet footprints.",
    "I start up the spiral stair.",
    "I open the small painted door.",
    "I look through the crayon drawings.",
    "I take the music box.",
    "I go to the spiral stair.",
    "I sing Wren's song to the tall door.",
    "I open the tall door at the top.",
    "I pull off the sailcloth.",
    "I read the ledger on the desk.",
    "I ask Orrin about how he can get out.",
    "I ask Orrin about the warm tea.",
]
TYPES = {"choices": (False,), "mixed": (False, True), "free_text": (True,)}


def slow_model():
    model = ScriptedModel(window=32_768)
    moves = itertools.cycle([None, None, "leaves", None, None, None, "arrives", None])
    verdicts = itertools.cycle(["happened", "happened", "not_yet"])

    def advance(request):
        claims = [{"quote": REPLY, "change": move, "name": "Lia"} for move in [next(moves)] if move]
        return {"main_event": REPLY, "changes": claims}

    idea = {
        "task": "Have a door bang.",
        "outcome": "A door bangs.",
        "kind": "setup",
        "scope": "side",
    }
    answers = {
        "act": lambda request: REPLY,
        "story_intent": lambda r: {"option": r.messages[0].text.rpartition("Right. ")[2]},
        "story_advance": advance,
        "story_settle": lambda request: {
            "findings": [{"number": 1, "quote": REPLY, "verdict": next(verdicts)}],
            "mood": "tense",
        },
        "story_confirm": lambda request: "Yes",
        "story_veto": lambda request: "No",
        "story_plan": lambda request: {"beats": [idea, idea]},
        "story_rebranch": lambda request: {"direction": "Onward.", "bridge": "A door bangs."},
    }

    async def answer(request):
        await asyncio.sleep(CALL_SECONDS)
        value = answers[request.purpose](request)
        return value if isinstance(value, str) else json.dumps(value)

    for purpose in answers:
        model.always(purpose, answer)
    return model


async def mean_wait(room, typing, look_ahead):
    room.scenarios.add(Scenario("timed", [StoryMode(StorySettings(look_ahead=look_ahead))]))
    chat = await room.start_chat(story="north-tower", scenario="timed")
    waits = []
    for text, typed in zip(ROUTE, itertools.cycle(typing)):
        offered = {choice.text: choice.id for choice in await chat.choices()}
        started = perf_counter()
        if typed:
            turn = chat.send(f"Right. {text}")
        else:
            turn = chat.choose(offered[text]) if text in offered else chat.send(text)
        parts = aiter(turn)
        await anext(parts)
        waits.append(perf_counter() - started)
        warnings = (await turn).receipt.warnings
        assert not warnings, warnings
        await asyncio.sleep(READING_SECONDS)
    return mean(waits)


async def compare(folder):
    games = list(itertools.product(TYPES, (True, False)))
    async with AsyncExitStack() as stack:
        plays = []
        for name, on in games:
            room = Greenroom(Settings(home=folder / f"{name}-{on}"), model=slow_model())
            plays.append(mean_wait(await stack.enter_async_context(room), TYPES[name], on))
        waits = await asyncio.gather(*plays)
    seconds = dict(zip(games, waits, strict=True))
    return {
        name: {
            "on_seconds": round(seconds[name, True], 2),
            "off_seconds": round(seconds[name, False], 2),
            "ratio": round(seconds[name, False] / seconds[name, True], 2),
        }
        for name in TYPES
    }


def run() -> dict:
    with TemporaryDirectory() as folder:
        return asyncio.run(compare(Path(folder)))


if __name__ == "__main__":
    print(json.dumps(run(), indent=2))
