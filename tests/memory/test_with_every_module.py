"""The default scenario, where director, diary, table and Compact share one helper that is poor."""

import json

import pytest

from greenroom.director.experts import EXPERTS
from greenroom.errors import ModelError
from tests.memory.support import FILLER, MARKER, long_past, tail
from tests.support import chat_log, play

DEFAULT = "agentic-worldbook"
PURPOSES = (
    *("director_plan", "update_director_state", "repair_director_state", *EXPERTS),
    *("diary", "table_repair", "chapter", "roll_up"),
)


def markers(request):
    read = " ".join(message.text for message in request.messages)
    return " ".join(dict.fromkeys(MARKER.findall(read))) or "Things happened"


def filled(schema, root, text):
    if "$ref" in schema:
        return filled(root["$defs"][schema["$ref"].rpartition("/")[2]], root, text)
    if options := schema.get("anyOf"):
        return filled(options[0], root, text)
    if "enum" in schema:
        return schema["enum"][0]
    if schema["type"] == "object":
        return {name: filled(part, root, text) for name, part in schema["properties"].items()}
    if schema["type"] == "array":
        return [filled(schema["items"], root, text)]
    return text[: schema.get("maxLength")] if schema["type"] == "string" else 0


def filling(request):
    text = markers(request)
    return json.dumps(filled(request.schema, request.schema, text)) if request.schema else text


HELPERS = {
    "fixed prose": "They talked, and the road went on.",
    "echoing prose": markers,
    "filling the schema": filling,
    "down": ModelError("The helper is down."),
}


@pytest.fixture(params=HELPERS)
def helper(request, model):
    for purpose in PURPOSES:
        model.always(purpose, HELPERS[request.param])


async def calls_in_turn(chat, model, said="On we go.", reply="Lia nods."):
    before = len(model.requests)
    await play(chat, model, said, reply)
    await chat.wait()
    return [request.purpose for request in model.requests[before:] if request.purpose != "act"]


async def test_an_import_and_a_turn_cost_about_twenty_calls_in_all(room, model, helper):
    log = chat_log(long_past("The password is zqheron.", length=2001))
    chat = await room.chat((await room.import_bytes(log, "log.jsonl")).id)
    await chat.configure(scenario=DEFAULT)

    await calls_in_turn(chat, model, "What was the password?")
    await chat.wait()

    assert 0 < len(model.requests) - 1 <= 20
    assert "zqheron" in tail(model)
    assert len(await calls_in_turn(chat, model)) <= 7


async def test_a_long_chat_remembers_and_an_old_edit_costs_a_few_calls(room, lia, model, helper):
    chat = await room.start_chat(lia, scenario=DEFAULT, persona={"name": "Sam"})
    planted = {1: "The password is zqheron.", 4: "My horse is called zqbramble."}
    row = '<tableEdit>insertRow(5, {0: "Lia", 2: "zqlantern"})</tableEdit>'
    for number in range(45):
        reply = FILLER * 12 + row * (number == 2)
        made = await calls_in_turn(chat, model, planted.get(number, "On we go."), reply)
        assert len(made) <= 9
        assert ("zqlantern" in tail(model)) == (number > 2)

    [horse] = [m for m in await chat.messages(limit=1000) if "zqbramble" in m.text]
    before = len(model.requests)
    await chat.edit(horse.id, "My horse is called zqthistle.")
    await chat.wait()
    assert len(model.requests) - before <= 8

    await play(chat, model, "What was the password, and what is my horse called?", "Hm.")
    prompt = model.prompts("act")[-1]
    assert "zqheron" in prompt and "zqthistle" in prompt
    assert "zqbramble" not in prompt + json.dumps(await chat.state())
