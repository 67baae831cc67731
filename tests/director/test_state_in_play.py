"""What the director notes, and how it reaches the Actor and the player."""

import asyncio

import pytest

from greenroom.errors import InvalidInput
from greenroom.slots.module import Module
from greenroom.worldbook.book import Book, Entry
from tests.conftest import LIA
from tests.director.scenes import (
    OWED,
    PLAN,
    PROMISE,
    UPDATE,
    changes,
    directed,
    next_tail,
    noted,
    notes,
    plan,
    purposes,
    turn,
)
from tests.support import on_both_databases, play

STOLEN = "I stole the bell rope."
SECRET = {"quote": STOLEN, "text": "Sam stole the bell rope.", "kind": "secret"}
SECRET |= {"known_by": ["Sam", "Lia"]}


@on_both_databases
async def test_a_promise_enters_the_state_and_only_later_prompts(room, model):
    chat = await directed(room, model)

    await turn(chat, model, PROMISE, commitments=[OWED])

    assert "Sam will return" not in model.prompts("act")[0]
    [owed] = (await notes(chat))["commitments"]
    assert (owed["status"], owed["message"]) == ("open", (await chat.messages())[1].id)
    assert "Still owed, by Sam, due dawn: Sam will return the key." in await next_tail(chat, model)


async def test_the_actor_is_told_who_does_not_know_a_secret_until_they_learn_it(room, model):
    chat = await directed(room, model)
    entrance = {"quote": "Bram comes in.", "entered": ["Bram"]}
    await turn(chat, model, STOLEN, "Bram comes in.", facts=[SECRET], scene=[entrance])
    assert "(known only to Sam, Lia; not to Bram)" in await next_tail(chat, model)

    told = {"quote": "I tell Bram everything.", "id": "f1", "who": ["Bram"]}
    await turn(chat, model, "I tell Bram everything.", learned=[told])

    assert "(known only to Sam, Lia, Bram)" in await next_tail(chat, model)


async def test_who_knows_several_things_is_said_once(room, model):
    chat = await directed(room, model)
    knowers = {"A ring is lost.": ["Sam"], "A bell is cracked.": [], "A map is forged.": ["Sam"]}
    facts = [{"quote": text, "text": text, "known_by": who} for text, who in knowers.items()]
    await turn(chat, model, " ".join(knowers), facts=facts)

    tail = await next_tail(chat, model)

    hidden = "- Known only to Sam; not to Lia:\n  - A map is forged.\n  - A ring is lost.\n"
    assert f"{hidden}- A bell is cracked.\n" in tail


async def test_later_modules_find_the_scene_on_the_turn(room, model):
    seen = []

    class Watcher(Module):
        name = "watcher"

        async def set_stage(self, turn):
            seen.append(turn.scene)

    chat = await directed(room, model, Watcher())
    said = "At dusk we climb the tower and bolt the door."
    scene = {"quote": said, "place": "the tower", "time": "dusk"}
    door = {"quote": said, "text": "The door is bolted.", "name": "door", "value": "bolted"}
    await turn(chat, model, said, scene=[scene], facts=[door])
    door = {"quote": "I open it again.", "text": "It is open.", "name": "Door", "value": "open"}
    await turn(chat, model, "I open it again.", facts=[door])
    await next_tail(chat, model)

    assert (seen[0].place, seen[0].present) == (None, None)
    assert (seen[1].place, seen[1].present) == ("the tower", ("Lia", "Sam"))
    assert seen[1].facts == {"time": "dusk", "door": "bolted"}
    assert seen[2].facts == {"time": "dusk", "Door": "open"}


async def test_a_change_that_the_text_does_not_show_is_set_aside(room, model):
    chat = await directed(room, model)
    invented = {"quote": "Lia draws a sword.", "text": "Lia is armed."}
    from_persona = {"quote": "Sam was raised by lighthouse keepers.", "text": "Lia was raised so."}
    misquoted = {**OWED, "quote": "i promise to return the key by the dawn"}

    await turn(chat, model, PROMISE, facts=[invented, from_persona], commitments=[misquoted])

    assert (await noted(chat, "facts"), await noted(chat, "commitments")) == ([], [OWED["text"]])
    assert "lighthouse" not in model.prompts(UPDATE)[0]
    report = (await play(chat, model, "On.", "Yes.")).receipt.modules["director"]
    assert "2 change(s) were set aside" in report["last_run"]["notes"][0]


