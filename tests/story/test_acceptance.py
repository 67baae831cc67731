"""Deferred acceptance, through whole chats."""

import asyncio

import pytest
import sqlalchemy as sa

from greenroom import Greenroom, Scenario
from greenroom.errors import ProviderError
from greenroom.store.tables import records
from greenroom.story.module import StoryMode
from greenroom.story.prepare import Reading
from tests.story.stage_kit import account, judgement, pick, plan, quiet_helpers, story_calls, view
from tests.support import connect, everything_stored, first_text, on_both_databases, play

OPEN_ENDED = {"objectives": {}}


def stored(settings, kind="story"):
    with connect(settings) as db:
        query = sa.select(records.c.id, sa.cast(records.c.data, sa.Text)).where(
            records.c.kind == kind
        )
        return db.execute(query.order_by(records.c.last)).all()


def tail(model):
    return [r for r in model.requests if r.purpose == "act"][-1].messages[-1].tail


def report(result):
    return result.receipt.modules["story"]


def quoting_the_reply(request):
    return account(request.messages[0].text.splitlines()[-1])


def believing(sentence):
    return lambda r: (
        judgement("happened", sentence) if sentence in r.messages[0].text else judgement()
    )


async def journal(chat):
    return [line["text"] for line in (await view(chat))["journal"]]


async def stopped(chat, model, run):
    model.expect("act", ["You set to work", asyncio.Event()])
    running = run()
    await first_text(running)
    await chat.stop()
    return await running


async def test_a_turn_is_stored_pending_and_its_own_reply_is_not_settled(game, model, settings):
    result = await play(game, model, "Hello there", "The guard falls.")

    assert report(result)["waiting_for_acceptance"]
    assert story_calls(model) == ["story_intent"]
    assert len(stored(settings)) == 1
    assert "The guard falls" not in stored(settings)[0][1]
    assert list(result.choices) == await game.choices()


@on_both_databases
async def test_only_the_saved_text_settles_and_never_the_stream_or_the_next_input(start, model):
    game = await start(deal_every_turns=1)
    model.always("story_settle", believing("The guard falls"))
    model.always("story_advance", lambda r: quoting_the_reply(r))
    model.expect("act", "The guard falls.")
    reply = (await pick(game, "shed")).message
    await game.wait()
    await game.edit(reply.id, "The guard stops you.")
    since = len(model.requests)
    model.expect(
        "story_advance", account("The guard stops you.", ("The guard stops you", "is_stopped", ""))
    )

    await game.send("The guard falls, I insist")

    seen = await game.author_view()
    read = [
        r.messages[0].text
        for r in model.requests[since:]
        if r.purpose in ("story_advance", "story_settle")
    ]
    assert {"story_advance", "story_settle"} <= set(story_calls(model, since))
    assert all("The guard stops you." in text and "I insist" not in text for text in read)
    assert (seen["narrative"]["done"], seen["world"]["place"]) == ([], "yard")
    assert await journal(game) == ["The guard stops you"]


async def test_a_proved_objective_fires_its_effects_and_opens_its_reward(start, model):
    game = await start(deal_every_turns=1)
    model.always("story_settle", believing("The guard falls"))

    await play(game, model, "Boo", "The guard falls.", "Oh dear", "He groans.")

    seen = await game.author_view()
    assert (seen["narrative"]["done"], seen["narrative"]["debts"]) == (["fall"], {"thanks": 1})
    assert "flag fallen" in seen["world"]["facts"]


@on_both_databases
async def test_a_failed_actor_leaves_the_envelope_byte_identical(game, model, settings):
    await game.send("Hello")
    before, shown = stored(settings), await view(game)
    model.expect("story_intent", Reading(option="I dig in the mud."))
    model.expect("act", ProviderError("down"))

    with pytest.raises(ProviderError):
        await game.send("I start digging")

    assert (stored(settings), stored(settings, "story_candidate")) == (before, [])
    assert await view(game) == shown
    failed, since = tail(model), len(model.requests)
    retried = await game.regenerate()
    assert (tail(model), story_calls(model, since)) == (failed, [])
    assert (report(retried)["turn"], (await view(game))["time"]) == (2, "23:20")


async def test_words_that_got_no_reply_are_not_played(game, model):
    model.expect("act", ProviderError("down"))
    with pytest.raises(ProviderError):
        await pick(game, "shed")

    await game.send("On second thoughts, I stay")

    assert ((seen := await view(game))["turn"], seen["place"]["name"]) == (1, "the yard")


