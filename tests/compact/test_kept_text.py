import random

import pytest
import sqlalchemy as sa

from greenroom import Greenroom
from greenroom.errors import InvalidInput, NotFound
from greenroom.models.tokens import estimate_tokens
from greenroom.store.tables import records
from greenroom.testing import ScriptedModel
from tests.compact.stories import (
    RAIN,
    Story,
    helper_calls,
    keep_markers,
    line,
    markers,
    mount,
    repeats,
)
from tests.support import connect, everything_stored, on_both_databases


def first_and_padding(request):
    """Long enough that roll-ups are needed, with the source's first few markers in front."""
    return " ".join(keep_markers(request).split()[:7]) + f"\n{RAIN * 10}"


async def layered(room, model, messages=400):
    story = await Story.imported(room, model, messages, summarise=first_and_padding)
    await story.chat.allow_backfill()
    await story.turns(2)
    await story.chat.allow_backfill(False)
    assert await story.summaries(level=2)
    return story


async def message_at(chat, position):
    return next(m for m in await chat.messages(limit=1000) if m.position == position)


async def test_a_summarised_reply_that_is_regenerated_leaves_no_trace(room, model):
    story = await Story.begin(room, model)
    await story.until_compacted()
    assert "w3x" in story.summary
    calls = len(model.requests)

    await story.chat.select((await message_at(story.chat, 4)).id)
    await story.chat.regenerate()
    await story.turns(25)

    assert story.summary and "w3x" not in " ".join(model.prompts()[calls:])


async def test_going_back_to_a_branch_brings_its_summary_back_for_free(room, model):
    story = await Story.begin(room, model)
    await story.until_compacted()
    summary, leaf = story.summary, (await story.chat.messages())[-1]
    await story.chat.select((await message_at(story.chat, 4)).id)
    await story.turns(25)
    calls = len(helper_calls(model))

    await story.chat.select(leaf.id)
    await story.turns()

    assert story.summary == summary and len(helper_calls(model)) == calls


@on_both_databases
async def test_an_old_edit_redoes_one_chapter_and_those_above_it(room, model):
    story = await layered(room, model)
    await story.until(lambda: story.report["trigger"])
    before, calls = await story.summaries(), len(helper_calls(model))
    old = await message_at(story.chat, 1)
    above = [item for item in before if item["level"] and item["first"] == 0]
    [name] = markers(old.text)
    assert name in story.summary

    await story.chat.edit(old.id, line(9000, sentences=60))
    await story.turns(wait=False)
    assert name not in story.summary and len(markers(story.summary)) > 20
    await story.chat.wait()
    await story.turns(wait=False)

    chapter, *roll_ups = [request.purpose for request in helper_calls(model)[calls:]]
    assert chapter == "chapter" and roll_ups == ["roll_up"] * len(roll_ups)
    assert 1 <= len(roll_ups) <= len(above)
    assert "w9000x" in story.summary and name not in story.prompt
    assert [item["id"] for item in await story.summaries()] == [item["id"] for item in before]


async def test_an_edit_inside_the_window_leaves_the_summary_alone(room, model):
    story = await Story.begin(room, model)
    await story.until_compacted()
    summary, calls = story.summary, len(helper_calls(model))
    await story.chat.edit((await story.chat.messages())[-4].id, line(9000))
    await story.turns()
    assert story.summary == summary and len(helper_calls(model)) == calls


@on_both_databases
async def test_a_deleted_message_is_purged_from_summaries_and_receipts(room, model, settings):
    story = await Story.begin(room, model)
    await story.until_compacted()
    [chapter] = await story.summaries()
    doomed = await message_at(story.chat, chapter["last"])

    await story.chat.delete_message(doomed.id)
    await story.chat.wait()
    await story.turns()

    assert markers(doomed.text).isdisjoint(markers(everything_stored(settings)))
    assert await story.forgotten() == set() and story.report["missing"] == []


async def test_a_fork_neither_loses_nor_alters_the_shared_summary(room, model):
    story = await Story.begin(room, model)
    await story.until_compacted()
    summary, calls = story.summary, len(helper_calls(model))
    fork = Story(await story.chat.fork(), model, start=5000)
    await fork.turns()
    assert fork.summary == summary and len(helper_calls(model)) == calls

    await fork.chat.edit((await message_at(fork.chat, 1)).id, line(9000))
    await fork.turns(12)
    assert "w9000x" in fork.summary and "w0x" not in fork.prompt

    await story.turns()
    assert story.summary == summary