async def test_the_cards_opening_situation_is_evidence_on_the_first_run(room, model):
    card = LIA.model_copy(update={"scenario": "{{user}} owes {{char}} a candle."})
    chat = await directed(room, model, card=card)
    owed = {"quote": "Sam owes Lia a candle.", "text": "A candle."}

    await turn(chat, model, "Hello.", commitments=[owed])

    assert await noted(chat, "commitments") == ["A candle."]


async def test_a_kept_promise_leaves_the_prompt_but_stays_readable(room, model):
    chat = await directed(room, model)
    await turn(chat, model, PROMISE, commitments=[OWED])

    kept = {"quote": "I hand it back.", "id": "c1", "status": "kept"}
    await turn(chat, model, "I hand it back.", settled=[kept])

    assert (await notes(chat))["commitments"][0]["status"] == "kept"
    assert "Still owed" not in await next_tail(chat, model)


async def test_the_state_is_bounded_and_what_bears_on_the_moment_comes_first(room, model):
    chat = await directed(room, model, state_tokens=120)
    await turn(
        chat,
        model,
        "A quokka lives here.",
        facts=[{"quote": "A quokka lives here.", "text": "A quokka lives here."}],
    )
    pinned = (await notes(chat))["facts"][0]["id"]
    await chat.derived("facts").correct(pinned, pinned=True)
    for batch in range(5):
        things = [f"Crate{batch}x{n} holds z{batch}{n}nc." for n in range(15)]
        await turn(chat, model, " ".join(things), facts=[{"quote": t, "text": t} for t in things])
    await play(chat, model, "Quiet.", "Yes.")

    tail = await next_tail(chat, model, "Where is the z23nc?")

    facts = await noted(chat, "facts")
    assert len(facts) == 61 and "Crate0x0 holds z00nc." not in facts
    assert tail.splitlines()[3:5] == ["- A quokka lives here.", "- Crate2x3 holds z23nc."]
    receipt = await chat.receipt()
    assert next(s.tokens for s in receipt.sections if s.name == "state") <= 125
    assert len(receipt.modules["director"]["left_out"]) > 40


async def test_too_many_open_commitments_lapse_in_the_open(room, model):
    chat = await directed(room, model)
    for batch in range(4):
        debts = [f"I owe p{batch}x{n}." for n in range(20)]
        await turn(
            chat, model, " ".join(debts), commitments=[{"quote": d, "text": d} for d in debts]
        )

    state = await notes(chat)
    assert sum(item["status"] == "open" for item in state["commitments"]) == 36
    assert state["commitments"][-1]["text"] == "I owe p3x19."
    assert "lapsed" in state["last_run"]["notes"][0]


async def test_a_turn_never_waits_for_a_director_that_hangs(room, model):
    chat = await directed(room, model)
    asked, answer = asyncio.Event(), asyncio.Event()
    model.expect(UPDATE, lambda _: asked.set() or [answer, changes(commitments=[OWED])])
    await play(chat, model, PROMISE, "Good.")
    waiting = asyncio.ensure_future(chat.wait())
    await asked.wait()

    results = [await play(chat, model, said, "Yes.") for said in ("Second.", "Third.")]
    answer.set()
    await asyncio.gather(waiting, chat.wait())

    assert [[call.purpose for call in r.receipt.calls] for r in results] == [["act"], ["act"]]
    _, second = model.prompts(UPDATE)
    assert "Second." in second and "Third." in second and "Good." not in second


@on_both_databases
async def test_a_correction_outlives_updates_and_swipes_and_can_be_taken_back(room, model):
    chat = await directed(room, model)
    await turn(chat, model, PROMISE, commitments=[OWED])
    [owed] = await chat.derived("commitments").items()
    await chat.derived("commitments").correct(owed["id"], text="Sam will bring the key at noon.")

    model.expect("act", "Lia frowns.")
    model.expect(UPDATE, changes(commitments=[{**OWED, "text": "Worded otherwise."}]))
    await chat.regenerate()
    await chat.wait()
    await turn(chat, model, "On.")

    assert "bring the key at noon" in model.prompts(UPDATE)[-1]
    assert "bring the key at noon" in await next_tail(chat, model)
    await chat.derived("commitments").restore(owed["id"])
    assert await noted(chat, "commitments") == ["Worded otherwise."]


async def test_a_corrected_place_holds_until_the_story_moves_on(room, model):
    chat = await directed(room, model)
    await turn(chat, model, "We go down.", scene=[{"quote": "We go down.", "place": "the crypt"}])
    await chat.derived("scene").correct((await notes(chat))["scene"]["id"], place="the cellar")

    await turn(chat, model, "It is damp.", scene=[{"quote": "It is damp.", "place": "Crypt"}])
    assert (await notes(chat))["scene"]["place"] == "the cellar"

    await turn(chat, model, "We go up.", scene=[{"quote": "We go up.", "place": "the roof"}])
    assert (await notes(chat))["scene"]["place"] == "the roof"