async def test_regenerate_calls_no_story_model_writes_nothing_and_keeps_roll_and_beat(
    game, model, settings
):
    await game.send("Hello")
    first = await pick(game, "dig")
    before, briefed, since = stored(settings), tail(model), len(model.requests)

    again = await game.regenerate()

    assert (story_calls(model, since), stored(settings), tail(model)) == ([], before, briefed)
    assert report(again)["roll"] == report(first)["roll"] is not None
    assert again.choices == first.choices


async def test_a_swipe_loses_no_settlement_and_an_old_swipe_needs_no_call(game, model):
    model.always("story_advance", quoting_the_reply)
    await play(game, model, "Hello", "A cock crows.")
    first = await play(game, model, "And then?", "A cart arrives.")
    await game.wait()
    model.expect("act", "A dog barks.")
    await game.regenerate()
    await game.wait()
    await pick(game, "dig")
    assert await journal(game) == ["A cock crows", "A dog barks"]

    await game.select(first.message.id)
    since = len(model.requests)
    await pick(game, "dig")

    assert await journal(game) == ["A cock crows", "A cart arrives"]
    assert story_calls(model, since) == []


async def test_edit_then_regenerate_gets_the_previous_stage_and_no_roll(game, model, settings):
    await pick(game, "shed")
    await pick(game, "yard")
    await pick(game, "shed")
    said = (await game.messages())[-2]
    before, since = stored(settings), len(model.requests)

    result = await game.edit_and_regenerate(said.id, "I dig in the mud.")

    assert (story_calls(model, since), stored(settings)) == ([], before)
    assert (report(result)["roll"], report(result)["flags"]) == (None, ["take_back"])
    assert "Place: the yard" in tail(model)
    assert list(result.choices) == await game.choices()
    await game.send("Well?")
    assert "did dig" not in (await game.author_view())["world"]["facts"]


async def test_continuing_and_impersonating_move_nothing(game, model, settings):
    model.always("impersonate", "I wave.")
    await pick(game, "bribe")
    before, since = stored(settings), len(model.requests)

    await game.continue_reply()
    await game.impersonate()

    assert (story_calls(model, since), stored(settings)) == ([], before)
    assert "zzsays" not in model.prompts("impersonate")[0]


async def test_an_older_position_never_overwrites_a_newer_one(game):
    await game.send("Hello")
    newest = (await pick(game, "shed")).message
    shown = await view(game)

    await game.rewind(2)
    assert (await view(game))["turn"] == 0
    await pick(game, "bribe")
    await game.select(newest.id)

    assert await view(game) == shown


async def test_taking_a_turn_back_does_not_change_its_roll(game):
    first = await pick(game, "dig")
    await game.rewind()

    assert report(await pick(game, "dig"))["roll"] == report(first)["roll"]


async def test_a_changed_anchor_rebuilds_with_the_same_roll_and_no_second_intent_call(game, model):
    model.always("story_advance", quoting_the_reply)
    earlier = await play(game, model, "Hello", "A cock crows.")
    model.expect("story_intent", Reading(option="I dig in the mud."))
    rolled = report(await play(game, model, "I scrabble about", "Mud flies up."))["roll"]

    await game.edit(earlier.message.id, "A bell tolls.")
    assert ((await view(game))["roll"], await journal(game)) == (rolled, [])
    since = len(model.requests)
    result = await pick(game, "shed")

    assert await journal(game) == ["A bell tolls", "Mud flies up"]
    assert "story_intent" not in story_calls(model, since)
    assert (report(result)["turn"], result.receipt.warnings) == (3, [])


async def test_editing_the_players_last_message_plays_its_new_words(game):
    await game.send("Hello")
    await pick(game, "shed")

    await game.edit((await game.messages())[-2].id, "I dig in the mud.")
    await game.send("Well?")

    world = (await game.author_view())["world"]
    assert (world["turn"], world["place"], "did dig" in world["facts"]) == (3, "yard", True)


async def test_a_turn_whose_reply_is_deleted_never_happened(game):
    await pick(game, "bribe")
    await game.delete_message((await pick(game, "shed")).message.id)

    await game.send("Hello")

    world = (await game.author_view())["world"]
    assert (world["turn"], world["place"], "flag friend" in world["facts"]) == (2, "yard", True)


