import json

import pytest
import sqlalchemy as sa

from greenroom import Greenroom
from greenroom.errors import InvalidInput
from greenroom.store.tables import records
from tests.memory.support import imported, mount, remembered, rounds, start, tail
from tests.support import connect, everything_stored, on_both_databases, play

NO_EDITS = '{"edits": []}'


def edit(prose, *calls):
    return f"{prose}\n<tableEdit><!--\n" + "\n".join(calls) + "\n--></tableEdit>"


def gains(thing):
    return edit(f"Lia hands over the {thing}.", f'insertRow(5, {{0:"Sam", 2:"{thing}"}})')


def proposal(action, row=None, **cells):
    cells = [{"column": column, "text": text} for column, text in cells.items()]
    return json.dumps({"edits": [{"action": action, "table": 5, "row": row, "cells": cells}]})


async def things(chat):
    return [row["cells"].get("name") for row in (await remembered(chat))["table"]]


@pytest.fixture
async def chat(room, caches):
    return await start(room, caches, sources=["table"])


async def test_edits_are_never_shown_and_reach_the_next_prompt_before_catch_up(chat, model):
    result = await play(chat, model, "Key?", gains("brass key"))
    await play(chat, model, "Thanks.", "Mm.")

    assert result.text == "Lia hands over the brass key."
    assert "0. owner: Sam; name: brass key" in tail(model)
    assert "tableEdit" not in model.prompts("act")[-1]


async def test_a_row_keeps_its_id_through_catch_up_and_updates(chat, model):
    await play(chat, model, "Key?", gains("key"))
    [before] = (await remembered(chat))["table"]
    await chat.wait()
    await play(chat, model, "Back.", edit("Ta.", 'updateRow("Key items", "0", {"Owner":"Lia"})'))
    await chat.wait()

    assert (await remembered(chat))["table"] == [
        {**before, "cells": {"owner": "Lia", "name": "key"}}
    ]


async def test_rows_mean_the_table_as_the_model_saw_it(chat, model):
    await play(
        chat, model, "a", gains("apple"), "b", gains("bell"), "c", gains("cup"), "d", gains("drum")
    )
    await chat.derived("table").delete((await remembered(chat))["table"][0]["id"])

    await play(chat, model, "e", edit("So.", "deleteRow(5, 0)", 'updateRow(5, 1, {2:"mug"})'))

    assert await things(chat) == ["mug", "drum"]


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        ('updateRow(5, {2:"x"})', "has no row number"),
        ('updateRow(5, 0, {2:"x", "colour":"red"})', "unknown column"),
        ('updateRow(5, 7, {2:"x"})', "was not there"),
        ('insertRow(9, {2:"x"})', "unknown table"),
    ],
)
async def test_a_refused_call_leaves_row_zero_intact_and_is_reported_once(
    chat, model, call, reason
):
    await play(chat, model, "Key?", gains("key"), "Hm.", edit("So.", call))
    await chat.wait()

    told = await play(chat, model, "And?", "Well.")
    later = await play(chat, model, "And?", "Well.")

    assert await things(chat) == ["key"]
    assert any(reason in warning for warning in told.receipt.warnings)
    assert not later.receipt.warnings


async def test_edits_come_from_an_imported_raw_output_or_else_from_the_text(room, caches):
    lines = ["Hi.", "Key?", gains("key"), "Lamp?", "No."]
    chat = await imported(room, caches, lines, sources=["table"])

    await chat.edit((await chat.messages())[-1].id, gains("lamp"))

    assert await things(chat) == ["key", "lamp"]


@on_both_databases
async def test_a_swipe_starts_from_before_the_turn_and_going_back_restores_it(chat, model):
    await play(chat, model, "Key?", gains("key"))
    first = await play(chat, model, "Open.", edit("It snaps.", "deleteRow(5, 0)"))
    await chat.wait()
    model.expect("act", gains("lamp"))

    await chat.regenerate()
    await chat.wait()
    assert "name: key" in tail(model)
    assert await things(chat) == ["key", "lamp"]

    await chat.select(first.message.id)
    assert await things(chat) == []


