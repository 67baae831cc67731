"""Prepare turn and advance world, as library steps."""

import asyncio
from collections import Counter

import pytest

from greenroom.errors import ProviderError
from greenroom.story.prepare import Reading
from greenroom.story.stage import background_of
from greenroom.story.steps import (
    Evidence,
    Intent,
    World,
    advance_world,
    choices,
    opening_world,
    prepare_turn,
    stage_of,
)
from greenroom.testing import ScriptedModel
from tests.story.stage_kit import account, gate, helper_of, story_calls, walk

STORY = gate()


def carried(world):
    return [item.name for item in stage_of(STORY, world).inventory]


def told(world):
    return [note.text for note in world.outcome.surfacing]


async def prepare(model, text, world=None, **options):
    world = world or opening_world(STORY)
    helper = helper_of(model)
    return await prepare_turn(
        STORY, world, text, turn=world.turn + 1, seed="s", helper=helper, **options
    )


async def advance(model, world, reply, *claims):
    model.expect("story_advance", account(reply, *((reply, *claim) for claim in claims)))
    return await advance_world(STORY, world, Evidence({"m": reply}), helper_of(model))


async def test_free_text_takes_one_intent_call_and_a_given_intent_none(model):
    model.expect("story_intent", Reading(option="I go to the shed."))
    before = opening_world(STORY)
    stored = before.model_dump_json()

    read = await prepare(model, "I wander over to that hut", before)
    given = await prepare(model, Intent(verb="go", target="shed"), before)

    assert story_calls(model) == ["story_intent"]
    assert read.world == given.world
    assert (read.stage.place.name, read.outcome.flags) == ("the shed", ("moved", "first_visit"))
    assert before.model_dump_json() == stored


async def test_preparing_the_same_turn_again_neither_rolls_nor_ticks(model):
    first = await prepare(model, Intent(verb="do", target="dig"))
    stored = World.model_validate_json(first.world.model_dump_json())

    again = await prepare_turn(
        STORY, stored, "words", turn=1, seed="other", helper=helper_of(model)
    )

    assert again == first
    assert (again.world.time, len(again.world.pending)) == ("23:10", 1)


@pytest.mark.parametrize(
    "answers", [[ProviderError("down")], ["nonsense", '{"option": "I fly."}'], [asyncio.Event()]]
)
async def test_a_failed_intent_call_is_a_plain_action_with_no_check(model, answers):
    model.expect("story_intent", *answers)

    prepared = await prepare(model, "I dig like mad", seconds=0.2)

    assert (prepared.outcome.intent.verb, prepared.outcome.roll) == ("other", None)
    assert "intent_failed" in prepared.outcome.flags
    assert "plain action" in prepared.outcome.diagnostics[0]


async def test_the_escort_answers_the_impossible_and_has_a_stock_answer(model):
    model.always("story_intent", Reading(option="I attempt the impossible."))
    model.expect("story_escort", "Your boots stay in the mud.", ProviderError("down"))

    escorted, stock = await prepare(model, "I fly"), await prepare(model, "I fly")

    assert (escorted.outcome.escort, escorted.world.place) == (
        "Your boots stay in the mud.",
        "yard",
    )
    assert stock.outcome.escort
    assert "escort" in stock.outcome.diagnostics[0]


async def test_a_fateful_action_is_not_read_into_words_without_its_keys(model):
    vault = await walk(STORY, "go shed", "take key", "go yard", "go vault")
    model.always("story_intent", Reading(option="zzlabel"))

    assert (await prepare(model, "I hum a tune", vault)).world.ending is None
    assert (await prepare(model, "I RING it", vault)).world.ending == "rung"


async def test_a_risky_deed_that_no_action_covers_is_rolled(model):
    model.expect("story_intent", Reading(option="I do something else, which is risky."))

    roll = (await prepare(model, "I leap the wall")).outcome.roll

    assert (len(roll.dice), roll.passed) == (2, roll.total >= 7)


async def test_dice_depend_on_the_seed_the_turn_and_the_check_and_are_fair():
    async def dice(seed, *steps):
        return (await walk(STORY, *steps, seed=str(seed))).outcome.roll.dice

    first = [await dice(seed, "do dig") for seed in range(300)]
    faces = Counter(face for pair in first for face in pair)

    assert first[:20] == [await dice(seed, "do dig") for seed in range(20)]
    assert first[:20] != [await dice(seed, "look", "do dig") for seed in range(20)]
    assert first[:20] != [await dice(seed, "risk") for seed in range(20)]
    assert sorted(faces) == [1, 2, 3, 4, 5, 6]
    assert min(faces.values()) > 70