async def test_an_edit_behind_the_anchors_is_not_resettled_and_offers_a_rewind(game, model):
    model.always("story_advance", quoting_the_reply)
    old = (await play(game, model, "Hello", "A cock crows.")).message
    await play(game, model, "Two", "A cart arrives.", "Three", "A dog barks.")

    await game.edit(old.id, "A bell tolls.")
    result = await game.send("Four")

    assert not any("A bell tolls" in prompt for prompt in model.prompts("story_advance"))
    assert (report(result)["rewind_to"], report(result)["turn"]) == (old.id, 4)
    assert "rewind" in result.receipt.warnings[0]
    assert await journal(game) == ["A cart arrives", "A dog barks"]


@on_both_databases
async def test_what_helpers_wrote_from_a_deleted_message_is_gone_for_good(start, model, settings):
    game = await start(OPEN_ENDED, deal_every_turns=9)
    model.always("story_advance", quoting_the_reply)
    await game.edit((greeting := (await game.messages())[0]).id, "A xylophone plays.")
    model.expect("story_plan", plan("Bring back the xylophone."))
    for _ in range(4):
        await game.send("Hello")
        await game.wait()
    assert "xylophone" in tail(model)

    await game.delete_message(greeting.id)
    await game.wait()
    await game.send("Hello")

    assert "xylophone" not in model.prompts("act")[-1]
    assert "xylophone" not in everything_stored(settings)


async def test_with_the_candidate_ready_a_turn_waits_for_one_call_two_or_none(start, model):
    game = await start(deal_every_turns=1)

    async def waited_for(turn):
        await game.wait()
        result = await turn()
        assert report(result)["candidate"] == "ready"
        return [call.purpose for call in result.receipt.calls if call.purpose != "act"]

    await game.send("Hello")
    assert await waited_for(lambda: game.send("Nice night")) == ["story_intent"]
    assert await waited_for(lambda: pick(game, "dig")) == []
    assert await waited_for(lambda: pick(game, "shed")) == []
    model.expect("story_intent", Reading(option="I abandon this story."))
    assert await waited_for(lambda: game.send("I emigrate")) == ["story_intent", "story_escort"]
    assert "The ground holds on." in tail(model)


async def test_looking_ahead_changes_no_state_and_gives_the_same_story(start, model, settings):
    model.always("story_advance", quoting_the_reply)
    model.always("story_settle", believing("Nothing stirs"))
    seen = []
    for look_ahead in (True, False):
        game = await start(look_ahead=look_ahead)
        for words in ("bribe", "another way", "weather", "shed", "key"):
            await pick(game, words)
            before = stored(settings), await view(game)
            await game.wait()
            assert (stored(settings), await view(game)) == before
        whole = await game.author_view()
        seen.append((whole["world"]["facts"], whole["objectives"], await journal(game)))

    assert seen[0] == seen[1]


async def test_a_turn_joins_the_look_ahead_that_is_under_way(game, model):
    await game.send("Hello")
    begun, release = asyncio.Event(), asyncio.Event()
    model.expect("story_advance", lambda _: begun.set() or [release, account()])
    waiting = asyncio.create_task(game.wait())
    await begun.wait()

    turn = game.send("And then?")
    await turn.accepted
    release.set()
    await turn

    assert story_calls(model)[:3] == ["story_intent", "story_advance", "story_intent"]
    await waiting


async def test_past_its_deadline_a_reply_stays_pending_and_turns_settle_oldest_first(start, model):
    game = await start(candidate_seconds=0.2)
    model.always("story_advance", quoting_the_reply)
    model.expect("story_advance", asyncio.Event())

    late = await play(game, model, "One", "A cock crows.", "Two", "A cart arrives.")
    assert (report(late)["candidate"], report(late)["unsettled_turns"]) == ("late", 1)
    assert "stays pending" in late.receipt.warnings[0]
    await game.wait()
    await game.send("Three")

    assert await journal(game) == ["A cock crows", "A cart arrives"]


async def test_a_failed_settlement_keeps_all_its_evidence_for_a_bounded_number_of_tries(
    start, model
):
    game = await start(deal_every_turns=2, settle_tries=2)
    model.always("story_settle", ProviderError("down"))
    await play(game, model, "One", "A cock crows.", "Two", "A cart arrives.")

    first, second, _ = [await game.send(text) for text in ("Three", "Four", "Five")]

    tries = [prompt for prompt in model.prompts("story_settle") if "A cock crows." in prompt]
    assert len(tries) == 2
    assert all("A cart arrives." in prompt for prompt in tries)
    assert "not settled yet" in first.receipt.warnings[0]
    assert "without counting it" in second.receipt.warnings[-1]
    assert (await game.author_view())["narrative"]["starvation"] == {}


