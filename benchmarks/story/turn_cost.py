"""The engine's CPU time for a Story turn, as the chat grows and as the story does.

python benchmarks/story/turn_cost.py
"""

import asyncio
import json
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import process_time

from greenroom import Greenroom, Scenario, Settings
from greenroom.story.format import read_story
from greenroom.story.module import StoryMode
from greenroom.testing import ScriptedModel

REPLY = "The corridor goes on, and somewhere ahead a door bangs shut."
SAMPLE = 20


def maze(rooms, lore):
    """A ring of rooms, each with a person, an item, an action and a clue."""
    numbers = range(rooms)
    story = {
        "greenroom_story": 1,
        "name": f"{rooms} rooms",
        "opening": "You wake.",
        "start": "r0",
        "places": {
            f"r{n}": {"name": f"room {n}", "exits": [f"r{(n + 1) % rooms}"]} for n in numbers
        },
        "cast": {f"p{n}": {"name": f"person {n}", "place": f"r{n}"} for n in numbers},
        "items": {f"i{n}": {"name": f"item {n}", "holder": f"r{n}"} for n in numbers},
        "clues": {f"c{n}": {"text": f"Clue {n}.", "vital": True} for n in numbers},
        "actions": {
            f"a{n}": {"label": f"I search {n}.", "when": f"at r{n}", "then": f"learn c{n}"}
            for n in numbers
        },
        "background": [{"keys": f"word{n}", "text": f"Lore {n}. " * 30} for n in range(lore)],
    }
    return json.dumps(story).encode()


def instant_model():
    model = ScriptedModel()
    idea = {"task": "Bang a door.", "outcome": "A door bangs.", "kind": "setup", "scope": "side"}
    finding = {"number": 1, "quote": REPLY, "verdict": "happened"}
    model.always("act", REPLY)
    model.always("story_advance", json.dumps({"main_event": REPLY, "changes": []}))
    model.always("story_settle", json.dumps({"findings": [finding], "mood": "calm"}))
    model.always("story_confirm", "Yes")
    model.always("story_plan", json.dumps({"beats": [idea] * 3}))
    return model


async def turn_milliseconds(home, story, turns):
    """Each turn settles the one before, since nothing is computed ahead."""
    model, spent = instant_model(), []
    async with Greenroom(Settings(home=home, settle_seconds=3600), model=model) as room:
        room.scenarios.add(Scenario("timed", [StoryMode()]))
        imported = await room.import_bytes(story, "maze.json")
        chat = await room.start_chat(story=imported.id, scenario="timed")
        choices = await chat.choices()
        for _ in range(turns):
            started = process_time()
            choices = (await chat.choose(choices[0].id)).choices
            spent.append((process_time() - started) * 1000)
            model.requests.clear()
    return spent


def run(turns: int = 1000) -> dict:
    figures = {}
    with TemporaryDirectory() as folder:
        spent = asyncio.run(turn_milliseconds(Path(folder) / "long", maze(10, 50), turns))
        for end in (2 * SAMPLE, turns // 2, turns):
            figures[f"turn_ms_at_turn_{end}"] = round(median(spent[end - SAMPLE : end]), 1)
        large = maze(500, 5000)
        spent = asyncio.run(turn_milliseconds(Path(folder) / "large", large, 2 * SAMPLE))
        figures["turn_ms_500_rooms_5000_lore"] = round(median(spent[SAMPLE:]), 1)
    started = process_time()
    read_story(large, "maze.json")
    return figures | {"read_and_check_ms_500_rooms": round((process_time() - started) * 1000)}


if __name__ == "__main__":
    print(json.dumps(run(), indent=2))
