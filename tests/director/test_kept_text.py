"""The state follows the kept text: through swipes, edits, deletes, damage and imports."""

import pytest
import sqlalchemy as sa

from greenroom.store.tables import chats, records
from tests.conftest import LIA
from tests.director.scenes import (
    OWED,
    PLAN,
    PROMISE,
    REPAIR,
    UPDATE,
    changes,
    directed,
    mount,
    next_tail,
    noted,
    notes,
    plan,
    purposes,
    turn,
)
from tests.support import chat_log, connect, everything_stored, on_both_databases, play

PET = "Lia shows you her quokka."
FACT = {"quote": PET, "text": "Lia keeps a quokka."}


@pytest.fixture
async def chat(room, model):
    """Its messages: a greeting, the promise, the pet, and a turn of small talk."""
    chat = await directed(room, model)
    reply = f"The candle flickres. {PET}"
    await turn(chat, model, PROMISE, reply, commitments=[OWED], facts=[FACT])
    await turn(chat, model, "Nice weather.", "Quite.")
    return chat


async def message(chat, index):
    return (await chat.messages())[index].id


@on_both_databases
async def test_a_swipe_falls_back_and_going_back_restores_the_state_for_free(room, model):
    chat = await directed(room, model)
    await turn(chat, model, PROMISE, commitments=[OWED])
    first = await turn(chat, model, "And?", PET, facts=[FACT])
    calls = len(model.requests)

    model.expect("act", "Lia shrugs.")
    await chat.regenerate()
    await chat.wait()
    assert not any("quokka" in prompt for prompt in model.prompts()[calls:])
    assert OWED["text"] in model.prompts("act")[-1] and await noted(chat, "facts") == []

    calls = len(model.requests)
    await chat.select(first.message.id)
    await chat.wait()
    assert (await noted(chat, "facts"), len(model.requests)) == ([FACT["text"]], calls)


async def test_a_rewind_and_a_fork_take_only_what_came_before(chat):
    fork = await chat.fork(await message(chat, 2))
    await chat.rewind(2)

    assert (await noted(fork, "facts"), await noted(chat, "facts")) == ([FACT["text"]], [])


@on_both_databases
async def test_an_old_edit_withholds_the_state_but_not_what_the_player_added(chat, model):
    await chat.derived("facts").add(text="The moon is full.")
    await chat.edit(await message(chat, 2), "The candle flickres. Lia shows you her numbat.")

    withheld = await notes(chat)
    assert withheld["withheld"] and withheld["commitments"] == [] and not withheld["last_run"]
    tail = await next_tail(chat, model)
    assert "moon is full" in tail and "quokka" not in tail and "Still owed" not in tail


@on_both_databases
async def test_the_repair_call_reads_old_and_new_text_and_the_item_keeps_its_id(chat, model):
    [before] = (await notes(chat))["facts"]
    calls = len(purposes(model))
    mended = {"quote": "Lia shows you her numbat.", "text": "Lia keeps a numbat."}
    model.expect(REPAIR, changes(facts=[mended]))

    await chat.edit(await message(chat, 2), "The candle flickres. Lia shows you her numbat.")
    await chat.wait()

    assert purposes(model)[calls:] == [REPAIR]
    assert PET in model.prompts(REPAIR)[0] and mended["quote"] in model.prompts(REPAIR)[0]
    [after] = (await notes(chat))["facts"]
    assert (after["id"], after["text"]) == (before["id"], mended["text"])
    assert await noted(chat, "commitments") == [OWED["text"]]


async def test_a_typo_that_nothing_rests_on_costs_no_call(chat, model):
    calls = len(model.requests)

    await chat.edit(await message(chat, 2), f"The candle flickers. {PET}")
    await chat.wait()

    assert (await noted(chat, "facts"), len(model.requests)) == ([FACT["text"]], calls)


@pytest.mark.parametrize("how", ["delete", "hide"])
async def test_what_rested_on_a_removed_message_goes_whatever_the_model_says(chat, model, how):
    model.expect(REPAIR, changes(commitments=[OWED]))
    promise = await message(chat, 1)

    await (chat.delete_message(promise) if how == "delete" else chat.edit(promise, hidden=True))
    await chat.wait()

    assert (await noted(chat, "commitments"), await noted(chat, "facts")) == ([], [FACT["text"]])
    assert ("return the key" in model.prompts(REPAIR)[0]) == (how == "delete")


async def test_the_repair_may_drop_what_rested_on_the_old_text_from_afar(chat, model):
    model.expect(REPAIR, changes(obsolete=[{"id": "c1"}]))

    await chat.edit(await message(chat, 0), "I never lent you a key, and there is no tower here.")
    await chat.wait()

    assert await noted(chat, "commitments") == []


async def test_a_failed_repair_keeps_the_state_withheld(chat, model):
    model.expect(REPAIR, "no", "no")

    await chat.delete_message(await message(chat, 1))

    assert "director" in (await chat.wait()).failures
    assert "key" not in await next_tail(chat, model)


