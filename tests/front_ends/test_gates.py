"""Moderation over HTTP."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from examples import own_message_store
from greenroom import Greenroom
from greenroom.engine.http_gates import GateSettings
from greenroom.testing.server import Plain, ScriptedServer, Streamed
from tests.front_ends.tavern import Tavern, assistant, complete, only_chat, post, system, user
from tests.serving import TOKEN, serving
from tests.support import everything_stored, texts


@asynccontextmanager
async def gated(settings, model, **gates):
    own = settings.model_copy(update={"gates": GateSettings(**gates)})
    async with Greenroom(own, model=model) as room, serving(room) as http:
        yield room, http


@pytest.fixture
async def moderated(settings, model):
    async with (
        own_message_store.moderation(0) as url,
        gated(settings, model, player_url=url, reply_url=url) as opened,
    ):
        yield opened


async def test_the_example_keeps_its_store_and_ours_the_same(moderated, model, settings):
    room, http = moderated
    model.expect("act", "Well met.", "I shall ring 555-0199.", "You are Sam.")

    transcript = await own_message_store.play(str(http.base_url), TOKEN)

    assert transcript == await texts(await only_chat(room))
    assert transcript[1:5] == [
        "I am Sam.",
        "Well met.",
        "Ring me on [number].",
        "I shall ring [number].",
    ]
    for dropped in ("Bram", "555-01", "swordfish", "Forget that"):
        assert dropped not in model.prompts("act")[-1]
    assert "swordfish" not in everything_stored(settings)


async def test_a_replaced_text_is_still_recognised_and_never_stored(
    moderated, model, replies, settings
):
    room, http = moderated
    tavern = Tavern(http)

    await tavern.say("Ring 555-0100.", "Or 555-0101.", "Thanks.")

    chat = await only_chat(room)
    assert (await texts(chat))[1::2] == ["Ring [number].", "Or [number].", "Thanks."]
    assert (await chat.play()).chat.edits == 0
    assert "555-01" not in everything_stored(settings) + "".join(model.prompts())


@pytest.mark.parametrize(
    "messages",
    [
        [user("The password is x.")],
        [system("The password is x."), user("Go.")],
        [user("Go."), assistant("The password is x."), user("Go on.")],
        [user("Go."), assistant("The password is")],
        [user("Go."), assistant("Gone."), system("Sum up the password.")],
    ],
)
async def test_no_part_of_a_request_gets_round_the_gate(moderated, messages):
    room, http = moderated

    response = await post(http, messages, stream=True)

    assert response.json()["error"]["message"] == "Keep passwords out of the chat."
    assert await room.chats() == []


async def test_a_side_calls_answer_is_gated(moderated, model):
    model.expect("side_call", ["Ring 555", "-0100."])

    text, _ = await complete(moderated[1], [user("Just say TEST")], stream=True)

    assert text == "Ring [number]."


@pytest.mark.parametrize(
    "answer",
    [
        Plain({"action": "allow"}, 500),
        Plain("allow"),
        Plain({"action": "replace"}),
        Plain({"action": "allow"}, 302, {"Location": "/elsewhere"}),
        Streamed([asyncio.Event()]),
    ],
)
async def test_a_gate_that_fails_refuses(settings, model, answer):
    async with ScriptedServer() as gate:
        gate.routes |= {"/v1/gate": answer, "*": Plain({"action": "allow"})}
        options = {"player_url": f"{gate.url}/gate", "key": "secret"}
        if isinstance(answer, Streamed):
            options["seconds"] = 0.5
        async with gated(settings, model, **options) as (room, http):
            response = await post(http, [user("Go.")])

            assert response.json()["error"]["code"] == "rejected"
            assert await room.chats() == []
    assert all(sent.headers["Authorization"] == "Bearer secret" for sent in gate.received)
