"""Plan cycle, deal beat, settle event and rebranch, as library steps."""

import math
from dataclasses import replace

import pytest

from greenroom.errors import ProviderError
from greenroom.models.provider import Chunk
from greenroom.story.plan import Idea, Plan, Turning
from greenroom.story.steps import (
    Evidence,
    deal_beat,
    opening_narrative,
    opening_world,
    plan_cycle,
    rebranch,
    settle_event,
)
from greenroom.testing import ScriptedModel
from tests.story.stage_kit import gate, helper_of, judgement, plan, story_calls

STORY = gate()
WORLD = opening_world(STORY)
FALLS = Evidence({"m": "*Mud flies.* The guard falls flat on his back."}, "I push him.")


def on_turn(turn, **changes):
    return WORLD.model_copy(update={"turn": turn, **changes})


def dealt(story, *turns, narrative=None):
    narrative = narrative or opening_narrative(story)
    for turn in turns:
        narrative = deal_beat(story, on_turn(turn), narrative).narrative
    return narrative


async def settle(model, narrative, *answers, evidence=FALLS, story=STORY):
    model.expect("story_settle", *answers)
    event = (*narrative.awaiting, narrative.event)[0]
    return await settle_event(story, narrative, event.id, evidence, helper_of(model))


async def test_setup_comes_before_reward_and_a_debt_is_owed_until_then(model):
    story = gate(
        objectives={
            "prize": {
                "task": "Pay.",
                "outcome": "Paid.",
                "kind": "reward",
                "after": "fall",
                "weight": 99,
            },
            "fall": {"task": "Trip.", "outcome": "The guard falls."},
        }
    )
    model.expect("story_confirm", "Yes")
    first = deal_beat(story, on_turn(1), opening_narrative(story))
    assert (first.beat.task, first.narrative.done) == ("Trip.", ())

    settled = await settle(
        model, first.narrative, judgement("happened", "the guard falls"), story=story
    )

    assert (settled.completed, settled.narrative.debts) == (("fall",), {"prize": 1})
    assert deal_beat(story, on_turn(2), settled.narrative).beat.task == "Pay."


def test_dealing_a_turn_again_gives_the_same_beat_and_leaves_the_callers_snapshot():
    before = opening_narrative(STORY)
    stored = before.model_dump_json()

    first = deal_beat(STORY, on_turn(1), before)

    assert deal_beat(STORY, on_turn(1), first.narrative) == first
    assert before.model_dump_json() == stored


def test_a_beat_rotates_after_three_turns_or_with_the_scene():
    third = dealt(STORY, 1, 2, 3)
    fourth = dealt(STORY, 4, narrative=third)
    moved = deal_beat(STORY, on_turn(2, place="shed"), dealt(STORY, 1)).narrative

    assert (third.event.objective, third.awaiting) == ("fall", ())
    assert (fourth.event.objective, list(fourth.awaiting[0].turns)) == ("owl", [1, 2, 3])
    assert (moved.event.objective, list(moved.awaiting[0].turns)) == ("owl", [1])


def test_dealing_honours_phase_and_preferred_kind():
    objectives = {
        "late": {"task": "Late.", "outcome": "x", "phases": ["climax"], "weight": 50},
        "calm": {"task": "Calm.", "outcome": "x", "kind": "quiet"},
        "news": {"task": "News.", "outcome": "x", "kind": "reveal"},
    }
    story = gate(objectives=objectives, phases={"climax": "turn 9"})

    def task(turn, prefer):
        return deal_beat(story, on_turn(turn), opening_narrative(story), prefer=prefer).beat.task

    assert [task(1, "quiet"), task(1, "reveal"), task(9, "quiet")] == ["Calm.", "News.", "Late."]


async def test_a_settled_event_starves_what_it_passed_over_and_is_then_a_duplicate(model):
    settled = await settle(model, dealt(STORY, 1, 2, 3), judgement(mood="tense"))
    again = await settle_event(STORY, settled.narrative, 1, FALLS, helper_of(model))

    assert (settled.status, settled.narrative.emotion) == ("settled", "tense")
    assert (settled.narrative.starvation, settled.narrative.misses) == ({"owl": 1}, {"fall": 1})
    assert (again.status, again.narrative) == ("duplicate", settled.narrative)