async def test_a_check_gives_its_success_or_its_failure_and_counts_its_bonuses():
    bonuses = [{"when": "has coin", "add": 20, "reason": "luck"}]
    check = {"name": "Leap", "difficulty": 13, "bonuses": bonuses, "failure": {"tell": "Down."}}
    story = gate(actions={"leap": {"label": "Leap", "tell": "Over.", "check": check},
                          "spend": {"label": "Spend", "then": "remove coin"}})  # fmt: skip

    assert told(await walk(story, "do leap")) == ["Over."]
    failed = await walk(story, "do spend", "do leap")
    assert told(failed) == ["Down."]
    assert "refused" in (await walk(story, "do leap", world=failed)).outcome.flags


async def test_a_lock_holds_until_its_condition_does():
    barred = await walk(STORY, "go vault")
    opened = await walk(STORY, "go shed", "take key", "go vault", world=barred)

    assert (barred.place, told(barred)) == ("yard", ["The vault is locked."])
    assert "I go to the vault." not in [choice.text for choice in choices(STORY, barred)]
    assert opened.place == "vault"


async def test_a_known_place_is_reached_in_one_turn_and_each_leg_takes_time():
    vault = await walk(STORY, "go shed", "take key", "go yard", "go vault")

    shed = await walk(STORY, "go shed", world=vault)

    assert (shed.place, shed.minute - vault.minute) == ("shed", 20)


async def test_clocks_tick_with_story_time_and_the_cast_keep_their_schedules():
    midnight = await walk(STORY, "wait", "wait", "wait")
    one = await walk(STORY, *["wait"] * 4, world=midnight)

    assert (midnight.time, told(midnight)) == ("00:00, day 2", ["zzchime"])
    assert [(dial.name, dial.ticks) for dial in stage_of(STORY, midnight).clocks] == [
        ("The bell", 1)
    ]
    assert [who.name for who in stage_of(STORY, midnight).present] == ["the guard"]
    assert stage_of(STORY, one).present == ()
    assert (await walk(STORY, *["wait"] * 6, world=one)).ending == "late"


async def test_an_undercurrent_moves_unseen_and_is_hinted_before_it_is_revealed():
    moved = await walk(STORY, "do bribe", "ask way")
    hinted = await walk(STORY, "look", "look", world=moved)
    revealed = await walk(STORY, "go tunnel", world=hinted)

    assert "flag stirring" in moved.facts
    assert stage_of(STORY, moved).known == ("zzclue",)
    assert told(hinted) == ["zzhint"]
    assert told(revealed) == ["zzplot"]


async def test_a_witness_evades_until_the_testimony_is_unlocked():
    def answer(world):
        return stage_of(STORY, world).present[0].answers[1].text

    evaded = await walk(STORY, "ask way")
    bribed = await walk(STORY, "do bribe", world=evaded)

    assert (told(evaded), answer(evaded)) == (["the guard: Move along."], "Move along.")
    assert answer(bribed) == "zzsays"
    assert "zzclue" in told(await walk(STORY, "ask way", world=bribed))


async def test_a_gated_clue_waits_for_its_gate():
    story = gate(clues={"tunnel": {"text": "zzclue", "needs": "has key"}})

    asked = await walk(story, "do bribe", "ask way")

    assert stage_of(story, asked).known == ()
    assert "zzclue" in told(await walk(story, "go shed", "take key", world=asked))


async def test_choices_are_few_and_all_that_do_not_fit_take_turns():
    story = gate(actions={f"a{n}": {"label": f"Deed {n}"} for n in range(12)})
    world, seen = opening_world(story), set()
    for _ in range(4):
        offered = [choice.text for choice in choices(story, world)]
        assert len(offered) == 7
        assert "I go to the shed." in offered
        seen.update(offered)
        world = await walk(story, "look", world=world)

    assert seen >= {f"Deed {n}" for n in range(12)}


async def test_background_comes_by_place_cast_and_whole_word_mention():
    lore = [
        {"text": "by place", "places": "shed"},
        {"text": "by cast", "cast": "guard"},
        {"text": "by word", "keys": "rat"},
        {"text": "by 词", "keys": "北塔"},
    ]
    story = gate(background=lore)

    def called(world, text):
        return [entry.text for entry in background_of(story, world, text)]

    assert called(opening_world(story), "A pirate.") == ["by cast"]
    assert called(await walk(story, "go shed"), "我去北塔看a RAT") == [
        "by 词",
        "by word",
        "by place",
    ]