@on_both_databases
async def test_forks_neither_lose_nor_borrow_across_a_restart(settings, model, caches):
    async with Greenroom(settings, model=model) as room:
        chat = await start(room, caches, sources=["table"])
        before = await play(chat, model, "Key?", gains("key"))
        await play(chat, model, "Lamp?", gains("lamp"))
        await chat.wait()
        fork = await chat.fork(before.message.id)
        await play(fork, model, "Rope?", gains("rope"))
        await fork.wait()
    async with Greenroom(settings, model=model) as room:
        mount(room, caches, sources=["table"])

        assert await things(await room.chat(chat.id)) == ["key", "lamp"]
        assert await things(await room.chat(fork.id)) == ["key", "rope"]


@pytest.mark.parametrize("text", ["Lia keeps it.", "Lia hands over"])
async def test_an_edited_reply_loses_the_edits_of_its_old_text(chat, model, text):
    reply = await play(chat, model, "Key?", gains("zqkey"))
    await chat.wait()

    await chat.edit(reply.message.id, text)
    await chat.wait()
    await play(chat, model, "Oh.", "Mm.")

    assert "zqkey" not in model.prompts("act")[-1]


async def test_a_labelled_and_continued_reply_keeps_its_edits(chat, model):
    await play(chat, model, "Key?", f"Lia: {gains('key')}")
    model.expect("act", gains("lamp"))

    await chat.continue_reply()

    assert await things(chat) == ["key", "lamp"]


@on_both_databases
async def test_an_old_edit_withholds_the_table_until_one_repair_call(chat, model):
    old = await play(chat, model, "Key?", gains("zqkey"))
    await play(chat, model, "Lamp?", gains("lamp"))
    await chat.wait()

    await chat.edit(old.message.id, "Lia hands over the zqring.")
    await play(chat, model, "Oh.", "Mm.")
    assert "Memory table" not in tail(model)
    model.expect("table_repair", proposal("update", 0, name="zqring"))
    await chat.wait()

    assert await things(chat) == ["zqring", "lamp"]
    [asked] = model.prompts("table_repair")
    assert "the zqkey." in asked and "the zqring." in asked


@pytest.mark.parametrize(
    "answer",
    [NO_EDITS, "Sure!", proposal("insert", name="zqkey"), proposal("insert", name="string")],
)
async def test_a_useless_repair_brings_back_no_deleted_text(chat, model, settings, answer):
    old = await play(chat, model, "Key?", gains("zqkey"))
    await play(chat, model, "Lamp?", gains("lamp"))
    await chat.wait()

    await chat.delete_message(old.message.id)
    model.always("table_repair", answer)
    await chat.wait()
    await chat.wait()

    assert await things(chat) == ["lamp"]
    assert "zqkey" not in everything_stored(settings)


@pytest.mark.parametrize("answer", [proposal("update", 0, name="Lia"), proposal("delete", 1)])
async def test_a_repair_changes_nothing_that_the_edit_was_not_about(chat, model, answer):
    old = await play(chat, model, "Key?", gains("key"))
    await play(chat, model, "Lamp?", gains("lamp"))
    await chat.wait()

    await chat.edit(old.message.id, "Lia hands over the ring.")
    model.expect("table_repair", answer)
    await chat.wait()

    assert await things(chat) == [None, "lamp"]


async def test_fixing_a_typo_keeps_the_rows(chat, model):
    old = await play(chat, model, "Key?", gains("key"))
    await play(chat, model, "Lamp?", gains("lamp"))
    await chat.wait()

    await chat.edit(old.message.id, "Lia passes over the key.")
    model.expect("table_repair", NO_EDITS)
    await chat.wait()

    assert await things(chat) == ["key", "lamp"]


