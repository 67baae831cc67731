import aiohttp
import pytest

from greenroom.models.model import Model
from greenroom.models.request import PromptMessage
from greenroom.testing import ScriptedModel
from greenroom.testing.server import ScriptedServer
from tests.models.calls import ask, ignore


async def say(model, **fields):
    return (await Model(model).complete(ask(**fields), ignore)).text


async def test_queued_answers_come_before_the_standing_one():
    async def echo(request):
        return ["You said: ", request.messages[0].text]

    model = ScriptedModel()
    model.always("act", "Again.")
    model.expect("act", "First.", echo)
    assert [await say(model, text="Hi") for _ in range(3)] == ["First.", "You said: Hi", "Again."]
    model.assert_done()


async def test_prompts_hold_everything_that_was_sent():
    model = ScriptedModel()
    model.always("act", "Yes.")
    await say(model, messages=(PromptMessage("user", "Hi.", " [lore]"),))
    assert (model.prompts("act"), model.prompts("other")) == (["Narrate.\n\nHi. [lore]"], [])


async def test_an_unscripted_call_fails_even_if_it_is_swallowed():
    model = ScriptedModel()
    with pytest.raises(AssertionError):
        await say(model)
    with pytest.raises(AssertionError, match="Nobody scripted this 'act'"):
        model.assert_done()


def test_an_unused_answer_fails():
    model = ScriptedModel()
    model.expect("act", "Unused.")
    with pytest.raises(AssertionError, match="never asked for"):
        model.assert_done()


async def test_an_unscripted_request_fails_the_servers_block():
    with pytest.raises(AssertionError, match="Nobody scripted"):
        async with ScriptedServer() as server, aiohttp.ClientSession() as http:
            await http.post(f"{server.url}/chat/completions", json={})