async def test_a_correction_reaches_the_next_prompt_and_the_roll_ups_above(room, model):
    story = await layered(room, model)
    top = (await story.summaries(level=2))[0]
    [chapter] = [item for item in await story.summaries(0) if item["first"] == top["first"]]
    summaries = story.chat.derived("summaries")

    corrected = await summaries.correct(chapter["id"], text="- w9000x owes Lia a key.")
    await story.turns(wait=False)

    assert corrected["corrected"] and "w9000x owes Lia a key." in story.summary
    assert markers(chapter["text"]).isdisjoint(markers(story.prompt))
    await story.chat.wait()
    [remade] = [item for item in await story.summaries() if item["id"] == top["id"]]
    assert "w9000x" in remade["text"]
    assert markers(chapter["text"]).isdisjoint(markers(str(await story.chat.state())))

    await summaries.restore(chapter["id"])
    await story.turns()
    assert "w9000x" not in story.prompt and markers(chapter["text"]) & markers(story.summary)


@pytest.mark.parametrize("level", [0, 1])
async def test_a_deleted_summary_lives_on_nowhere_above_it(room, model, level):
    story = await layered(room, model)
    top = (await story.summaries(level=2))[0]
    [doomed] = [item for item in await story.summaries(level) if item["first"] == top["first"]]

    await story.chat.derived("summaries").delete(doomed["id"])

    for _ in range(12):
        await story.turns()
        assert markers(doomed["text"]).isdisjoint(markers(story.prompt))
    assert doomed["id"] not in [item["id"] for item in await story.summaries()]


async def test_a_correction_outlives_the_remaking_of_its_chapter(room, model):
    story = await Story.begin(room, model)
    await story.until_compacted()
    [chapter] = await story.summaries()
    await story.chat.derived("summaries").correct(chapter["id"], text="Sam kept the key.")
    await story.chat.edit((await message_at(story.chat, 2)).id, line(9000))
    await story.turns(2)
    assert story.summary.endswith("Sam kept the key.")


async def test_a_pinned_chapter_stays_in_the_prompt_in_full(room, model):
    story = await layered(room, model)
    chapter = next(c for c in await story.summaries(0) if c["text"][:20] not in story.summary)
    await story.chat.derived("summaries").correct(chapter["id"], pinned=True)
    for _ in range(12):
        await story.turns()
        assert chapter["text"] in story.summary
    assert repeats(model)[-11:].count(False) <= 2


async def test_a_bad_correction_is_refused(room, model):
    story = await Story.begin(room, model)
    await story.until_compacted()
    [chapter], summaries = await story.summaries(), story.chat.derived("summaries")
    with pytest.raises(InvalidInput, match="text"):
        await summaries.correct(chapter["id"], text=" ")
    with pytest.raises(NotFound):
        await summaries.delete("0-0-4-nothing")
    assert (await story.chat.state())["compact"]["summaries"] == [chapter]


@on_both_databases
@pytest.mark.parametrize("kind", ["chapter", "checkpoint"])
async def test_a_corrupt_record_costs_a_warning_and_is_remade(settings, room, model, kind):
    story = await Story.begin(room, model)
    await story.until_compacted()
    with connect(settings) as db:
        db.execute(sa.update(records).filter_by(kind=kind).values(data={"text": 7}))
        db.commit()
    mount(room, model)

    assert "damaged" in (await story.turns()).warnings[0]

    assert (await story.turns()).warnings == [] and await story.forgotten() == set()


@pytest.mark.parametrize(
    ("database_url", "seed"),
    [*(("sqlite", seed) for seed in range(4)), ("postgresql", 4)],
    indirect=["database_url"],
)
async def test_after_any_moves_prompts_hold_only_kept_text_and_fit(settings, seed):
    model, rng = ScriptedModel(window=3000), random.Random(seed)
    async with Greenroom(settings, model=model) as room:
        story = await Story.begin(room, model, summary_ratio=0.3, sentences=14)
        leaves = []
        moves = ["swipe", "edit", "delete", "hide", "rewind", "return", "fork"]
        await story.turns(12)
        for _ in range(70):
            chat, move = story.chat, rng.choice(["send"] * 9 + ["wait"] * 4 + moves)
            path, seen = await chat.messages(limit=1000), len(model.requests)
            picked = rng.choice(path[:-2])
            if move == "send":
                await chat.send(next(story.lines))
            elif move == "swipe":
                await chat.regenerate()
            elif move == "edit":
                await chat.edit(picked.id, next(story.lines))
            elif move == "delete" and picked.id not in leaves:
                await chat.delete_message(picked.id)
            elif move == "hide":
                await chat.edit(picked.id, hidden=not picked.hidden)
            elif move == "rewind":
                leaves.append(path[-1].id)
                await chat.select(rng.choice(path[10:] or path[-1:]).id)
            elif move == "return" and leaves:
                await chat.select(leaves.pop())
            elif move == "fork":
                story.chat, leaves = await chat.fork(), []
            else:
                assert (await chat.wait()).failures == {}

            path = await story.chat.messages(limit=1000)
            kept = markers(" ".join(message.text for message in path if not message.hidden))
            for request, prompt in zip(model.requests[seen:], model.prompts()[seen:], strict=True):
                assert markers(prompt) <= kept
                assert estimate_tokens(prompt) + request.max_tokens <= 3000
        assert (await story.turns(2)).modules["compact"]["boundary"] > 0
        assert await story.forgotten() == set()
