"""What a kept reply proves: a deed amid talk and names, and where an item ends up."""

import math

import pytest

from greenroom.models.provider import Chunk
from greenroom.story.steps import (
    Evidence,
    Intent,
    advance_world,
    deal_beat,
    opening_narrative,
    prepare_turn,
    settle_event,
)
from greenroom.testing import ScriptedModel
from tests.story.stage_kit import account, gate, helper_of, judgement, walk

STORY = gate()
FALLS = "The guard falls."
SPEECH = "It has been a long cold night up here. " * 6
RAIN = "The rain drums on the slates and the torch gutters in its bracket. " * 6


def yes(probability):
    odds = {"Yes": math.log(probability), "No": math.log(1 - probability)}
    return Chunk("Yes", first_token_logprobs=odds)


def small_model(*answers):
    """It gives the last answer from then on."""
    model = ScriptedModel(name="tiny-1b")
    model.always("as_question", "Did it happen?")
    *first, last = answers
    model.always("happened", lambda request: first.pop(0) if first else last)
    return model


async def completes(model, reply, outcome=FALLS, name="the guard"):
    story = gate(
        cast={"guard": {"name": name, "place": "yard"}},
        objectives={"beat": {"task": "Do it.", "outcome": outcome}},
    )
    narrative = deal_beat(story, await walk(story, "talk"), opening_narrative(story)).narrative
    result = await settle_event(story, narrative, 1, Evidence({"m": reply}), helper_of(model))
    assert result.status == "settled"
    return bool(result.completed)


async def advanced(model, world, reply, *claim, story=STORY):
    model.expect("story_advance", account("", (reply, *claim)))
    return (await advance_world(story, world, Evidence({"m": reply}), helper_of(model))).world


async def a_turn_later(world, place):
    intent = Intent(verb="go", target=place)
    return (await prepare_turn(STORY, world, intent, turn=world.turn + 1, seed="s")).world


@pytest.mark.parametrize(
    ("reply", "completed"),
    [
        (f"“{SPEECH}” {RAIN}When the rope snaps, the guard falls.", True),
        (f'"{SPEECH}" {RAIN}When the rope snaps, the guard falls.', True),
        (f'"{SPEECH}\n\n"{SPEECH}" {RAIN}When the rope snaps, the guard falls.', True),
        (f'"{SPEECH * 3}When the rope snaps, the guard falls."', False),
    ],
    ids=["curly", "straight", "two paragraphs", "still speech"],
)
async def test_speech_is_told_from_narration_however_long_before_it_began(reply, completed):
    assert await completes(small_model(yes(0.9)), reply) == completed


async def test_a_yes_with_no_rival_among_the_likely_tokens_is_the_surest():
    certain = Chunk("Yes", first_token_logprobs={"Yes": -1e-5, "yes": -12})

    assert await completes(small_model(certain), f"The guard wakes with a start. {FALLS}")


@pytest.mark.parametrize(
    ("reply", "answers", "completed"),
    [
        (f'{FALLS} "Oh, my poor back, that was a very hard landing," he groans.', ["Yes"], True),
        (f'{FALLS} "Oh, my poor back, that was a very hard landing."', ["Yes", "No"], False),
        ('"The guard falls every single night of the year," she sighs.', ["Yes"], False),
        (f"{FALLS} Then you wake up.", ["Yes"], False),
    ],
)
async def test_two_bare_yeses_prove_a_deed_that_is_narrated_beside_talk(reply, answers, completed):
    assert await completes(small_model(*answers), reply) == completed


@pytest.mark.parametrize(
    ("reply", "answer", "calls", "completed"),
    [
        (FALLS, yes(0.9), 3, True),
        (FALLS, yes(0.999), 2, True),
        (FALLS, yes(0.1), 2, False),
        (f"{FALLS} Then you wake up.", "Yes", 2, False),
        ("In your dream the guard will fall.", yes(0.999), 0, False),
    ],
)
async def test_the_asking_stops_once_the_verdict_is_certain(reply, answer, calls, completed):
    model = small_model(answer)

    assert (await completes(model, reply), len(model.requests)) == (completed, calls)


@pytest.mark.parametrize(
    ("name", "outcome", "reply", "completed"),
    [
        ("Will", "Will opens the gate.", "Will opens the gate.", True),
        ("Will Turner", "Will opens the gate.", "Will opens the gate.", True),
        ("Will", "Will opens the gate.", "Will will open the gate.", False),
        ("林梦", "大门打开了。", "林梦一推，大门打开了。", True),
        ("林梦", "林梦打开了大门。", "在梦里，林梦打开了大门。", False),
        ("Dre", "The gate opens.", "Dreaming, you see that the gate opens.", False),
    ],
)
async def test_a_name_is_no_plan_and_no_dream(model, name, outcome, reply, completed):
    model.expect("story_settle", judgement("happened", reply))
    model.expect("story_confirm", yes(0.8))

    assert await completes(model, reply, outcome, name) == completed
    assert await completes(small_model(yes(0.85)), reply, outcome, name) == completed


async def test_somebody_who_only_looks_on_does_not_get_what_is_dropped(model):
    model.expect("story_confirm", "No", "Yes")
    reply = "You drop the coin in the mud while the guard looks away."

    world = await advanced(model, await walk(STORY, "talk"), reply, "loses", "coin")

    assert world.holders == {"coin": "yard"}
    assert "the guard gets a coin from Sam?" in model.prompts("story_confirm")[0]


@pytest.mark.parametrize(
    ("reply", "claim", "holders"),
    [
        ("You toss the coin away with a familiar shrug.", ("loses", "coin"), {"coin": "yard"}),
        ("You toss the coin into Lia's lap.", ("loses", "the coins"), {"coin": "guard"}),
        ("You are handed a hatchet.", ("gets", "a hatchet"), {}),
    ],
)
async def test_a_name_inside_another_word_names_nothing(model, reply, claim, holders):
    model.always("story_confirm", "Yes")
    story = gate(
        cast={"guard": {"name": "Lia", "place": "yard"}},
        items={
            "coin": {"name": "a coin", "aliases": "coin", "holder": "player"},
            "hat": {"name": "a hat", "holder": "guard"},
            "key": {"name": "the key"},
        },
    )

    world = await advanced(model, await walk(story, "talk"), reply, *claim, story=story)

    assert world.holders == holders


@pytest.mark.parametrize(
    ("reply", "claim", "holders"),
    [
        ("You drop the coin in the mud.", ("loses", "coin"), {"coin": "yard"}),
        ("You give the guard the coin.", ("loses", "coin"), {"coin": "guard"}),
        ("The guard hands you his hat.", ("gets", "hat"), {"hat": "player"}),
        ("You pick up the key.", ("gets", "key"), {}),
    ],
)
async def test_a_reply_that_is_settled_late_is_read_in_its_own_scene(model, reply, claim, holders):
    model.always("story_confirm", "Yes")
    moved_on = await a_turn_later(await walk(STORY, "talk"), "shed")

    world = await advanced(model, moved_on, reply, *claim)

    assert (world.holders, world.place, world.visits) == (holders, "shed", {})
    assert "Place: the yard" in model.prompts("story_advance")[0]


async def test_testimony_in_a_late_reply_is_heard_though_the_player_has_left(model):
    model.always("story_confirm", "Yes")
    moved_on = await a_turn_later(await walk(STORY, "talk"), "shed")

    world = await advanced(model, moved_on, "It never rains, he says.", "tells", "the weather")

    assert "heard weather" in world.facts
