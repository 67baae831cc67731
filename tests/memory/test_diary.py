import asyncio

import pytest
import sqlalchemy as sa

from greenroom import Greenroom
from greenroom.memory.diary.plan import DiaryState, plan_entry
from greenroom.memory.settings import DiarySettings, DiaryTier
from greenroom.store.tables import records
from greenroom.testing import ScriptedModel
from greenroom.transcript.messages import Message
from tests.memory.support import (
    FILLER,
    echo_notes,
    imported,
    notes,
    remembered,
    rounds,
    start,
    tail,
)
from tests.support import connect, on_both_databases, play

BRISK = {"tiers": {"owner": {"first_rounds": 3, "recurring_rounds": 2}}}


def exchanges(count):
    roles = ["user", "assistant"] * count
    return [Message(str(at), None, at, role, role, "text") for at, role in enumerate(roles)]


async def diary(chat):
    return [entry["text"] for entry in (await remembered(chat))["diary"]]


async def spans(chat):
    return [(entry["first"], entry["last"]) for entry in (await remembered(chat))["diary"]]


@pytest.fixture
async def chat(room, caches, model):
    model.always("diary", echo_notes)
    return await start(room, caches, sources=["diary"], diary=BRISK)


async def marked(chat, model, *words):
    return [await play(chat, model, "Go on.", f"Lia says {word}.") for word in words]


async def test_the_first_entry_comes_at_twenty_rounds_and_then_every_ten(room, caches, model):
    chat = await start(room, caches, sources=["diary"])
    model.always("diary", echo_notes)
    written_at = []
    for number in range(1, 41):
        await rounds(chat, model, 1, number)
        before = len(model.requests)
        await chat.wait()
        written_at += [number] * (len(model.requests) - before)

    assert written_at == [20, 30, 40]
    assert await spans(chat) == [(0, 38), (39, 58), (59, 78)]
    assert "stone 40" not in model.prompts("diary")[-1]


def test_a_tier_overrides_the_fallbacks_and_only_the_owner_has_no_quota():
    settings = DiarySettings(tiers={"plus": {"min_rounds": 10}})

    assert plan_entry(settings.tier("plus"), DiaryState(), exchanges(10), 0).should_generate
    assert not plan_entry(settings.tier("free"), DiaryState(), exchanges(19), 0).should_generate
    assert [settings.tier(name).free_rounds_per_diary for name in ("free", "owner")] == [10, 0]


def test_the_quota_is_no_cadence_and_refused_rounds_are_covered_later():
    tier, state = DiaryTier(free_rounds_per_diary=25), DiaryState(entries=1, rounds=25)

    assert plan_entry(tier, state, exchanges(15), 0).reason == "quota"
    assert plan_entry(tier, state, exchanges(26), 0).rounds == 25
    assert not plan_entry(
        DiaryTier(free_rounds_per_diary=1), state, exchanges(5), 0
    ).should_generate


def test_no_entry_is_written_during_the_cooldown():
    tier, state = DiaryTier(cooldown_seconds=60), DiaryState(entries=1, rounds=19, written=1000)

    assert plan_entry(tier, state, exchanges(11), 1059).reason == "cooldown"
    assert plan_entry(tier, state, exchanges(11), 1060).should_generate


async def test_it_can_be_switched_off(room, caches, model):
    chat = await start(
        room, caches, diary={"tiers": {"owner": {"enabled": False, "min_rounds": 2}}}
    )
    await rounds(chat, model, 4)

    await chat.wait()

    assert await diary(chat) == model.prompts("diary") == []


async def test_one_entry_is_written_however_many_wait_for_it(chat, model):
    await marked(chat, model, "zqa", "zqb", "zqc")

    await asyncio.gather(chat.wait(), chat.wait(), chat.wait())
    await play(chat, model, "Go on.", "Mm.")

    assert len(model.prompts("diary")) == 1
    assert "Diary of the story so far:\n- zqa. zqb." in tail(model)
    assert model.prompts("diary")[0][:10] != model.prompts("act")[0][:10]


