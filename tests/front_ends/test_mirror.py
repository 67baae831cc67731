"""An app's own message store as the master."""

import asyncio

import pytest

from tests.front_ends.tavern import only_chat, unique
from tests.support import everything_stored, on_both_databases, texts

CHAT = "/api/mirror/order 66"


def own(id_, text, role="user"):
    return {"id": id_, "role": role, "text": text}


async def append(http, *messages):
    return await http.post(f"{CHAT}/messages", json={"messages": messages})


@pytest.fixture
async def chat(http, room, lia):
    opened = await http.put(CHAT, json={"character": lia, "persona": {"name": "Sam"}})
    return await room.chat(opened.json()["id"])


@on_both_databases
async def test_opening_and_appending_may_be_repeated_even_at_once(http, room, lia, model):
    await asyncio.gather(*(http.put(CHAT, json={"character": lia}) for _ in range(4)))
    batch = [own("1", "Yes."), own("2", "Sure?", "assistant"), own("3", "Yes.")]

    answers = await asyncio.gather(*(append(http, *batch) for _ in range(4)))

    assert [answer.json() for answer in answers] == [answers[0].json()] * 4
    assert (await texts(await only_chat(room)))[1:] == ["Yes.", "Sure?", "Yes."]
    assert model.requests == []


async def test_a_late_repeat_does_not_undo_an_edit(http, chat):
    await append(http, own("1", "I am Bram."))
    await http.patch(f"{CHAT}/messages/1", json={"text": "I am Sam."})

    await append(http, own("1", "I am Bram."))

    assert (await texts(chat))[1:] == ["I am Sam."]


async def test_deletes_purge_and_may_be_repeated(http, chat, room, settings):
    await append(http, own("1", "The word is xylem."), own("2", "Noted.", "assistant"))

    for _ in range(2):
        assert (await http.delete(f"{CHAT}/messages/1")).status_code == 204
    assert "xylem" not in everything_stored(settings)
    for _ in range(2):
        assert (await http.delete(CHAT)).status_code == 204
    assert await room.chats() == []


async def test_what_was_written_here_takes_the_apps_id_and_is_not_doubled(http, chat, model):
    model.expect("act", "First.", "Second.")
    await chat.send("Hello.")
    await chat.regenerate()

    await append(http, own("1", "Hello."), own("2", "First.", "assistant"))
    await http.patch(f"{CHAT}/messages/2", json={"text": "Foremost."})

    reply, details = (await chat.page())[-1]
    assert (await texts(chat))[1:] == ["Hello.", "Foremost."]
    assert details.swipes.index(reply.id) == 0 and len(details.swipes) == 2


async def test_the_apps_own_greeting_takes_the_cards_place(http, chat):
    await append(http, own("1", "Halt!", "assistant"), own("2", "Who is there?", "assistant"))

    assert [(m.name, m.text) for m in await chat.messages()] == [
        ("Lia", "Halt!"),
        ("Lia", "Who is there?"),
    ]


async def test_a_long_past_waits_for_its_quote_to_be_confirmed(http, chat):
    await chat.configure(scenario="classic")
    roles = ["user", "assistant"] * 500

    await append(http, *(own(str(n), unique(n, 12), role) for n, role in enumerate(roles)))

    quote = await chat.backfill()
    assert quote.calls > quote.allowance and not quote.confirmed


async def test_bad_input_names_its_cause_and_changes_nothing(http, chat):
    half_good = await append(http, own("1", "Fine."), own("2", " "))
    slash = await append(http, own("a/b", "Fine."))
    no_message = await http.patch(f"{CHAT}/messages/9", json={"text": "x"})
    no_chat = await http.get("/api/mirror/other")

    assert "empty" in half_good.json()["detail"] and "slash" in slash.json()["detail"]
    assert (no_message.status_code, no_chat.status_code) == (404, 404)
    assert len(await texts(chat)) == 1