@pytest.mark.parametrize(
    "answers",
    [
        [judgement("unclear")],
        [ProviderError("down")],
        [judgement("happened", "The guard is knocked cold.")] * 2,
        [judgement("happened", "I push him.")] * 2,
    ],
)
async def test_unknown_leaves_the_snapshot_identical_with_no_next_actions(model, answers):
    before = dealt(STORY, 1, 2, 3)

    result = await settle(model, before, *answers)

    assert (result.status, result.rebranch, result.completed) == ("unknown", (), ())
    assert result.narrative.model_dump_json() == before.model_dump_json()


@pytest.mark.parametrize(("yes", "completed"), [(0.4, ()), (0.99, ("fall",))])
async def test_an_objective_needs_a_sure_second_answer(model, yes, completed):
    odds = {"Yes": math.log(yes), "No": math.log(1 - yes)}
    model.expect("story_confirm", Chunk("Yes", first_token_logprobs=odds))

    result = await settle(
        model, dealt(STORY, 1), judgement("happened", "MUD FLIES: the guard falls")
    )

    assert (result.status, result.completed) == ("settled", completed)


@pytest.mark.parametrize(
    ("reply", "yes", "quoted"),
    [
        (
            "Rain drums. The guard slips. He falls hard. A dog barks.",
            0.85,
            "The guard slips. He falls hard.",
        ),
        ("Rain drums. The guard slips. He falls hard.", 0.6, None),
        ("One more drink and the guard will fall.", 0.85, None),
        ("The guard falls. Then you wake up.", 0.85, None),
        ("You wake up just as the guard falls.", 0.99, "You wake up just as the guard falls."),
        ("He lands flat on his back.", 0.85, "He lands flat on his back."),
        ("Rain drums on the roof.", 0.3, None),
    ],
)
async def test_for_a_small_model_code_finds_the_quote_and_a_hedge_needs_a_surer_yes(
    reply, yes, quoted
):
    small = ScriptedModel(name="tiny-1b")
    odds = {"Yes": math.log(yes), "No": math.log(1 - yes)}
    small.always("as_question", "Did the guard fall?")
    small.always("happened", Chunk("Yes", first_token_logprobs=odds))

    result = await settle_event(STORY, dealt(STORY, 1), 1, Evidence({"m": reply}), helper_of(small))

    proof = result.narrative.settled[0].done.get("fall")
    assert (proof and proof.read({"m": reply})) == quoted


async def test_an_objective_that_is_ruled_out_asks_for_a_rebranch_of_its_scope(model):
    model.expect("story_confirm", "Yes")

    result = await settle(model, dealt(STORY, 1), judgement("ruled_out", "Mud flies"))

    assert (result.rebranch, result.completed) == (("main",), ())


async def test_a_plan_runs_only_when_needed_unblocked_and_not_yet_made_this_turn(model):
    needed = opening_narrative(STORY).model_copy(update={"need_plan": True})
    blocked = dealt(STORY, 1).ending_event().model_copy(update={"need_plan": True})
    model.expect("story_plan", plan("Plant a seed.", "Reap it."))
    model.expect("story_veto", "No")

    async def planned(narrative):
        return (await plan_cycle(STORY, on_turn(1), narrative, FALLS, helper_of(model))).narrative

    assert await planned(opening_narrative(STORY)) == opening_narrative(STORY)
    assert await planned(blocked) == blocked
    made = await planned(needed)
    replayed = made.model_copy(update={"need_plan": True})
    assert await planned(replayed) == replayed
    seed, harvest = made.planned
    assert (made.need_plan, made.planned[harvest].after) == (False, (seed,))


async def test_a_failed_plan_keeps_the_need_and_nests_no_other_call(model):
    needed = opening_narrative(STORY).model_copy(update={"need_plan": True})
    model.expect("story_plan", ProviderError("down"))

    result = await plan_cycle(STORY, WORLD, needed, FALLS, helper_of(model))

    assert (result.narrative, story_calls(model)) == (needed, ["story_plan"])
    assert "down" in result.diagnostics[0]