async def test_a_stretch_with_nothing_to_note_appends_nothing_and_is_read_once(chat, model):
    model.expect("diary", notes())
    await rounds(chat, model, 3)

    await chat.wait()
    await chat.wait()

    assert await diary(chat) == []
    assert len(model.prompts("diary")) == 1


async def test_a_note_that_the_story_does_not_bear_out_is_dropped(chat, model):
    model.expect(
        "diary",
        notes(
            "Lia buried the ring.",
            "Lia buried the ring with Orrin.",
            "I buried the ring.",
            "A dragon woke.",
        ),
    )
    await play(chat, model, "Where is the ring?", "I buried the ring.")
    await rounds(chat, model, 2)

    await chat.wait()

    assert await diary(chat) == ["Lia buried the ring."]


@pytest.mark.parametrize("answer", ["Sure, here you go!", "<think>Hm.</think>", notes("string")])
async def test_nonsense_costs_a_warning_and_the_rounds_are_covered_later(chat, model, answer):
    model.expect("diary", answer)
    await marked(chat, model, "zqa", "zqb", "zqc")

    assert "diary" in (await chat.wait()).failures
    assert await diary(chat) == []
    [result] = await marked(chat, model, "zqd")
    await chat.wait()

    assert any(warning.startswith("diary: ") for warning in result.receipt.warnings)
    assert await diary(chat) == ["zqa. zqb."]


async def test_a_stretch_that_always_fails_does_not_hold_up_the_rest(chat, model):
    model.always("diary", lambda r: "No." if "zqbad" in r.messages[0].text else echo_notes(r))
    await marked(chat, model, "zqbad", "zqa", "zqb", "zqc", "zqd")

    for _ in range(5):
        await chat.wait()

    assert await diary(chat) == ["zqb. zqc."]
    assert len(model.prompts("diary")) == 3


async def test_a_stretch_that_failed_on_a_dropped_branch_leaves_no_hole(chat, model):
    model.always("diary", lambda r: "No." if "zqbad" in r.messages[0].text else echo_notes(r))
    await marked(chat, model, "zqbad", "zqx", "zqy")
    for _ in range(3):
        await chat.wait()

    await chat.rewind(3)
    await marked(chat, model, "zqa", "zqb", "zqc")
    await chat.wait()

    assert await diary(chat) == ["zqa. zqb."]


@on_both_databases
async def test_an_old_edit_redoes_one_entry_and_withholds_it_until_then(chat, model):
    replies = await marked(chat, model, "zqa", "zqb", "zqc", "zqd", "zqe", "zqf", "zqg")
    await chat.wait()
    calls = len(model.prompts("diary"))

    await chat.edit(replies[2].message.id, "Lia says zqnew.")
    assert await diary(chat) == ["zqa. zqb.", "zqe. zqf."]
    await chat.wait()

    assert await diary(chat) == ["zqa. zqb.", "zqnew. zqd.", "zqe. zqf."]
    assert len(model.prompts("diary")) == calls + 1


async def test_a_rewind_hides_an_entry_and_going_back_restores_it_for_free(chat, model):
    replies = await marked(chat, model, "zqa", "zqb", "zqc")
    await chat.wait()

    await chat.rewind(2)
    await play(chat, model, "Else.", "Mm.")
    assert "zqb" not in model.prompts("act")[-1]
    await chat.select(replies[-1].message.id)
    await chat.wait()

    assert await diary(chat) == ["zqa. zqb."]
    assert len(model.prompts("diary")) == 1


async def test_an_import_is_quoted_and_costs_nothing_until_it_is_confirmed(room, caches, model):
    model.always("diary", echo_notes)
    chat = await imported(room, caches, [f"Line {n}." for n in range(201)], sources=["diary"])
    await chat.wait()
    quote = await chat.backfill()
    assert (model.requests, quote.calls) == ([], 10) and quote.tokens > 0

    await rounds(chat, model, 11)
    await chat.wait()
    assert await spans(chat) == [(201, 220)]
    await chat.allow_backfill()
    await chat.wait()

    covered = [at for first, last in await spans(chat) for at in range(first, last + 1)]
    assert covered == list(range(221))
    assert abs(len(model.requests) - 11 - 1 - quote.calls) <= 1
    assert (await chat.backfill()).calls == 0