async def test_what_the_player_adds_can_be_settled_reopened_and_deleted(room, model):
    chat = await directed(room, model)
    owed = chat.derived("commitments")
    added = await owed.add(text="Sam owes Lia a pie.")
    assert "owes Lia a pie" in await next_tail(chat, model)

    kept = {"quote": "I bring the pie.", "id": "c1", "status": "kept"}
    await turn(chat, model, "I bring the pie.", settled=[kept])
    assert (await owed.items())[0]["status"] == "kept"
    assert (await owed.correct(added["id"], status="open"))["status"] == "open"
    await owed.delete(added["id"])

    assert await owed.items() == []
    with pytest.raises(InvalidInput, match="text"):
        await owed.add(text="x" * 401)


async def test_steering_reaches_the_actor_at_once_wakes_the_director_and_is_taken_up(room, model):
    chat = await directed(room, model, wake_every=50, wake_on_cues=False)
    await turn(chat, model, "Hello.")
    await chat.derived("steering").add(text="Bring the guard back.")
    model.expect(UPDATE, changes(direction="Let the guard's dog find them first."))

    await chat.wait()
    await chat.wait()

    assert purposes(model) == [PLAN, UPDATE, PLAN, UPDATE]
    assert "Bring the guard back." in model.prompts(PLAN)[-1]
    tail = await next_tail(chat, model)
    assert "Bring the guard back." in tail and "dog find them" in tail

    await play(chat, model, "I wait.", "The guard strolls back.")
    await chat.derived("steering").add(text="Slow down.")
    met = {"quote": "The guard strolls back.", "id": "s1", "status": "kept"}
    model.expect(UPDATE, changes(settled=[met]))
    await chat.wait()

    assert [item["status"] for item in (await notes(chat))["steering"]] == ["taken_up", "active"]
    tail = await next_tail(chat, model)
    assert "Slow down." in tail and "guard" not in tail


@pytest.mark.parametrize("turns_before", [0, 3])
async def test_steering_lapses_after_its_turns_unless_it_is_pinned(room, model, turns_before):
    chat = await directed(room, model, steering_turns=2)
    for _ in range(turns_before):
        await play(chat, model, "On.", "Yes.")
    steer = await chat.derived("steering").add(text="Slow down.")

    told = ["Slow down." in await next_tail(chat, model) for _ in range(4)]
    await chat.derived("steering").correct(steer["id"], pinned=True)

    assert told == [True, True, False, False]
    assert "Slow down." in await next_tail(chat, model)


async def test_helpers_write_in_the_chats_language(room, model):
    chat = await directed(room, model)
    model.expect(PLAN, plan("manage_callbacks"))
    model.expect("manage_callbacks", "记下这个约定。")
    owed = {"quote": "天亮前一定把钥匙还给你", "text": "山姆答应天亮前还钥匙。"}

    await turn(chat, model, "“我天亮前一定把钥匙还给你。”", "莉娅点了点头。", commitments=[owed])

    assert all("in Chinese" in model.prompts(purpose)[0] for purpose in purposes(model))
    assert owed["text"] in await next_tail(chat, model)


async def test_the_player_can_strike_out_the_directors_note(room, model):
    chat = await directed(room, model)
    model.expect(PLAN, plan("direct_scene"))
    model.expect("direct_scene", "Stay close.")
    await turn(chat, model, "Hello.", direction="Keep the camera near Lia.")
    assert "camera" in await next_tail(chat, model)

    [note] = await chat.derived("direction").items()
    await chat.derived("direction").delete(note["id"])

    assert "camera" not in await next_tail(chat, model)


async def test_in_the_default_scenario_lore_can_wait_for_a_place(room, model, lia):
    entry = {"constant": True, "content": "Bats sleep here.", "when": {"places": ["belfry"]}}
    book = await room.worldbooks.create(Book(name="Tower", entries=[Entry(uid=0, **entry)]))
    chat = await room.start_chat(lia, scenario="agentic-worldbook", worldbooks=[book.id])
    model.expect(PLAN, plan())

    await turn(chat, model, "We go up.", scene=[{"quote": "We go up.", "place": "the belfry"}])
    result = await play(chat, model, "Well?", "Hm.")

    assert ["Bats sleep" in prompt for prompt in model.prompts("act")] == [False, True]
    assert [call.purpose for call in result.receipt.calls] == ["act"]