async def test_a_rebranch_rewrites_only_its_scope_and_gives_a_bridge(model):
    model.expect(
        "story_rebranch", Turning(direction="The guard deserts.", bridge="He drops his pike.")
    )
    model.expect("story_veto", "No")

    result = await rebranch(
        STORY, on_turn(3), opening_narrative(STORY), "side", FALLS, helper_of(model)
    )
    beat = deal_beat(STORY, on_turn(4), result.narrative).beat

    assert beat.directions == ("The gate must be passed.", "The guard deserts.")
    assert beat.bridge == "He drops his pike."
    assert deal_beat(STORY, on_turn(5), result.narrative).beat.bridge == ""


async def test_no_rebranch_overrides_a_locked_direction_or_truth(model):
    locked = gate(directions={"main": {"text": "Fixed.", "locked": True}})
    before = opening_narrative(STORY)
    model.expect("story_rebranch", Turning(direction="Everyone flies.", bridge="Wings grow."))
    model.expect("story_veto", "Yes")

    assert (
        await rebranch(locked, WORLD, before, "main", FALLS, helper_of(model))
    ).narrative == before
    vetoed = await rebranch(STORY, WORLD, before, "main", FALLS, helper_of(model))

    assert vetoed.narrative == before
    assert "locked truths" in vetoed.diagnostics[0]
    assert "zztruth" in model.prompts("story_veto")[0]
    assert "zztruth" not in model.prompts("story_rebranch")[0]


async def test_the_veto_reads_the_task_and_its_failure_quotes_no_secret(model):
    needed = opening_narrative(STORY).model_copy(update={"need_plan": True})
    idea = Idea(task="Have the guard fly.", outcome="He is gone.", kind="setup", scope="side")
    model.expect("story_plan", Plan(beats=[idea]))
    model.expect("story_veto", lambda request: ProviderError(f"Refused: {request.messages}"))

    result = await plan_cycle(STORY, WORLD, needed, FALLS, helper_of(model))

    assert "Have the guard fly." in model.prompts("story_veto")[0]
    assert result.narrative == needed
    assert "could not be checked" in result.diagnostics[0]
    assert "zztruth" not in result.diagnostics[0]


@pytest.mark.parametrize(
    ("outcome", "reply", "completed"),
    [
        ("The guard falls.", 'He sways. "One more and the guard falls, I\'ll bet."', False),
        ("The guard falls.", "He sways. It is not true that the guard falls.", False),
        ("The guard falls.", '"I won\'t budge." Then the guard falls.', True),
        ("Ada warns that the guard falls.", 'Ada frowns. "If you push, the guard falls."', True),
    ],
)
async def test_a_small_model_that_believes_any_echo_completes_only_what_is_plainly_told(
    outcome, reply, completed
):
    story = gate(objectives={"fall": {"task": "Trip.", "outcome": outcome}})
    small = ScriptedModel(name="tiny-1b")
    small.always("as_question", "Did it happen?")
    small.always(
        "happened", lambda request: "Yes" if "falls" in request.messages[-1].text else "No"
    )

    result = await settle_event(story, dealt(story, 1), 1, Evidence({"m": reply}), helper_of(small))

    assert bool(result.completed) == completed


async def test_a_plan_loses_the_players_own_deeds_and_what_is_told_already(model):
    needed = opening_narrative(STORY).model_copy(update={"need_plan": True})

    async def kept(*outcomes):
        beats = [Idea(task="Do it.", outcome=o, kind="setup", scope="side") for o in outcomes]
        model.expect("story_plan", Plan(beats=beats))
        made = (await plan_cycle(STORY, WORLD, needed, FALLS, helper_of(model))).narrative
        return [beat.outcome for beat in made.planned.values()], made.need_plan

    model.always("story_veto", "No")
    fair = ["Sam is soaked.", "Sam's hat blows off.", "Samuel knocks."]
    assert await kept(*fair) == (fair, False)
    assert await kept("Sam agrees.", "The guard falls flat.", "It rains.") == (["It rains."], False)
    assert await kept("You hand over the seal.") == ([], True)


async def test_a_model_that_is_named_only_once_it_has_started_is_known_to_be_small():
    class Starting(ScriptedModel):
        name = "built-in"

        async def info(self):
            self.name = "tiny-1b"
            return replace(await super().info(), name=self.name)

    small = Starting()
    small.always("as_question", "Did the guard fall?")
    small.always("happened", "Yes")

    result = await settle_event(STORY, dealt(STORY, 1), 1, FALLS, helper_of(small))

    assert result.completed == ("fall",)
    assert all("Did the guard fall?" in prompt for prompt in small.prompts("happened"))