async def test_deleting_the_message_that_settled_told_or_dismissed_undoes_it(room, model):
    chat = await directed(room, model)
    scene = [{"quote": PET, "entered": ["Bram"]}]
    facts = [{**FACT, "known_by": ["Lia"]}]
    await turn(chat, model, PROMISE, PET, commitments=[OWED], facts=facts, scene=scene)
    said = "I return it, tell Bram all, and he goes."
    await turn(
        chat,
        model,
        said,
        settled=[{"quote": said, "id": "c1", "status": "kept"}],
        learned=[{"quote": said, "id": "f1", "who": ["Bram"]}],
        scene=[{"quote": said, "left": ["bram"], "place": "the gate"}],
    )
    assert (await notes(chat))["scene"]["present"] == ["Lia", "Sam"]
    model.expect(REPAIR, changes())

    await chat.delete_message(await message(chat, 3))
    await chat.wait()

    state = await notes(chat)
    assert (state["commitments"][0]["status"], state["facts"][0]["known_by"]) == ("open", ["Lia"])
    assert (state["scene"]["place"], state["scene"]["present"]) == ("", ["Lia", "Sam", "Bram"])


async def test_mending_an_old_message_does_not_move_the_present_scene(chat, model):
    await turn(chat, model, "We go up.", scene=[{"quote": "We go up.", "place": "the roof"}])
    model.expect(REPAIR, changes(scene=[{"quote": "We enter the crypt.", "place": "the crypt"}]))

    await chat.edit(await message(chat, 3), "We enter the crypt.")
    await chat.wait()

    assert (await notes(chat))["scene"]["place"] == "the roof"


async def test_advice_does_not_outlive_the_text_that_it_read(room, model):
    chat = await directed(room, model)
    model.expect(PLAN, plan("judge_npc"))
    model.expect("judge_npc", "Mind the quokka.")
    await turn(chat, model, "I pat the quokka.", direction="Keep the quokka close at hand.")
    model.expect(REPAIR, changes())

    await chat.delete_message(await message(chat, 1))
    await chat.wait()

    assert "quokka" not in str(await notes(chat))


@pytest.mark.parametrize("data", [{"state": {"facts": 7}}, "rubbish", None])
async def test_a_damaged_state_costs_a_warning_and_is_made_again(chat, model, settings, data):
    with connect(settings) as db:
        newest = (records.c.kind == "director", records.c.last == 4)
        db.execute(sa.update(records).where(*newest).values(data=data))
        db.commit()

    result = await turn(
        chat, model, "The well is dry.", facts=[{"quote": "The well is dry.", "text": "Dry."}]
    )

    assert "damaged" in result.receipt.warnings[0] and OWED["text"] in model.prompts("act")[-1]
    assert await noted(chat, "facts") == [FACT["text"], "Dry."]
    assert (await play(chat, model, "On.", "Yes.")).receipt.warnings == []


async def imported(room, model, summary):
    async def read(play):
        return summary[0]

    mount(room, model, summary=read)
    log = chat_log([*(f"Line {number}." for number in range(999)), PROMISE, "Good."])
    chat = await room.chat((await room.import_bytes(log, "log.jsonl")).id)
    await chat.configure(scenario="directed")
    return chat


async def test_an_import_is_seeded_in_one_call_from_the_summary_and_the_end(room, model):
    chat = await imported(room, model, [PET])
    await chat.allow_backfill(False)
    model.expect(UPDATE, changes(commitments=[OWED], facts=[FACT]))

    await chat.wait()

    assert purposes(model) == [UPDATE] and "Line 500." not in model.prompts(UPDATE)[0]
    assert await noted(chat, "facts") == [FACT["text"]]
    assert await noted(chat, "commitments") == [OWED["text"]]
    assert (await chat.backfill()).calls == 0


async def test_a_summary_that_comes_after_the_seed_is_read_once(room, model):
    summary = [""]
    chat = await imported(room, model, summary)
    assert (await chat.backfill()).calls == 1
    await chat.wait()
    summary[0] = PET
    model.expect(UPDATE, changes(facts=[FACT]))

    await chat.wait()
    await chat.wait()

    assert purposes(model) == [UPDATE, UPDATE] and await noted(chat, "facts") == [FACT["text"]]


async def test_a_chat_that_changes_scenario_catches_up(room, model, lia):
    mount(room, model)
    chat = await room.start_chat(lia)
    await play(chat, model, PROMISE, "Good.")
    model.expect(UPDATE, changes(commitments=[OWED]))

    await chat.configure(scenario="directed")
    await chat.wait()

    assert await noted(chat, "commitments") == [OWED["text"]]


