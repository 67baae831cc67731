import pytest

from greenroom import Greenroom
from greenroom.evaluation.scoring import evaluate
from greenroom.evaluation.script import write_script
from greenroom.testing import ScriptedModel


@pytest.mark.parametrize("language", ["en", "zh"])
async def test_an_actor_that_repeats_its_notes_knows_old_facts_only_with_memory(settings, language):
    actor, helper = ScriptedModel(window=3_000), ScriptedModel()
    actor.always("act", lambda request: request.messages[-1].tail.replace("backstage", "") or "Hm.")
    for task in ("chapter", "roll_up"):
        helper.always(task, "They travel on.")
    script = write_script(language, turns=120, seed=1)

    async with Greenroom(settings, model=actor, helper_model=helper) as room:
        direct, classic = [await evaluate(room, script, name) for name in ("direct", "classic")]
        assert await room.chats() == [] and await room.characters.list() == []

    passed, asked = classic.tally("fact")
    assert direct.tally("fact") == (0, asked) and passed > asked / 2
    assert not any(answer.in_window for answer in classic.answers)
    assert not any(answer.in_prompt for answer in classic.answers if answer.kind == "swipe")
    assert classic.tally("secret")[0] < direct.tally("secret")[0]
    assert direct.helper_tokens == 0 < classic.helper_tokens


def test_a_seed_gives_the_same_story_and_another_seed_another():
    assert write_script("en", 40, 1) == write_script("en", 40, 1) != write_script("en", 40, 2)