async def test_a_rebranch_runs_only_when_a_settlement_asks_for_it(start, model):
    game = await start(deal_every_turns=1)
    await play(game, model, "One", "A cock crows.", "Two", "The owl is shot dead.")
    assert "story_rebranch" not in story_calls(model)
    model.expect("story_settle", judgement("ruled_out", "The owl is shot dead."))

    await game.send("Three")

    assert story_calls(model).count("story_rebranch") == 1
    assert "A new way." in tail(model)
    assert "A door bangs." in tail(model)


async def test_a_stopped_turn_keeps_its_roll_through_a_swipe_and_counts_once_played_on(
    game, model, settings
):
    [dig] = [choice.id for choice in await game.choices() if "dig" in choice.text]
    cut = await stopped(game, model, lambda: game.choose(dig))
    assert (stored(settings), (await view(game))["turn"]) == ([], 0)

    again = await game.regenerate()
    assert report(again)["roll"] == report(cut)["roll"] == (await view(game))["roll"]
    await game.send("Well?")

    world = (await game.author_view())["world"]
    assert (world["turn"], "did dig" in world["facts"]) == (2, True)


async def test_an_old_edit_does_not_change_how_a_stopped_turn_was_read(game, model):
    await play(game, model, "One", "A cock crows.", "Two", "A cart arrives.")
    model.expect("story_intent", Reading(option="I go to the shed."))
    await stopped(game, model, lambda: game.send("I wander off"))

    await game.edit((await game.messages())[0].id, "A new opening.")
    await game.send("Well?")

    assert (await view(game))["place"]["name"] == "the shed"


async def test_a_player_who_stops_every_reply_loses_no_turn(game, model):
    await stopped(game, model, lambda: game.send("I bribe the guard."))
    for number in range(14):
        await stopped(game, model, lambda number=number: game.send(f"Remark {number}"))

    await game.send("At last")

    world = (await game.author_view())["world"]
    assert (world["turn"], "flag friend" in world["facts"]) == (16, True)
    assert story_calls(model).count("story_intent") == 15


async def test_turns_played_in_another_scenario_cost_nothing_on_the_way_back(game, model):
    await pick(game, "shed")
    await game.configure(scenario="direct")
    await play(game, model, *["Hello", "Good evening."] * 8)
    await game.configure(scenario="bare")

    await pick(game, "key")

    assert story_calls(model) == ["story_advance"]
    assert ((seen := await view(game))["turn"], len(seen["inventory"])) == (2, 3)


async def test_a_stopped_turn_counts_after_a_restart_too(settings, model):
    quiet_helpers(model)
    model.always("act", "Rain falls.")
    async with Greenroom(settings, model=model) as room:
        game = await room.start_chat(story="north-tower")
        await stopped(game, model, lambda: game.send("I go to the archive."))
    async with Greenroom(settings, model=model) as room:
        game = await room.chat(game.id)
        await game.send("Hello")

        assert ((seen := await view(game))["turn"], seen["place"]["name"]) == (2, "the archive")


@pytest.mark.parametrize("damage", ['{"world": 7}', "null", "{not json"])
async def test_a_damaged_envelope_is_rebuilt_from_the_one_before(game, room, settings, damage):
    await pick(game, "bribe")
    await pick(game, "shed")
    with connect(settings) as db:
        db.execute(
            sa.text("UPDATE records SET data = :data WHERE kind = 'story' AND last = 3"),
            {"data": damage},
        )
        db.commit()
    room.scenarios.add(Scenario("bare", [StoryMode()]))

    result = await game.send("I take the key.")

    assert "damaged" in result.receipt.warnings[0]
    assert [item["name"] for item in (await view(game))["inventory"]] == ["the key", "the seal"]


async def test_any_card_can_turn_to_story_midway(chat, model):
    await play(chat, model, *["Hello", "Good evening."] * 6)
    quiet_helpers(model)
    await chat.configure(scenario="story")

    result = await play(chat, model, "What now?", "Lia shrugs.")

    assert story_calls(model) == ["story_plan", "story_intent"]
    assert (report(result)["turn"], bool(result.choices)) == (1, True)
    assert "Have it start to rain." in tail(model)


async def test_the_map_has_the_places_that_were_visited_or_seen(game):
    await pick(game, "shed")
    await pick(game, "yard")

    yard, shed, vault = (await view(game))["map"]

    assert yard["exits"] == [
        {"to": "the shed", "locked": False},
        {"to": "the vault", "locked": True},
    ]
    assert (yard["here"], shed["here"]) == (True, False)
    assert vault == {"name": "the vault", "here": False, "visited": False, "exits": []}


