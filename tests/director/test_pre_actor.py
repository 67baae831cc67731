import asyncio
import json

import pytest

from greenroom import Scenario
from greenroom.director.pre_actor import PreActorDirector, PreActorSettings
from tests.support import play


async def start(room, lia, **settings):
    room.scenarios.add(Scenario("noted", [PreActorDirector(PreActorSettings(**settings))]))
    return await room.start_chat(lia, scenario="noted", persona={"name": "Sam"})


async def test_one_call_before_the_reply_gives_the_actor_a_note_for_that_turn(room, lia, model):
    chat = await start(room, lia, deadline_seconds=60)
    model.expect("pre_actor", '{"note": "She is hiding her fear."}', '{"note": ""}')

    first = await play(chat, model, "Are you well?", "Perfectly.")
    await play(chat, model, "Good.", "Yes.")

    assert [call.purpose for call in first.receipt.calls] == ["pre_actor", "act"]
    assert "Are you well?" in model.prompts("pre_actor")[0]
    assert ["hiding her fear" in prompt for prompt in model.prompts("act")] == [True, False]


SAID = "I ask her whether anyone has climbed the tower since winter."


@pytest.mark.parametrize(
    "answer",
    [
        "No JSON.",
        *(json.dumps({"note": n}) for n in ("x" * 401, "Sam: I give up.", "*nods*", SAID)),
    ],
)
async def test_a_bad_note_costs_a_warning_and_no_second_call(room, lia, model, answer):
    model.expect("pre_actor", answer)

    result = await play(await start(room, lia, deadline_seconds=60), model, SAID, "No.")

    assert "without pre_actor" in result.receipt.warnings[0]
    assert "A note" not in model.prompts("act")[0]


async def test_past_its_deadline_the_actor_goes_on_without(room, lia, model):
    model.always("pre_actor", [asyncio.Event()])

    result = await play(await start(room, lia, deadline_seconds=0.05), model, "Go.", "Yes.")

    assert result.text == "Yes." and "over 0.05 seconds" in result.receipt.warnings[0]
