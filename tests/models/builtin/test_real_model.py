import json
from contextlib import aclosing
from dataclasses import replace

import pytest

from greenroom.models.request import PromptMessage, Request, Samplers

pytestmark = pytest.mark.real_model

SCENE = (
    "You are Mara, who keeps the north tower. " + "The stair is steep and the wind is cold. " * 30
)


@pytest.fixture
def model(builtin):
    return builtin("HuggingFaceTB/SmolLM2-135M-Instruct", folder=None)


def ask(text, system="You are a helpful assistant.", max_tokens=24, **options):
    messages = (PromptMessage("user", text),)
    return Request("act", system, messages, max_tokens, Samplers(temperature=0), **options)


async def answer(model, request):
    chunks = [chunk async for chunk in model.stream(request)]
    usage = next(chunk.usage for chunk in reversed(chunks) if chunk.usage)
    return "".join(chunk.content for chunk in chunks), usage


async def test_a_converted_model_really_answers(model):
    text, _ = await answer(model, ask("What is the capital of France?"))

    assert "Paris" in text


async def test_it_says_that_it_is_a_starter_and_what_it_can_do(model):
    info = await model.info()

    assert (info.window, info.languages) == (8192, {"en"})
    assert info.samplers.repetition_penalty > 1
    assert "starter model" in info.notice
    assert "GREENROOM_MODEL_URL, GREENROOM_MODEL_KEY and GREENROOM_MODEL" in info.notice


async def test_it_keeps_to_a_schema(model):
    schema = {
        "type": "object",
        "properties": {"wet": {"type": "boolean"}},
        "required": ["wet"],
        "additionalProperties": False,
    }

    text, _ = await answer(model, ask("Is water wet? Answer in JSON.", schema=schema))

    assert json.loads(text).keys() == {"wet"}


async def test_a_helper_call_does_not_cost_the_actor_its_prefix(model):
    _, first = await answer(model, ask("I knock.", SCENE, 2))
    await answer(model, ask("List three colours.", "Answer narrow questions.", 2))

    _, second = await answer(model, ask("I knock twice.", SCENE, 2))

    assert second.cached_tokens > first.input_tokens - 20


async def test_closing_a_stream_stops_the_writing(model):
    """The slot keeps what it wrote, so the cached part of a continuation shows how far it got."""
    essay = ask("Write a very long essay on the history of towers.", max_tokens=200)
    text, whole = await answer(model, essay)
    continuation = replace(essay, prefill=text, max_tokens=1)
    halfway = whole.input_tokens + 100
    assert (await answer(model, continuation))[1].cached_tokens > halfway
    await model.close()

    async with aclosing(model.stream(essay)) as chunks:
        await anext(chunks)

    assert (await answer(model, continuation))[1].cached_tokens < halfway
