"""The planner, the experts and the wake policy, and all that can go wrong in a run."""

import asyncio
import json

import pytest
from pydantic import ValidationError

from greenroom import Greenroom
from greenroom.director.module import DirectorSettings
from greenroom.testing import ScriptedModel
from tests.director.scenes import (
    OWED,
    PLAN,
    PROMISE,
    UPDATE,
    changes,
    directed,
    mount,
    noted,
    notes,
    plan,
    purposes,
    turn,
)
from tests.support import on_both_databases, play


async def test_only_the_experts_that_the_planner_picks_run_and_they_run_together(room, model):
    chat = await directed(room, model, experts=["judge_npc", "audit_knowledge", "direct_scene"])
    both = asyncio.Barrier(2)

    async def advice(request):
        await both.wait()
        return f"Advice from {request.purpose}."

    model.expect(PLAN, plan("judge_npc", "audit_knowledge"))
    model.expect("judge_npc", advice)
    model.expect("audit_knowledge", advice)

    await turn(chat, model, "Hello.")

    assert purposes(model) == [PLAN, "judge_npc", "audit_knowledge", UPDATE]
    assert "direct_scene" in model.prompts(PLAN)[0]
    assert not any(name in model.prompts(PLAN)[0] for name in ("analyze_plot", "get_memory"))
    assert not any(request.tools for request in model.requests)
    assert model.prompts(UPDATE)[0].count("Advice from") == 2
    state = await notes(chat)
    heard = [(c["step"], c["advice"]) for c in state["last_run"]["consultations"]]
    assert heard == [(1, "Advice from judge_npc."), (1, "Advice from audit_knowledge.")]
    assert state["facts"] == []


async def test_the_planner_may_read_advice_before_it_asks_another(room, model):
    chat = await directed(room, model)
    model.expect(PLAN, plan("judge_npc", then="plan"), plan("simulate_world", then="plan"))
    model.expect(PLAN, plan(UPDATE))
    model.expect("judge_npc", "Where is Bram?")
    model.expect("simulate_world", "On his round.")

    await turn(chat, model, "Hello.")

    assert purposes(model) == [PLAN, "judge_npc", PLAN, "simulate_world", PLAN, UPDATE]
    assert "Where is Bram?" in model.prompts(PLAN)[1]


async def test_an_expert_gets_card_persona_state_summary_nine_messages_and_its_brief(room, model):
    async def summary(play):
        return "Long ago, a flood."

    chat = await directed(room, model, summary=summary)
    await turn(chat, model, PROMISE, commitments=[OWED])
    for number in range(5):
        await play(chat, model, f"said{number}", f"reply{number}")
    model.expect(PLAN, plan("manage_callbacks"))
    model.expect("manage_callbacks", "Wait.")
    await chat.wait()

    [prompt] = model.prompts("manage_callbacks")
    parts = ["keeps the keys", "never a fact about the character)\n# Sam", "lighthouse", "a flood"]
    parts += [OWED["text"], "reply0", "reply4", "current input\nsaid4", "a doubt", "the hinge"]
    assert [prompt.index(part) for part in parts] == sorted(map(prompt.index, parts))
    assert "said0" not in prompt
    assert len({request.system[:12] for request in model.requests}) == 4


async def runs_after_each_turn(chat, model, said):
    made = []
    for text in said:
        before = len(purposes(model))
        await turn(chat, model, text)
        made.append(purposes(model)[before:])
    return made


async def test_by_default_it_wakes_after_the_first_turn_on_a_cue_and_every_third(room, model):
    chat = await directed(room, model, wake_every=3)
    await chat.wait()
    assert model.requests == []

    made = await runs_after_each_turn(
        chat, model, ["One.", "Two.", "Three.", "Four.", PROMISE, "Six.", "Seven."]
    )

    whole = [PLAN, UPDATE]
    assert made == [whole, [], [], whole, [UPDATE], [], whole]
    assert all(word in model.prompts(UPDATE)[1] for word in ("Two.", "Three.", "Four."))
    assert DirectorSettings().wake_every == 3


