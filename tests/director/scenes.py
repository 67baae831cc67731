"""A directed chat on a scripted model, and the answers that its helpers give."""

import json

from greenroom import Scenario
from greenroom.director.module import Director, DirectorSettings
from tests.conftest import LIA
from tests.support import play

PLAN, UPDATE, REPAIR = "director_plan", "update_director_state", "repair_director_state"

PROMISE = '"I promise to return the key by dawn."'
OWED = {"quote": PROMISE, "text": "Sam will return the key.", "who": "Sam", "due": "dawn"}


def changes(**lists):
    return json.dumps(lists)


def plan(*tools, then="update"):
    calls = [{"tool": tool, "reason": "a doubt", "focus": "the hinge"} for tool in tools]
    return json.dumps({"calls": calls, "then": then})


def mount(room, model, *others, summary=None, **settings):
    model.always(PLAN, plan())
    model.always(UPDATE, changes())
    director = Director(DirectorSettings(**settings), summary)
    room.scenarios.add(Scenario("directed", [director, *others]))


async def directed(room, model, *others, card=LIA, summary=None, **settings):
    mount(room, model, *others, summary=summary, **{"wake_every": 1, **settings})
    character = await room.characters.create(card)
    persona = {"name": "Sam", "description": "Sam was raised by lighthouse keepers."}
    return await room.start_chat(character.id, scenario="directed", persona=persona)


async def turn(chat, model, said, reply="Lia nods.", **lists):
    """Plays a turn and waits for the director, whose update lists those changes."""
    if lists:
        model.expect(UPDATE, changes(**lists))
    result = await play(chat, model, said, reply)
    await chat.wait()
    return result


async def notes(chat):
    return (await chat.state())["director"]


async def noted(chat, collection):
    return [item["text"] for item in (await notes(chat))[collection]]


async def next_tail(chat, model, said="Well?"):
    """What the Actor is told backstage on the next turn."""
    await play(chat, model, said, "Hm.")
    return [request for request in model.requests if request.purpose == "act"][-1].messages[-1].tail


def purposes(model):
    return [request.purpose for request in model.requests if request.purpose != "act"]