async def test_a_fork_goes_on_from_the_same_world(game):
    await pick(game, "shed")

    fork = await game.fork()
    await pick(fork, "key")

    assert len((await view(fork))["inventory"]) == 3
    assert len((await view(game))["inventory"]) == 2


async def test_after_an_ending_there_are_no_choices_and_no_helper_calls(game, model):
    for words in ("shed", "key", "yard", "vault"):
        await pick(game, words)
    last = await pick(game, "zzlabel")
    assert (last.choices, report(last)["ending"]) == ((), "zzendingname")
    await game.wait()
    since = len(model.requests)

    await game.send("And after that?")

    assert story_calls(model, since) == []
    assert "epilogue" in tail(model)


async def test_the_player_corrects_the_journal_and_the_plans(start, model):
    game = await start(OPEN_ENDED)
    await game.send("Hello")
    [beat] = await game.derived("story_plans").items()

    await game.derived("story_plans").correct(beat["id"], text="Have it snow.")
    await game.derived("story_journal").add(text="I owe the guard a drink.")
    await game.send("Brr")

    assert "Have it snow." in tail(model)
    assert "Have it start to rain." not in tail(model)
    assert "I owe the guard a drink." in tail(model)


async def test_macros_are_the_authors_alone_and_the_prefix_stands_still(start, model):
    game = await start(OPEN_ENDED)
    model.expect("story_plan", plan("Say {{user}} aloud."))

    await game.send("What mud!")
    assert "Say {{user}} aloud." in tail(model)
    assert "The mud is ancient." in tail(model)
    await pick(game, "shed")

    first, second = (request.system for request in model.requests if request.purpose == "act")
    assert first == second
    assert all(
        text in first for text in ("Sam must get past", "Nobody can fly.", "The year is 1200.")
    )


async def test_an_envelope_does_not_grow_with_the_chat(start, model, settings):
    game = await start(OPEN_ENDED | {"minutes_per_turn": 0}, deal_every_turns=1)
    model.always("story_advance", quoting_the_reply)
    model.always("story_settle", believing("Nothing stirs"))

    for _ in range(50):
        await game.send("Hello")

    sizes = [len(data) for _, data in stored(settings)]
    assert max(sizes[40:]) < max(sizes[15:25]) * 1.05


async def test_the_choices_at_an_unanswered_message_are_those_that_will_be_played(game, model):
    await game.send("Hello")
    await game.wait()
    before = await view(game)
    await pick(game, "shed")

    await game.select((await game.messages())[-2].id)

    assert await view(game) == before
    since = len(model.requests)
    assert report(await pick(game, "dig"))["roll"]
    assert story_calls(model, since) == []


@pytest.mark.parametrize(
    ("walk", "claim", "words"),
    [((), ("goes_to", "the shed"), "shed"), (("shed",), ("gets", "the key"), "key")],
)
async def test_a_choice_that_the_last_reply_has_fulfilled_is_not_refused(
    game, model, walk, claim, words
):
    for step in walk:
        await pick(game, step)
    await play(game, model, "Hello", "It is done at once.")
    model.expect("story_advance", account("", ("It is done at once", *claim)))

    result = await pick(game, words)

    assert "story_confirm" in story_calls(model)
    assert (report(result)["flags"], (await view(game))["place"]["name"]) == ([], "the shed")


async def test_the_actor_is_told_the_way_of_a_long_walk_and_what_the_player_carries(game, model):
    for words in ("shed", "key"):
        await pick(game, words)
    await pick(game, "yard")
    await pick(game, "vault")

    await game.send("I go to the shed.")

    assert "come back to the shed, by way of the yard." in tail(model)
    assert "the key: zzkey" in tail(model)


async def test_free_text_is_read_as_an_answer_to_the_kept_reply(game, model):
    asked = await play(game, model, "Hello", "Shall we dig?")
    await game.edit(asked.message.id, "Shall we try the shed?")

    await game.send("Yes, let's")

    assert "Shall we try the shed?" in model.prompts("story_intent")[-1]
    assert "Shall we dig?" not in model.prompts("story_intent")[-1]


async def test_a_planned_beat_stays_in_its_place_and_the_next_place_gets_its_own(start, model):
    game = await start(OPEN_ENDED)
    model.expect("story_plan", plan("Have the guard yawn."), plan("Have a rake fall."))
    await game.send("Hello")
    assert "Have the guard yawn." in tail(model)

    await pick(game, "shed")
    assert "Have the guard yawn." not in tail(model)
    await pick(game, "key")
    await game.send("Anyone here?")

    assert "Have a rake fall." in tail(model)
    assert story_calls(model).count("story_plan") == 2
