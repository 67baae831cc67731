"""What the director costs: characters sent a turn, and its share of a turn's preparation.

The model is scripted: each planned run calls one expert, and each update notes two facts.
"""

import asyncio
import itertools
import json
import random
import tempfile
import time
from contextlib import asynccontextmanager
from os.path import commonprefix
from pathlib import Path
from statistics import median

from greenroom import Card, Greenroom, Scenario, Settings
from greenroom.director.experts import EXPERTS
from greenroom.director.module import Director, DirectorSettings
from greenroom.testing import ScriptedModel

TURNS = 60
WORDS = ("lantern", "ledger", "rope", "kettle", "chart", "oar", "letter", "reed", "weir", "damp")
PROMISE = ' "I will mend it for you tomorrow."'


def prose(rng: random.Random, words: int) -> str:
    return " ".join(" ".join(rng.choices(WORDS, k=10)) + "." for _ in range(words // 10))


def scripted(rng: random.Random) -> ScriptedModel:
    def plan(_):
        call = {"tool": next(experts), "reason": prose(rng, 10), "focus": "the rope"}
        return json.dumps({"calls": [call]})

    def update(request):
        quotes = request.messages[0].text.rstrip(".").split(". ")[-3:-1]
        return json.dumps({"facts": [{"quote": quote, "text": quote} for quote in quotes]})

    model, experts = ScriptedModel(window=16_384), itertools.cycle(EXPERTS)
    model.always("act", lambda _: prose(rng, 100))
    model.always("director_plan", plan)
    model.always("update_director_state", update)
    for expert in EXPERTS:
        model.always(expert, lambda _: prose(rng, 100))
    return model


@asynccontextmanager
async def directed(model: ScriptedModel, rng: random.Random):
    summary = prose(rng, 400)

    async def read_summary(_):
        return summary

    with tempfile.TemporaryDirectory() as home:
        settings = Settings(home=Path(home), scenario="direct", settle_seconds=3600)
        async with Greenroom(settings, model=model) as room:
            director = Timed(DirectorSettings(), read_summary)
            room.scenarios.add(Scenario("directed", [director]))
            card = await room.characters.create(Card(name="Ilse", description=prose(rng, 200)))
            yield await room.start_chat(card.id, scenario="directed"), director


class Timed(Director):
    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        self.milliseconds: list[float] = []

    async def read_state(self, turn) -> None:
        started = time.perf_counter()
        await super().read_state(turn)
        self.milliseconds.append((time.perf_counter() - started) * 1000)


def shared_start(one: str, other: str) -> int:
    return len(commonprefix([one, other]))  # noqa: RUF071 (they are not paths)


async def characters(suffix: str) -> dict:
    """A prompt is uncached from where it parts from every earlier one. Schemas are not counted."""
    rng = random.Random(1)
    model = scripted(rng)
    async with directed(model, rng) as (chat, _):
        for _ in range(TURNS):
            await chat.send(prose(rng, 100) + suffix)
            await chat.wait()
    pairs = zip(model.requests, model.prompts(), strict=True)
    prompts = [prompt for request, prompt in pairs if request.purpose != "act"]
    uncached = sum(
        len(prompt) - max((shared_start(prompt, old) for old in prompts[:at]), default=0)
        for at, prompt in enumerate(prompts)
    )
    return {
        "calls_a_turn": round(len(prompts) / TURNS, 2),
        "characters_a_turn": sum(map(len, prompts)) // TURNS,
        "uncached_a_turn": uncached // TURNS,
    }


async def preparation() -> dict:
    rng = random.Random(2)
    async with directed(scripted(rng), rng) as (chat, director):
        for _ in range(400):
            await chat.send(prose(rng, 100))
            await chat.wait()
    took = director.milliseconds
    return {f"turn_{at}": round(median(took[at - 9 : at]), 2) for at in (10, 100, 400)}


def run() -> dict:
    return {
        "no_cues": asyncio.run(characters("")),
        "a_cue_every_turn": asyncio.run(characters(PROMISE)),
        "read_state_ms": asyncio.run(preparation()),
    }


if __name__ == "__main__":
    print(json.dumps(run(), indent=2))