@pytest.mark.parametrize(("every", "runs"), [(1, 5), (2, 3), ("never", 0)])
async def test_the_wake_policy_is_a_setting(room, model, every, runs):
    chat = await directed(room, model, wake_every=every, wake_on_cues=False)

    assert sum(map(bool, await runs_after_each_turn(chat, model, [PROMISE] * 5))) == runs


@pytest.mark.parametrize("bad", [{"wake_every": 0}, {"experts": ["oracle"]}, {"wake": 1}])
def test_bad_settings_are_refused(bad):
    with pytest.raises(ValidationError):
        DirectorSettings(**bad)


async def test_more_new_text_than_one_call_holds_is_all_read_in_order(room, model):
    chat = await directed(room, model, context_tokens=500, wake_every=3)
    for number in range(6):
        await play(chat, model, f"mark{number} " + "word " * 60, "reply " * 20)

    await chat.wait()

    read = "".join(model.prompts(UPDATE))
    assert [read.count(f"mark{number}") for number in range(6)] == [1] * 6
    assert len(model.prompts(UPDATE)) > len(model.prompts(PLAN)) == 1


DROP = changes(obsolete=[{"quote": "The wind rises.", "id": "c1"}])
TOO_LONG = changes(facts=[{"quote": "The wind rises.", "text": "x" * 401}])
FAULTS = {
    "invalid JSON from the planner": ({PLAN: ["Sure!"] * 2}, "JSON"),
    "invalid JSON in the update": ({UPDATE: ['{"facts": [{'] * 2}, "cut off"),
    "some other object": ({UPDATE: ['{"answer": 42}'] * 2}, "answer"),
    "an unknown tool": ({PLAN: [plan("get_memory")] * 2}, "no tool get_memory"),
    "a disabled tool": ({PLAN: [plan("analyze_plot")] * 2}, "analyze_plot is disabled"),
    "the director beside an expert": ({PLAN: [plan("judge_npc", UPDATE)] * 2}, "same step"),
    "too many experts": ({PLAN: [plan(*["judge_npc"] * 4)] * 2}, "only 3 more"),
    "an endless loop": (
        {PLAN: [plan("judge_npc", then="plan")] * 3, "judge_npc": ["Hm."]},
        "after 3 steps",
    ),
    "a dropped commitment": ({UPDATE: [DROP] * 2}, "drops an open commitment"),
    "an oversize item": ({UPDATE: [TOO_LONG] * 2}, "at most 400"),
}


@pytest.mark.parametrize("fault", FAULTS)
async def test_a_fault_leaves_the_last_good_state_and_a_line_in_the_receipt(room, model, fault):
    answers, line = FAULTS[fault]
    chat = await directed(room, model, experts=["judge_npc"])
    await turn(chat, model, PROMISE, commitments=[OWED])
    before = await notes(chat)
    for purpose, texts in answers.items():
        model.expect(purpose, *texts)

    await turn(chat, model, "The wind rises.")

    assert await notes(chat) == before
    assert any(line in warning for warning in (await chat.receipt()).warnings)
    await turn(chat, model, "It passes.")
    assert (await chat.background()).failures == {}
    assert "The wind rises." in model.prompts(UPDATE)[-1]


async def test_a_time_out_leaves_the_state_and_a_line_in_the_receipt(room, model):
    chat = await directed(room, model, call_seconds=0.05, max_experts=0)
    model.expect(UPDATE, [asyncio.Event()])

    await turn(chat, model, PROMISE)

    assert (await notes(chat))["through"] is None
    assert "no answer in 0.05 seconds" in (await chat.receipt()).warnings[-1]


async def test_a_fault_that_the_run_gets_past_is_told_on_the_next_turn(room, model):
    chat = await directed(room, model)
    model.expect(PLAN, plan("judge_npc", UPDATE), plan("judge_npc"))
    model.expect("judge_npc", "", "")

    await turn(chat, model, PROMISE, commitments=[OWED])
    first, second = [(await play(chat, model, "On.", "Yes.")).receipt.warnings for _ in range(2)]

    assert await noted(chat, "commitments") == [OWED["text"]]
    assert "same step" in first[0] and "went on without judge_npc" in first[1]
    assert second == []


