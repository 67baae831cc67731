"""A small story, and helpers that find nothing until a test says otherwise."""

import json
import tomllib
from pathlib import Path

from greenroom.models.model import Model
from greenroom.models.recovery import Recovery
from greenroom.models.tasks import Helper
from greenroom.story.advance import Account, Claim
from greenroom.story.format import Story
from greenroom.story.plan import Idea, Plan, Turning
from greenroom.story.prepare import Reading
from greenroom.story.settle import Finding, Judgement
from greenroom.story.steps import Intent, for_player, opening_world, prepare_turn

GATE = (Path(__file__).parent / "gate.toml").read_bytes()
TALK = Reading(option="I only talk.")


def gate(**changes):
    """The story, with whole fields replaced."""
    return for_player(Story.model_validate(tomllib.loads(GATE.decode()) | changes), "Sam")


def gate_file(**changes):
    return json.dumps(tomllib.loads(GATE.decode()) | changes).encode()


def helper_of(model):
    return Helper(Model(model, recovery=Recovery(retries=0)), lambda call: None)


def account(main_event="", *claims):
    changes = [Claim(quote=quote, change=change, name=name) for quote, change, name in claims]
    return Account(main_event=main_event, changes=changes)


def judgement(verdict="not_yet", quote="", mood="calm"):
    return Judgement(findings=[Finding(number=1, quote=quote, verdict=verdict)], mood=mood)


def plan(*tasks, kinds=("setup", "reward", "quiet")):
    ideas = zip(tasks, kinds, strict=False)
    return Plan(beats=[Idea(task=t, outcome=f"Done: {t}", kind=k, scope="side") for t, k in ideas])


def quiet_helpers(model):
    model.always("story_intent", TALK)
    model.always("story_advance", account())
    model.always("story_settle", judgement())
    model.always("story_confirm", "Yes")
    model.always("story_veto", "No")
    model.always("story_plan", plan("Have it start to rain."))
    model.always("story_rebranch", Turning(direction="A new way.", bridge="A door bangs."))
    model.always("story_escort", "The ground holds on.")


def story_calls(model, since=0):
    return [r.purpose for r in model.requests[since:] if r.purpose.startswith("story_")]


async def walk(story, *steps, world=None, seed="seed"):
    """Plays intents such as "go shed", each as if its reply had changed nothing."""
    world = world or opening_world(story)
    for step in steps:
        verb, _, target = step.partition(" ")
        settled = world.model_copy(update={"pending": ()})
        intent = Intent(verb=verb, target=target)
        world = (await prepare_turn(story, settled, intent, turn=world.turn + 1, seed=seed)).world
    return world


async def pick(chat, words):
    [choice] = [choice for choice in await chat.choices() if words in choice.text]
    return await chat.choose(choice.id)


async def view(chat):
    return (await chat.state())["story"]
