import asyncio
import math

import pytest

from greenroom import Greenroom
from greenroom.errors import KeyRefused, StoreError
from greenroom.models.provider import Chunk
from greenroom.models.tokens import estimate_tokens
from greenroom.slots.play import Play
from greenroom.testing import ScriptedModel
from greenroom.transcript.records import piece
from tests.compact.stories import (
    RAIN,
    Story,
    acts,
    cacheable,
    full_length,
    helper_calls,
    keep_markers,
    lore,
    markers,
    mount,
    repeats,
)
from tests.support import on_both_databases


async def test_a_chat_far_from_its_trigger_costs_no_call_however_many_rounds(room, model):
    story = await Story.begin(room, model, sentences=1)
    await story.turns(60)
    assert helper_calls(model) == [] and story.summary == "" and all(repeats(model))


@pytest.mark.parametrize("ratio", [0.5, 0.8])
async def test_it_triggers_on_the_first_prompt_over_the_ratio(room, model, ratio):
    story = await Story.begin(room, model, trigger_ratio=ratio)
    for _ in range(30):
        receipt = await story.turns()
        report = story.report
        assert report["trigger_tokens"] == math.floor(receipt.budget * ratio)
        over = report["prompt_tokens"] > report["trigger_tokens"]
        assert report["trigger"] == ("tokens" if over else None)
        assert receipt.prompt_tokens <= report["trigger_tokens"]
    assert report["boundary"] > 0


async def test_it_triggers_early_when_the_boundary_would_leave_the_window(room, model):
    story = await Story.begin(room, model, trigger_ratio=1)
    await story.until_compacted()
    assert story.report["trigger"] == "window"
    assert story.report["prompt_tokens"] <= story.report["trigger_tokens"]
    assert await story.forgotten() == set()


@on_both_databases
async def test_whole_groups_stay_verbatim_and_all_that_is_older_is_summarised(room, model):
    story = await Story.begin(room, model)
    for _ in range(45):
        receipt = await story.turns()
        assert await story.forgotten() == set() and receipt.warnings == []
        assert [call.purpose for call in receipt.calls] == ["act"]

    history = acts(model)[-1].messages[1:]
    kept = (await story.chat.messages())[-len(history) - 1 : -1]
    assert [m.text for m in history] == [m.text for m in kept] and kept[0].role == "user"
    assert not markers(story.summary) & markers(" ".join(m.text for m in history))


async def test_a_chapter_made_ahead_changes_no_prompt_until_the_trigger(room, model):
    story = await Story.begin(room, model, summarise=full_length)
    triggers = []
    for _ in range(80):
        await story.turns()
        triggers.append(story.report["trigger"] is not None)

    assert await story.summaries(level=1)
    assert [not same for same in repeats(model)] == triggers[1:]


async def test_a_swipe_at_the_trigger_sends_the_same_prompt(room, model):
    story = await Story.begin(room, model)
    await story.until_compacted()
    calls = len(helper_calls(model))
    await story.chat.regenerate()
    assert acts(model)[-1] == acts(model)[-2] and len(helper_calls(model)) == calls


async def test_the_summary_survives_a_restart_and_a_larger_window(settings, room, model):
    story = await Story.begin(room, model)
    await story.until_compacted()
    for window in (8192, 100_000):
        later = ScriptedModel(window=window)
        async with Greenroom(settings, model=later) as again:
            mount(again, later)
            await Story(await again.chat(story.chat.id), later, start=window).turns()
        assert cacheable(acts(later)[0]).startswith(cacheable(acts(model)[-1]))
        assert helper_calls(later) == []


async def test_prompts_fill_most_of_the_window_and_rarely_lose_the_cache(settings):
    model = ScriptedModel(window=16_384)
    async with Greenroom(settings, model=model) as room:
        story = await Story.imported(room, model, 300, lore(150), summarise=full_length)
        await story.turns(60)
    sizes = [estimate_tokens(prompt) for prompt in model.prompts("act")]
    assert sum(sizes) / len(sizes) > 0.7 * 16_384 and max(sizes) <= 16_384 - 700
    assert repeats(model).count(False) <= 6