@on_both_databases
async def test_a_delete_leaves_no_quote_behind_and_a_swipe_still_has_a_state(chat, model, settings):
    await turn(chat, model, "Still nice.", "Very.")
    model.expect(REPAIR, changes())

    await chat.delete_message(await message(chat, 1))
    await chat.wait()
    model.expect("act", "Rather.")
    await chat.regenerate()

    assert "by dawn" not in everything_stored(settings)
    assert FACT["text"] in model.prompts("act")[-1]
    assert OWED["text"] not in model.prompts("act")[-1]


async def test_a_repair_that_fails_twice_is_made_by_code_alone(chat, model):
    afar = {"quote": "It sleeps all day.", "text": "The quokka sleeps all day."}
    await turn(chat, model, "And then?", afar["quote"], facts=[afar])
    model.always(REPAIR, "I cannot help with that.")

    await chat.edit(await message(chat, 2), "Lia shows you her wombat.")
    assert "director" in (await chat.wait()).failures
    assert (await chat.wait()).failures == {}

    assert await noted(chat, "facts") == []
    assert OWED["text"] in await next_tail(chat, model)
    assert "could not mend" in (await chat.receipt()).warnings[0]


async def test_a_planner_that_always_fails_does_not_freeze_the_state(chat, model):
    model.always(PLAN, plan("roll_dice"))
    await turn(chat, model, "The bridge is down.")

    fact = {"quote": "The bridge is down.", "text": "The bridge has fallen."}
    await turn(chat, model, "So we wait.", facts=[fact])

    assert fact["text"] in await noted(chat, "facts")


@pytest.mark.parametrize("borrowed", [False, True])
async def test_a_borrowed_cards_text_is_not_in_the_state(room, model, settings, borrowed):
    setting = "The keeper has drowned her brother."
    chat = await directed(room, model, card=LIA.model_copy(update={"scenario": setting}))
    with connect(settings) as db:
        db.execute(sa.update(chats).values(borrowed=borrowed))
        db.commit()
    model.expect(PLAN, plan("audit_knowledge"))
    model.expect("audit_knowledge", f"Bear this in mind. {setting}")

    await turn(chat, model, "Hello.", facts=[{"quote": setting, "text": setting}])

    assert str(await notes(chat)).count("drowned") == (0 if borrowed else 2)


async def test_a_note_outlives_an_edit_that_only_drops_a_leads_name(room, model):
    chat = await directed(room, model)
    owed = {"quote": PROMISE, "text": "Lia will return the key."}
    await turn(chat, model, "Hello.", f"*Lia smiles.* {PROMISE}", commitments=[owed])
    await turn(chat, model, "Good.")
    model.always(REPAIR, changes())

    await chat.edit(await message(chat, 2), f"*She smiles.* {PROMISE}")
    await chat.wait()

    assert await noted(chat, "commitments") == [owed["text"]]


async def test_the_unchanged_sentence_of_a_lost_note_is_read_again(room, model):
    chat = await directed(room, model)
    owed = {"quote": PROMISE, "text": "Tom will return the key."}
    await turn(chat, model, "Hello.", f"*Tom smiles.* {PROMISE}", commitments=[owed])
    await turn(chat, model, "Good.")
    model.expect(REPAIR, changes(commitments=[{**owed, "text": "Bram will return the key."}]))

    await chat.edit(await message(chat, 2), f"*Bram smiles.* {PROMISE}")
    await chat.wait()

    assert await noted(chat, "commitments") == ["Bram will return the key."]


@pytest.mark.parametrize("answer", [changes(obsolete=[{"id": "c1"}]), "I cannot help with that."])
async def test_no_repair_drops_what_the_player_corrected(chat, model, answer):
    [promise] = await chat.derived("commitments").items()
    await chat.derived("commitments").correct(promise["id"], due="noon", pinned=True)
    await turn(chat, model, "Sam is due at dawn, or so.")
    await turn(chat, model, "Good.")
    model.always(REPAIR, answer)

    await chat.delete_message(await message(chat, 5))
    await chat.wait()
    await chat.wait()

    assert [item["due"] for item in await chat.derived("commitments").items()] == ["noon"]


@pytest.mark.parametrize(
    ("deed", "knower"), [("Tom poisons the wine.", "Tom"), ("He poisons it.", "someone unnamed")]
)
async def test_a_secret_stays_one_when_its_keepers_entrance_is_deleted(room, model, deed, knower):
    chat = await directed(room, model)
    came = "Tom comes into the hall."
    await turn(chat, model, "Hm.", came, scene=[{"quote": came, "entered": ["Tom"]}])
    fact = {"quote": deed, "text": "The wine is poisoned.", "known_by": ["Tom"]}
    await turn(chat, model, "Hm.", deed, facts=[fact])
    model.always(REPAIR, changes())

    await chat.delete_message(await message(chat, 2))
    await chat.wait()

    assert f"poisoned. (known only to {knower}; not to Lia, Sam)" in await next_tail(chat, model)