async def test_long_messages_are_cut_to_the_helpers_window(room, caches, model):
    model.always("diary", echo_notes)
    chat = await imported(room, caches, [FILLER * 100] * 45, sources=["diary"])

    await chat.allow_backfill()
    await chat.wait()

    assert 10_000 < max(map(len, model.prompts("diary"))) < 8192 * 3


async def test_the_merged_diary_is_bounded_and_older_entries_are_found_by_search(
    room, caches, model
):
    model.always("diary", lambda r: echo_notes(r) if "zqa" in r.messages[0].text else notes(FILLER))
    lines = ["Hi.", "zqa", *[FILLER * 2] * 1199]
    chat = await imported(room, caches, lines)
    await chat.allow_backfill()
    await chat.wait()
    first = (await chat.derived("diary").items())[0]
    await chat.derived("diary").correct(first["id"], text="Lia hid the opal in the well.")

    result = await play(chat, model, "Where is the opal?", "Mm.")

    [merged] = [section for section in result.receipt.sections if section.name == "diary"]
    assert len(await diary(chat)) > 50 and merged.tokens < 0.04 * result.receipt.budget
    assert "Diary, 2023-11-1" in tail(model) and "hid the opal in the well" in tail(model)


async def test_an_entry_can_be_pinned_and_deleted(chat, model):
    await marked(chat, model, "zqa", "zqb", "zqc", "zqd", "zqe")
    await chat.wait()
    first, second = await chat.derived("diary").items()

    await chat.derived("diary").correct(first["id"], pinned=True)
    await chat.derived("diary").delete(second["id"])
    await play(chat, model, "Go on.", "Mm.")

    assert tail(model).count("zqa") == 1 and "zqc" not in tail(model)


async def test_a_damaged_entry_costs_a_warning_and_is_written_again(chat, model, settings):
    await marked(chat, model, "zqa", "zqb", "zqc")
    await chat.wait()
    with connect(settings) as db:
        db.execute(sa.update(records).filter_by(kind="diary").values(data=[1]))
        db.commit()

    [result] = await marked(chat, model, "zqd")
    await chat.wait()

    assert any("damaged" in warning for warning in result.receipt.warnings)
    assert await diary(chat) == ["zqa. zqb."]


async def test_a_local_helper_only_points_at_the_storys_own_sentences(settings, caches):
    model = ScriptedModel(local=True)
    model.expect("diary", notes("Garrick owes Lia forty crowns.", "A dragon woke."))
    async with Greenroom(settings, model=model) as room:
        chat = await start(room, caches, sources=["diary"], diary=BRISK)
        await play(chat, model, "Who is he?", "Garrick. I owe him forty crowns.")
        await rounds(chat, model, 2)

        await chat.wait()

        assert await diary(chat) == ["Lia: Garrick. I owe him forty crowns."]


async def test_notes_that_are_not_borne_out_give_way_to_the_storys_sentences(chat, model):
    model.expect("diary", notes("Orrin buried the ring."))
    await play(chat, model, "Well?", "I buried the ring.")
    await rounds(chat, model, 2)

    await chat.wait()

    assert await diary(chat) == ["Lia: I buried the ring."]


async def test_the_diary_is_asked_for_in_the_chats_language(chat, model):
    model.always("diary", notes("莉亚把戒指埋在了井边。"))
    await play(chat, model, *["你把那枚戒指藏到哪里去了？", "莉亚把戒指埋在了井边。"] * 3)

    await chat.wait()

    assert "in Chinese" in model.prompts("diary")[0]
    assert await diary(chat) == ["莉亚把戒指埋在了井边。"]
