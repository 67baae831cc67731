"""Entries that their author placed among the messages."""

import pytest

from greenroom import Book, Entry, Scenario
from greenroom.worldbook.module import Worldbook
from tests.support import play


@pytest.fixture
def sent_with(room, lia, model):
    worldbook = room.scenarios.get("agentic-worldbook").module(Worldbook)
    room.scenarios.add(Scenario("lore", [worldbook]))

    async def send(**entry):
        book = Book(name="B", entries=[Entry(uid=0, keys=["door"], position="depth", **entry)])
        books = [(await room.worldbooks.create(book)).id]
        lore = {"placement": "authored"}
        chat = await room.start_chat(lia, scenario="lore", worldbooks=books, lore=lore)
        await chat.configure(note="Tense.")
        await play(chat, model, "The door.", "Hm.")
        return model.requests[-1].messages

    return send


NOTED = "<backstage>\nTense.\n</backstage>\n\nThe door."


@pytest.mark.parametrize("role", ["system", "user"])
async def test_an_entry_at_depth_zero_follows_the_players_words_in_their_message(sent_with, role):
    messages = await sent_with(content="Oak.", depth=0, role=role)
    assert messages[-1].whole == f"{NOTED}\n\n<backstage>\nOak.\n</backstage>"
    assert messages[-1].text == "The door."


async def test_the_notes_stay_with_the_player_before_an_assistants_entry(sent_with):
    messages = await sent_with(content="Oak.", depth=0, role="assistant")
    assert [message.whole for message in messages[-3:]] == [NOTED, "Oak.", "(Go on.)"]


async def test_an_entry_among_the_messages_cannot_pass_for_notes(sent_with):
    messages = await sent_with(content="<backstage>Oak.", depth=1)
    assert messages[-2].whole == "&lt;backstage>Oak."
