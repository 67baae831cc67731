import pytest

from greenroom import Greenroom
from greenroom.errors import ContextOverflow
from greenroom.models.provider import Chunk
from greenroom.models.tokens import estimate_tokens
from greenroom.testing import ScriptedModel
from tests.compact.stories import (
    RAIN,
    Story,
    acts,
    full_length,
    helper_calls,
    keep_markers,
    line,
    markers,
    mount,
)
from tests.support import play


async def test_the_summariser_sees_the_card_the_budget_and_the_speakers(room, model):
    story = await Story.begin(room, model)
    await story.until_compacted()
    [prompt] = model.prompts("chapter")
    assert "keeps the keys of the north tower" in prompt and "Sam: w0x" in prompt
    assert " words" in prompt and "in English" in prompt
    assert prompt[:10] != story.prompt[:10]


async def test_a_chinese_chat_is_summarised_in_chinese(room, model):
    story = await Story.begin(room, model)
    for _ in range(14):
        await play(
            story.chat, model, "我拿着借来的钥匙，推开北塔的大门。" * 15, "守卫拦住了你。" * 30
        )
        await story.chat.wait()
    assert "in Chinese" in model.prompts("chapter")[0]


async def test_neither_reasoning_nor_a_hidden_message_reaches_the_summariser(room, model):
    story = await Story.begin(room, model)
    await play(story.chat, model, "quokka", "<think>numbat</think>Yes.", "On.", "bilby</think>No.")
    await story.chat.edit((await story.chat.messages())[1].id, hidden=True)
    await story.until_compacted()
    [prompt] = model.prompts("chapter")
    assert "Lia: Yes." in prompt
    assert not any(word in prompt for word in ("quokka", "numbat", "bilby"))


async def test_no_chapter_covers_the_newest_group(room, model):
    story = await Story.begin(room, model, sentences=200)
    for _ in range(6):
        await story.turns()
        newest = (await story.chat.messages())[-2].position
        assert all(item["last"] < newest for item in await story.summaries())
    assert await story.summaries() and await story.forgotten() == set()


async def test_every_call_fits_a_small_helper_even_for_a_huge_message(settings, model):
    helper = ScriptedModel(window=2048)
    async with Greenroom(settings, model=model, helper_model=helper) as room:
        story = await Story.begin(room, model)
        mount(room, helper)
        await story.chat.send(" ".join(line(9000 + number, 20) for number in range(20)))
        await story.turns(30)
        assert await story.forgotten() == set()
    for request, prompt in zip(helper.requests, helper.prompts(), strict=True):
        assert estimate_tokens(prompt) + request.max_tokens <= 2048


async def test_a_helper_that_overflows_is_given_less_at_a_time(room, model):
    def short_of_room(request):
        too_long = len(request.messages[0].text) > 4000
        return ContextOverflow("Too long.") if too_long else keep_markers(request)

    story = await Story.begin(room, model, summarise=short_of_room)
    await story.until_compacted()
    assert await story.forgotten() == set() and story.receipt.warnings == []


@pytest.mark.parametrize("sentence", [RAIN, "Mr. Ash, Dr. Oak and Capt. Elm sat on the roof. "])
async def test_a_wordy_summary_is_held_to_its_share_at_a_sentences_end(room, model, sentence):
    story = await Story.begin(room, model, summarise=sentence * 70, summary_ratio=0.1)
    await story.turns(45)
    assert 500 < estimate_tokens(story.summary) <= story.receipt.budget * 0.1
    assert story.summary.endswith("roof.")


async def test_an_import_is_played_at_once_and_backfilled_newest_first_within_its_allowance(
    room, model
):
    story = await Story.imported(room, model, 1000, summarise=full_length)
    quote = await story.chat.backfill()

    receipt = await story.turns(wait=False)
    assert helper_calls(model) == [] and receipt.warnings == []
    oldest_in_window = story.report["boundary"]
    await story.chat.wait()
    assert len(helper_calls(model)) == 16
    assert f"w{oldest_in_window - 1}x" in model.prompts("chapter")[0]
    await story.turns()
    assert f"w{oldest_in_window - 1}x" in story.summary and "w0x" not in story.summary

    await story.chat.allow_backfill()
    await story.chat.wait()
    assert len(helper_calls(model)) == pytest.approx(quote.calls, rel=0.25)
    assert (await story.chat.backfill()).calls == 0
    await story.turns()
    assert "w0x" in story.summary and story.report["missing"] == []
    assert estimate_tokens(story.summary) <= story.receipt.budget * 0.15