async def test_an_update_may_not_drop_what_the_player_corrected_even_meanwhile(room, model):
    chat = await directed(room, model)
    await turn(
        chat, model, "The well is dry.", facts=[{"quote": "The well is dry.", "text": "Dry."}]
    )
    drop = changes(obsolete=[{"quote": "It rains hard.", "id": "f1"}])

    async def correct_first(request):
        [fact] = await chat.derived("facts").items()
        await chat.derived("facts").correct(fact["id"], text="Dry for ever.")
        return drop

    model.expect(UPDATE, correct_first)
    model.always(UPDATE, drop)
    await turn(chat, model, "It rains hard.")
    await chat.wait()

    assert await noted(chat, "facts") == ["Dry for ever."]
    assert "the player corrected" in (await chat.background()).failures["director"]


@pytest.mark.parametrize(
    ("cap", "line"), [({"max_calls": 2}, "2 calls"), ({"max_tokens": 4000}, "4,000 tokens")]
)
async def test_calls_and_tokens_are_capped_for_each_run(room, model, cap, line):
    chat = await directed(room, model, **cap)
    model.expect(PLAN, plan("judge_npc"))
    model.expect("judge_npc", "Hm.")

    await turn(chat, model, "word " * 900)

    assert UPDATE not in purposes(model)
    assert line in (await chat.background()).failures["director"]


@on_both_databases
async def test_a_lost_compare_and_swap_keeps_the_winners_state_and_says_so(settings, room, model):
    chat = await directed(room, model)
    await play(chat, model, PROMISE, "Good.")

    async def lose_the_race(request):
        rival = ScriptedModel()
        async with Greenroom(settings, model=rival) as other:
            mount(other, rival)
            rival.expect(UPDATE, changes(commitments=[OWED]))
            await (await other.chat(chat.id)).wait()
        return changes(commitments=[{**OWED, "text": "The loser's."}])

    model.expect(UPDATE, lose_the_race)
    await chat.wait()

    assert await noted(chat, "commitments") == [OWED["text"]]
    assert "update was dropped" in (await chat.receipt()).warnings[-1]


def filled(schema, root):
    """What a mock gives that knows nothing but the schema."""
    if "$ref" in schema:
        return filled(root["$defs"][schema["$ref"].split("/")[-1]], root)
    if "enum" in schema:
        return schema["enum"][0]
    if schema["type"] == "object":
        return {name: filled(part, root) for name, part in schema["properties"].items()}
    return [filled(schema["items"], root)] if schema["type"] == "array" else "string"


async def test_answers_that_only_fit_the_schema_note_nothing(room, model):
    chat = await directed(room, model)
    for purpose in (PLAN, UPDATE):
        model.always(purpose, lambda request: json.dumps(filled(request.schema, request.schema)))
    model.always("analyze_plot", "Lorem ipsum.")

    await turn(chat, model, "I pull the string.")

    state = await notes(chat)
    assert purposes(model) == [PLAN, "analyze_plot", UPDATE] and state["through"]
    assert (state["facts"], state["direction"], state["scene"]["place"]) == ([], [], "")


async def test_a_run_that_gave_way_to_the_player_goes_on_where_it_was(settings):
    model = ScriptedModel(local=True)
    async with Greenroom(settings, model=model) as room:
        chat = await directed(room, model, wake_every=3)
        asked = asyncio.Event()
        model.expect(PLAN, plan("judge_npc"))
        model.expect("judge_npc", "Hm.")
        model.expect(
            UPDATE, lambda _: asked.set() or [asyncio.Event()], changes(commitments=[OWED])
        )
        await play(chat, model, PROMISE, "Good.")
        waiting = asyncio.ensure_future(chat.wait())
        await asked.wait()

        async def reply_once_the_run_is_queued_again(request):
            while True:
                gave_way = any(line.error == "cancelled" for line in await room.ledger())
                if gave_way and (await chat.background()).running:
                    return "Yes."

        await play(chat, model, "On.", reply_once_the_run_is_queued_again)
        await asyncio.gather(waiting, chat.wait())

        assert await noted(chat, "commitments") == [OWED["text"]]
    assert purposes(model) == [PLAN, "judge_npc", UPDATE, UPDATE]