async def test_after_a_conflict_the_table_is_read_again_and_the_edits_reapplied(
    room, caches, model
):
    chat = await start(room, caches, sources=["table"])
    await play(chat, model, "Key?", gains("key"))
    earlier = await chat.play()
    await play(chat, model, "Lamp?", gains("lamp"))
    [keeper] = room.scenarios.get("remembering").chores
    seen = await chat.play()
    save, saves = seen.save, []

    async def beaten_once(*new):
        if not saves:
            await (await keeper.next_job(earlier)).run()
        saves.append(await save(*new))
        return saves[-1]

    seen.save = beaten_once
    await (await keeper.next_job(seen)).run()

    assert saves == [False, True]
    assert await things(chat) == ["key", "lamp"]
    assert await keeper.next_job(await chat.play()) is None


async def test_a_helper_can_write_the_edits_and_invents_nothing(room, caches, model):
    chat = await start(
        room, caches, sources=["table"], table={"writer": "helper", "every_rounds": 2}
    )
    model.expect(
        "table_edits", proposal("insert", name="brass key"), proposal("insert", name="crown")
    )
    await play(chat, model, "Key?", "Lia hands Sam a brass key.")
    await rounds(chat, model, 4)

    await chat.wait()

    assert await things(chat) == ["brass key"]
    assert "insertRow" not in model.prompts("act")[-1]


async def test_the_actor_is_asked_for_edits_in_the_stable_prefix(room, caches, model):
    chat = await start(room, caches, table={"writer": "actor"})

    await play(chat, model, "Key?", gains("key"), "Lamp?", gains("lamp"))

    first, second = model.requests
    assert "insertRow" in first.system and first.system == second.system


async def test_the_players_rows_outlive_the_model_and_swipes(chat, model):
    await play(chat, model, "Key?", gains("key"))
    table = chat.derived("table")
    await table.correct((await table.items())[0]["id"], cells={"name": "iron key"})
    await play(chat, model, "Open.", edit("It snaps.", "deleteRow(5, 0)"))
    await table.add(table="Key items", cells={"name": "coin"})
    await chat.wait()
    assert sorted(await things(chat)) == ["coin", "iron key"]

    model.expect("act", "It opens.")
    await chat.regenerate()

    assert "0. name: iron key\n1. name: coin" in tail(model)
    with pytest.raises(InvalidInput, match="The columns of Key items are"):
        await table.add(table="Key items", cells={"colour": "red"})


async def test_a_damaged_table_costs_a_warning_and_later_updates_work(chat, model, settings):
    await play(chat, model, "Key?", gains("key"))
    await chat.wait()
    with connect(settings) as db:
        db.execute(sa.update(records).filter_by(kind="memory_table").values(data={"rows": 7}))
        db.commit()

    hurt = await play(chat, model, "Lamp?", gains("lamp"))
    await chat.wait()
    healed = await play(chat, model, "Good.", "Mm.")

    assert any("damaged" in warning for warning in hurt.receipt.warnings)
    assert not healed.receipt.warnings
    assert await things(chat) == ["key", "lamp"]


async def test_a_large_table_shows_its_newest_rows_within_its_share(chat, model):
    calls = [f'insertRow(5, {{2:"thing {number} of the great hoard"}})' for number in range(90)]
    await play(chat, model, "Loot.", edit("So much.", *calls))

    result = await play(chat, model, "Oh.", "Mm.")

    [section] = [s for s in result.receipt.sections if s.name == "table"]
    assert section.tokens < 0.04 * result.receipt.budget
    assert "thing 89 " in tail(model) and "thing 0 " not in tail(model)


async def test_a_hidden_message_does_not_reach_the_repair_call(chat, model):
    old = await play(chat, model, "Key?", gains("zqkey"))
    await play(chat, model, "Lamp?", gains("lamp"))
    await chat.wait()
    model.always("table_repair", NO_EDITS)

    await chat.edit(old.message.id, hidden=True)
    await chat.wait()

    assert await things(chat) == ["lamp"]
    assert "zqkey" not in "".join(model.prompts("table_repair"))