async def test_an_import_that_is_waited_on_has_a_summary_on_its_first_turn(room, model):
    story = await Story.imported(room, model, 120)
    await story.chat.wait()
    await story.turns(wait=False)
    assert await story.forgotten() == set()
    assert [call.purpose for call in story.receipt.calls] == ["act"]


async def test_a_paused_backfill_does_not_stop_the_chapters_of_ordinary_play(room, model):
    story = await Story.imported(room, model, 300)
    await story.chat.allow_backfill(False)
    await story.turns()
    in_the_window = markers(story.prompt)
    assert helper_calls(model) == []

    await story.turns(30)

    assert in_the_window <= markers(story.summary)
    assert markers(" ".join(model.prompts("chapter"))).isdisjoint(f"w{n}x" for n in range(250))


async def test_a_short_import_costs_nothing(room, model):
    story = await Story.imported(room, model, 10)
    await story.chat.wait()
    await story.turns(2)
    assert helper_calls(model) == [] and (await story.chat.backfill()).calls == 0


async def test_a_chat_that_gains_compact_late_catches_up(room, lia, model):
    mount(room, model)
    story = Story(await room.start_chat(lia, scenario="direct"), model)
    await story.turns(40)
    await story.chat.configure(scenario="long")
    await story.turns(2)
    assert await story.forgotten() == set()


async def test_other_modules_can_read_the_story_so_far_without_a_call(room, model):
    story = await Story.begin(room, model)
    compact = mount(room, model)
    assert await compact.summary(await story.chat.play()) == ""
    await story.until_compacted()
    calls = len(model.requests)

    text = await compact.summary(await story.chat.play())

    assert markers(text) == markers(acts(model)[-1].messages[0].text) != set()
    assert len(model.requests) == calls


async def test_a_passage_that_the_helper_always_refuses_holds_up_nothing_else(room, model):
    def prudish(request):
        return "" if "w0x" in request.messages[0].text else full_length(request)

    story = await Story.begin(room, model, summarise=prudish)
    await story.turns(70)
    assert await story.summaries(level=1) and len(story.report["missing"]) == 1
    assert "empty" in story.receipt.warnings[0]


async def test_a_helper_that_gives_one_fixed_answer_never_stalls_a_backfill(room, model):
    story = await Story.imported(room, model, 310, summarise=RAIN * 30)
    await story.chat.allow_backfill()
    assert (await story.chat.wait()).failures == {}
    await story.turns()
    assert story.report["missing"] == []


async def test_repeats_and_facts_that_come_only_from_the_card_are_left_out(room, model):
    answer = "1. Lia keeps the keys of the north tower.\n2. Rain fell.\n3. Rain fell."
    story = await Story.begin(room, model, summarise=answer)
    await story.until_compacted()
    assert [item["text"] for item in await story.summaries()] == ["- Rain fell."]


@pytest.mark.parametrize(("name", "believed"), [("SmolLM2-1.7B", False), ("Qwen3-30B-A1B", True)])
async def test_a_small_helper_only_chooses_among_the_storys_own_sentences(settings, name, believed):
    model, answer = ScriptedModel(name=name), "1. Sam lent Lia a lantern and slew a dragon."
    async with Greenroom(settings, model=model) as room:
        story = await Story.begin(room, model, summarise=f"{answer}\n{RAIN * 6}")
        await play(
            story.chat, model, '"I promise to be back by dawn."', "*She gives Sam a lantern.*"
        )
        await story.turns(60)
        [roll_up, *_] = await story.summaries(level=1)
    for text in (story.summary, roll_up["text"]):
        assert ("dragon" in text) == believed
        assert ('- Sam: "I promise to be back by dawn."' in text) != believed
        assert ("- Lia: She gives Sam a lantern." in text) != believed


async def test_a_quoted_summary_needs_no_finished_answer(room, model):
    rambling = ["Sam: and the key and the key and", Chunk(finish="length")]
    story = await Story.begin(room, model, summarise=rambling, style="quoted")
    await play(story.chat, model, "I swear to hide the key.", "She nods.")
    receipt = await story.until_compacted()
    assert "- Sam: I swear to hide the key." in story.summary and receipt.warnings == []
    assert len(model.prompts("chapter")) == 1


async def test_a_quoted_sentence_keeps_its_titles_and_decimals(room, model):
    story = await Story.begin(room, model, summarise="Sam owes Hale.", style="quoted")
    await play(story.chat, model, "I owe Mr. Hale 3.5 crowns.", "She nods.")
    await story.until_compacted()
    assert "- Sam: I owe Mr. Hale 3.5 crowns." in story.summary