async def test_effects_that_cause_each_other_come_to_rest():
    chain = {f"i{n}": {"name": f"i{n}", "then": f"take i{(n + 1) % 1500}"} for n in range(1500)}
    story = gate(
        items=chain | {"key": {"name": "key"}}, actions={"go": {"label": "Go", "then": "take i0"}}
    )

    assert len(stage_of(story, await walk(story, "do go")).inventory) == 1500


async def test_a_confirmed_claim_changes_the_world(model):
    model.always("story_confirm", "Yes")
    world = await walk(STORY, "talk")
    reply = "The guard takes your coin and gives you his hat."

    result = await advance(model, world, reply, ("loses", "coin"), ("gets", "Hat"))

    assert (result.status, result.world.pending) == ("settled", ())
    assert carried(result.world) == ["the seal", "a hat"]
    assert result.world.holders["coin"] == "guard"
    assert result.world.foreground[0].read({"m": reply}) == reply[:-1]
    assert carried(world) == ["a coin", "the seal"]


@pytest.mark.parametrize(
    ("claim", "reason"),
    [
        (("goes_to", "the vault"), "the way to the vault is barred"),
        (("goes_to", "zztunnelname"), "no known way"),
        (("gets", "a sword"), "nobody here holds"),
        (("gets", "the key"), "nobody here holds"),
        (("gets", "zzgem"), "nobody here holds"),
        (("loses", "the seal"), "only by the story's rules"),
    ],
)
async def test_a_claim_against_the_rules_is_reported_and_not_applied(model, claim, reason):
    world = await walk(STORY, "talk")

    result = await advance(model, world, "It all goes your way.", claim)

    assert stage_of(STORY, result.world) == stage_of(STORY, world)
    assert reason in result.diagnostics[0]
    assert "zz" not in result.diagnostics[0]


async def test_a_claim_needs_its_quote_and_its_confirmation(model):
    world = await walk(STORY, "talk")
    model.expect("story_advance", account("", ("You get the hat.", "gets", "hat")))
    model.expect("story_confirm", "No")

    unquoted = await advance_world(STORY, world, Evidence({"m": "He frowns."}), helper_of(model))
    doubted = await advance(model, world, "You would like the hat.", ("gets", "hat"))

    assert carried(unquoted.world) == carried(doubted.world) == carried(world)
    assert "quote" in unquoted.diagnostics[0]
    assert "did not confirm" in doubted.diagnostics[0]


async def test_a_reply_can_tell_open_testimony_but_not_locked(model):
    model.always("story_confirm", "Yes")
    claim = ("tells", "another way in")

    locked = await advance(model, await walk(STORY, "talk"), "He tells you all.", claim)
    opened = await advance(model, await walk(STORY, "do bribe"), "He tells you all.", claim)

    assert stage_of(STORY, locked.world).known == ()
    assert "zzclue" in told(await walk(STORY, "look", world=opened.world))


async def test_somebody_who_leaves_in_a_reply_is_back_in_the_next_scene(model):
    model.always("story_confirm", "Yes")

    left = await advance(
        model, await walk(STORY, "talk"), "The guard walks off.", ("leaves", "guard")
    )

    assert stage_of(STORY, left.world).present == ()
    assert stage_of(STORY, await walk(STORY, "go shed", "go yard", world=left.world)).present


async def test_a_failed_advance_leaves_the_world_pending(model):
    world = await walk(STORY, "talk")
    model.expect("story_advance", ProviderError("down"))

    result = await advance_world(STORY, world, Evidence({"m": "Rain falls."}), helper_of(model))

    assert (result.status, result.world) == ("pending", world)


async def test_a_locked_doors_label_does_not_stand_for_the_way_round_it():
    door = {"to": "vault", "label": "I open the door.", "needs": "has key"}
    places = {
        "yard": {"name": "the yard", "exits": [door, "shed"]},
        "shed": {"name": "the shed", "exits": ["yard", "vault"]},
        "vault": {"name": "the vault"},
    }
    story = gate(places=places)

    def offered(world):
        return [choice.text for choice in choices(story, world)]

    assert "I open the door." in offered(opening_world(story))
    back = await walk(story, "go shed", "go yard")
    assert "I open the door." not in offered(back)
    assert "I go to the vault." in offered(back)


async def test_a_small_model_is_not_asked_to_escort():
    small = ScriptedModel(name="tiny-1b")
    small.expect("story_intent", Reading(option="I abandon this story."))

    outcome = (await prepare(small, "I sail away")).outcome

    assert (story_calls(small), outcome.diagnostics) == (["story_intent"], ())
    assert "reason to stay" in outcome.escort