async def test_with_no_chapter_ready_the_turn_makes_one_in_one_call(room, model):
    story = await Story.begin(room, model)
    receipt = await story.until_compacted(wait=False)

    assert [call.purpose for call in receipt.calls] == ["chapter", "act"]
    assert story.report["durable"] and await story.forgotten() == set()
    assert [item["id"] for item in await story.summaries()] == [story.report["made"]]
    await story.turns()
    assert repeats(model)[-1] and len(helper_calls(model)) == 1


async def test_a_chapter_that_loses_its_write_serves_the_turn_but_is_not_durable(room, model):
    story = await Story.begin(room, model)

    async def beaten_to_it(request):
        newest = max(markers(request.messages[0].text), key=lambda marker: int(marker[1:-1]))
        [last] = [m for m in await story.chat.messages() if newest in m.text]
        rival = piece("chapter", last, {"text": "- A rival's.", "corrections": ""}, first=0)
        assert await (await story.chat.play()).save(rival)
        return keep_markers(request)

    model.expect("chapter", beaten_to_it)
    receipt = await story.until_compacted(wait=False)

    assert story.report["durable"] is False and "not stored" in receipt.warnings[0]
    assert "A rival's." in story.summary
    assert [item["text"] for item in await story.summaries()] == ["- A rival's."]


@pytest.mark.parametrize("fault", [TimeoutError(), StoreError("The database is away.")])
async def test_a_write_that_fails_is_not_retried_and_is_made_up_later(
    room, model, monkeypatch, fault
):
    story, writes = await Story.begin(room, model), []

    async def failing(play, *records):
        writes.append(records)
        raise fault

    with monkeypatch.context() as patch:
        patch.setattr(Play, "save", failing)
        await story.until_compacted(wait=False)

    assert len(writes) == 1 and story.report["durable"] is False
    assert await story.forgotten() == set() and await story.summaries() == []
    await story.chat.wait()
    await story.turns()
    assert await story.forgotten() == set()


async def test_a_hung_helper_costs_one_deadline_and_the_gap_is_made_up(room, model):
    hung = [asyncio.Event()]
    story = await Story.begin(room, model, summarise=hung, deadline_seconds=0.05)
    warnings = []
    for _ in range(45):
        warnings += (await story.turns(wait=False)).warnings
        assert estimate_tokens(story.prompt) <= 8192 - 700
    assert len(helper_calls(model)) == 1 and await story.forgotten()
    assert "took more than 0.05 seconds" in warnings[0] and "left the window" in warnings[1]

    for task in ("chapter", "roll_up"):
        model.always(task, keep_markers)
    await story.chat.wait()
    await story.turns()
    assert await story.forgotten() == set()


async def test_no_turn_waits_for_a_helper_that_is_known_to_be_failing(room, model):
    story = await Story.begin(room, model, summarise=KeyRefused("Wrong key."))
    receipt = await story.until_compacted()
    assert [call.purpose for call in receipt.calls] == ["act"]
    assert "compact: Wrong key." in receipt.warnings


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("", "empty"),
        ("...", "no words"),
        ("<think>They talked about rain.</think>", "only reasoning"),
        ([Chunk("- They talked ab", finish="length")], "cut off"),
        (RAIN * 400, "no shorter"),
        ('Lia: *She sighs.* "Keep the key."', "more role-play"),
    ],
    ids=["empty", "dots", "reasoning", "cut", "long", "story"],
)
async def test_a_useless_summary_is_refused_and_coverage_stays_put(room, model, answer, reason):
    story = await Story.begin(room, model)
    await story.until_compacted()
    before = await story.summaries()
    model.always("chapter", answer)
    calls = len(helper_calls(model))

    await story.until(lambda: len(helper_calls(model)) > calls)

    assert reason in (await story.chat.background()).failures["compact"]
    assert await story.summaries() == before
    await story.turns()
    assert await story.forgotten() == set()


async def test_a_failed_turn_adopts_nothing(room, model):
    story = await Story.begin(room, model)
    await story.until(lambda: helper_calls(model))
    model.expect("act", KeyRefused("Wrong key."))
    with pytest.raises(KeyRefused):
        await story.chat.send(RAIN * 150)
    assert story.summary and (await story.chat.state())["compact"]["boundary"] == 0
