"""What a chat learns from a server that refuses a prompt and gives no numbers."""

import pytest

from greenroom import Greenroom
from greenroom.models.endpoint import Endpoint, connect
from greenroom.testing.server import Plain, ScriptedServer
from tests.engine.test_prompt import SENTENCE, chat_with, long_chat

TOO_LONG = Plain({"error": {"message": "The prompt is too long."}}, 400)


@pytest.fixture
async def server():
    async with ScriptedServer() as server:
        server.always(SENTENCE * 8)
        yield server


@pytest.fixture
async def room(settings, server):
    async with Greenroom(settings, model=connect(Endpoint(url=server.url))) as opened:
        yield opened


def size(request):
    return sum(len(message["content"]) for message in request["messages"])


async def turns(chat, count):
    for number in range(count):
        await chat.send(f"Turn {number}.")


async def test_an_overflow_on_a_short_prompt_costs_no_history(room, server):
    chat = await chat_with(room)
    server.expect(TOO_LONG)
    await turns(chat, 9)
    assert "Turn 0." in str(server.requests[-1])


async def test_overflows_in_a_row_cannot_shrink_the_window_to_nothing(room, server):
    chat = await long_chat(room)
    for _ in range(15):
        server.expect(TOO_LONG)
        await chat.send("Go.")
    assert (await chat.send("On.")).receipt.budget >= 1024


async def test_a_guessed_window_does_not_stay(room, server):
    chat = await long_chat(room)
    whole = (await chat.send("One.")).receipt.budget
    server.expect(TOO_LONG)
    assert (await chat.send("Two.")).receipt.budget < whole * 0.75
    await turns(chat, 40)
    assert (await chat.send("Three.")).receipt.budget == whole


async def test_a_guess_that_was_right_costs_few_retries_and_no_turn(room, server):
    chat = await long_chat(room)
    await chat.send("One.")
    most = size(server.requests[-1]) * 0.9
    server.always(lambda request: TOO_LONG if size(request) > most else SENTENCE * 8)
    await turns(chat, 60)
    assert 2 <= len(server.requests) - 61 <= 4
