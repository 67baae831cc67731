import asyncio
import json

import pytest
import sqlalchemy as sa

from greenroom import Greenroom
from greenroom.errors import InvalidInput, SetupError
from greenroom.memory.module import MemoryCaches
from greenroom.store.tables import records
from greenroom.testing import ScriptedModel
from tests.memory.support import (
    FILLER,
    Synonyms,
    imported,
    long_past,
    mount,
    remembered,
    search,
    start,
    tail,
)
from tests.support import connect, everything_stored, on_both_databases, play

RING = "I buried the signet ring under the pear tree."
FALCON = "This scar came from a falcon."


async def id_of(chat, text):
    return next(m.id for m in await chat.messages(limit=1000) if m.text == text)


@pytest.fixture
async def chat(room, caches):
    return await imported(room, caches, long_past(RING, FALCON))


async def test_what_left_the_window_comes_back_with_speaker_and_time(chat, model):
    result = await play(chat, model, "Shall we dig up your signet ring?", "Yes.")

    assert "- Lia, 2023-11-1" in tail(model) and RING in tail(model)
    assert FALCON not in model.prompts("act")[-1]
    report = result.receipt.modules["memory"]
    assert report["hits"][0]["message"] == await id_of(chat, RING)
    assert report["hits"][0]["why"] == "recalled"
    assert "signet" not in json.dumps(report)


@pytest.mark.parametrize("model", [ScriptedModel(name="SmolLM2-1.7B"), ScriptedModel(name="9B")])
async def test_only_a_small_actor_is_told_to_answer_from_what_was_recalled(chat, model):
    await play(chat, model, "Shall we dig up your signet ring?", "Yes.")
    between = tail(model).partition("</backstage>")[2]
    assert ("Answer it directly as Lia" in between) == (model.name == "SmolLM2-1.7B")


async def test_a_date_is_given_once_for_all_that_was_said_that_day(chat, model):
    await play(chat, model, f"{RING} {FALCON}", "Yes.")
    assert RING in tail(model) and FALCON in tail(model) and tail(model).count("2023-11-1") == 1


async def test_nothing_is_recalled_when_nothing_is_relevant(chat, model):
    await play(chat, model, "Good morning to you.", "Yes.")

    assert tail(model) == ""


async def test_nothing_is_searched_while_all_is_in_the_window(room, caches, model):
    chat = await start(room, caches)

    result = await play(chat, model, "Ring?", RING, "The signet ring?", "Yes.")

    assert "hits" not in result.receipt.modules["memory"] and tail(model) == ""


async def test_chinese_is_recalled_with_no_embedder(room, caches, model):
    lines = ["风吹过灰色的山丘，道路在山间延伸。" * 4] * 301
    lines[10] = "我把玉佩埋在梨树下面了。"
    chat = await imported(room, caches, lines)

    await play(chat, model, "我们去把玉佩挖出来吧。", "好。")

    assert lines[10] in tail(model)


async def test_recall_keeps_to_its_share_and_leaves_the_prefix_alone(room, caches, model):
    planted = [
        f"The zq{letter} gem lies {'very, ' * 40}very deep. {FILLER * 2}"
        for letter in "abcdefghijklmnopqrstuvw"
    ]
    chat = await imported(room, caches, long_past(*planted))

    result = await play(chat, model, " ".join(text.split()[1] for text in planted), "So many.")
    await play(chat, model, "And zqb?", "Deep.")

    [section] = [s for s in result.receipt.sections if s.name == "recall"]
    assert 0.06 < section.tokens / result.receipt.budget <= 0.12
    assert "no room" in {hit["why"] for hit in result.receipt.modules["memory"]["hits"]}
    first, second = model.requests
    assert [m.text for m in second.messages[:-2]] == [m.text for m in first.messages]


@on_both_databases
async def test_an_edited_name_is_recalled_only_in_its_new_form(room, caches, model):
    chat = await imported(room, caches, long_past("My sister is called Odile."))
    await chat.wait()

    await chat.edit(await id_of(chat, "My sister is called Odile."), "My sister is called Maren.")
    await play(chat, model, "What is your sister called?", "Mm.")

    assert "Maren" in tail(model) and "Odile" not in model.prompts("act")[-1]
    assert await search(room, chat, "Odile") == []


@on_both_databases
async def test_search_follows_swipes_hides_deletes_rewinds_and_forks(room, caches, model):
    chat = await start(room, caches)
    first = await play(chat, model, "Go.", "quokka")
    await chat.wait()
    model.expect("act", "numbat")
    second = await chat.regenerate()

    async def finds(chat):
        return {"quokka", "numbat"} & set(await search(room, chat, "quokka numbat"))

    assert await finds(chat) == {"numbat"}
    fork = await chat.fork(first.message.id)
    await play(chat, model, "On.", "Mm.")
    await chat.edit(second.message.id, hidden=True)
    assert await finds(chat) == set()
    await chat.edit(second.message.id, hidden=False)
    assert await finds(chat) == {"numbat"}
    await chat.delete_message(second.message.id)
    assert await finds(chat) == set()
    await chat.select(first.message.id)
    assert await finds(chat) == {"quokka"}
    await chat.rewind()
    assert (await finds(chat), await finds(fork)) == (set(), {"quokka"})


async def test_a_delete_purges_recalled_text_from_receipts(chat, model, settings):
    await play(chat, model, "Shall we dig up your ring?", "Yes.")
    assert RING in tail(model)
    await chat.wait()

    await chat.delete_message(await id_of(chat, RING))
    await chat.wait()

    assert "pear tree" not in everything_stored(settings)


@on_both_databases
async def test_a_restart_embeds_nothing_again_and_an_edit_embeds_one_message(settings, model):
    before, after = Synonyms(), Synonyms()
    async with Greenroom(settings, model=model) as room:
        chat = await imported(room, MemoryCaches(before.embedder()), long_past(RING, FALCON))
        assert FALCON not in await search(room, chat, "that bird")
        await chat.wait()
    async with Greenroom(settings, model=model) as room:
        mount(room, MemoryCaches(after.embedder()))
        chat = await room.chat(chat.id)
        await chat.edit(await id_of(chat, RING), "No ring.")
        await chat.wait()

        assert (await search(room, chat, "that bird"))[0] == FALCON
        assert (len(before.documents), after.documents) == (301, ["No ring."])
        assert before.documents.index(RING) > 200
        await play(chat, model, "Was that bird worth it?", "No.")
        assert FALCON in tail(model)


async def test_vectors_that_another_process_made_are_taken_up(room, settings, model):
    chat = await imported(room, MemoryCaches(Synonyms().embedder()), long_past(FALCON))
    assert FALCON not in await search(room, chat, "that bird")

    async with Greenroom(settings, model=model) as other:
        mount(other, MemoryCaches(Synonyms().embedder()))
        await (await other.chat(chat.id)).wait()

    assert (await search(room, chat, "that bird"))[0] == FALCON


async def test_another_embedder_makes_its_own_vectors(room):
    chat = await imported(room, MemoryCaches(Synonyms().embedder()), [RING, FALCON, "Hm."])
    await chat.wait()
    other = Synonyms("other")

    mount(room, MemoryCaches(other.embedder()))
    await chat.wait()

    assert len(other.documents) == 3


async def test_a_backlog_goes_to_an_endpoint_only_once_it_is_confirmed(room):
    endpoint = Synonyms()
    chat = await imported(room, MemoryCaches(endpoint.embedder(local=False)), [RING, FALCON, "Hm."])

    await chat.wait()
    assert (endpoint.documents, (await chat.backfill()).calls) == ([], 1)
    await chat.allow_backfill()
    await chat.wait()

    assert len(endpoint.documents) == 3


@pytest.mark.parametrize(("local", "lines"), [(True, 0), (False, 2)])
async def test_only_an_endpoints_embeddings_are_in_the_ledger(room, local, lines):
    chat = await imported(room, MemoryCaches(Synonyms().embedder(local)), [RING, FALCON, "Hm."])
    await chat.allow_backfill()
    await chat.wait()

    assert await search(room, chat, "bird", 1) == [FALCON]

    ledger = await room.ledger()
    assert [(line.purpose, line.model, line.chat) for line in ledger] == [
        ("embed", "synonyms", chat.id)
    ] * lines
    assert all(line.input_tokens > 0 and not line.error for line in ledger)


async def test_past_the_daily_cap_nothing_goes_to_an_endpoint_and_words_still_find(settings, model):
    async with Greenroom(settings.model_copy(update={"daily_tokens": 1}), model=model) as room:
        embedder = Synonyms().embedder(local=False)
        chat = await imported(room, MemoryCaches(embedder), [RING, FALCON, "Hm."])
        await chat.allow_backfill()
        await chat.wait()

        assert await search(room, chat, "ring", 1) == [RING]
        assert len(await room.ledger()) == 1 and embedder.ready


@pytest.mark.parametrize(
    "trouble", [{"fault": SetupError("No network.")}, {"loaded": asyncio.Event()}]
)
async def test_a_missing_or_endless_embedder_stops_neither_play_nor_wait(room, model, trouble):
    embedder = Synonyms(**trouble).embedder()
    chat = await imported(room, MemoryCaches(embedder, patience=0.05), long_past(RING))

    background = await chat.wait()
    await play(chat, model, "Shall we dig up your signet ring?", "Yes.")

    assert "by words alone" in background.failures["search index"]
    assert RING in tail(model)
    await embedder.close()


async def test_damaged_index_records_are_made_again(room, chat, settings):
    await chat.wait()
    with connect(settings) as db:
        db.execute(sa.update(records).filter_by(kind="search").values(blob=b"T001 junk"))
        db.commit()

    mount(room, MemoryCaches())

    assert (await search(room, chat, "signet ring"))[0] == RING
    assert not (await chat.wait()).failures
    assert "T001 junk" not in everything_stored(settings).split("SQLite format")[0]


async def test_a_long_log_is_searchable_at_once(room, caches):
    chat = await imported(room, caches, long_past(RING, length=2_500))

    assert (await search(room, chat, "signet ring"))[0] == RING


async def test_a_cold_index_is_given_up_on_at_the_deadline_and_goes_on_loading(room, caches):
    chat = await imported(room, caches, long_past(RING, length=2_500))
    now = await chat.play()

    with pytest.raises(TimeoutError):
        await caches.indexes.use(now, lambda index, path: len(index), seconds=0)

    assert await caches.indexes.use(now, lambda index, path: len(index)) == 2_500


async def test_a_pinned_message_is_always_recalled_and_a_barred_one_never(room, chat, model):
    memories = chat.derived("memories")
    await memories.correct(await id_of(chat, FALCON), pinned=True)
    await memories.delete(await id_of(chat, RING))
    await memories.add(text="Sam is afraid of heights.")

    await play(chat, model, "Shall we dig up your signet ring?", "Yes.")

    assert FALCON in tail(model) and "afraid of heights" in tail(model)
    assert RING not in tail(model) and RING not in await search(room, chat, "signet ring")
    shown = [(m["pinned"], m["barred"], m["own"]) for m in (await remembered(chat))["memories"]]
    assert shown == [(False, True, False), (True, False, False), (True, False, True)]
    await memories.restore(await id_of(chat, RING))
    assert RING in await search(room, chat, "signet ring")


async def test_too_many_pins_give_a_warning_and_a_prompt_that_fits(chat, model):
    for number in range(6):
        await chat.derived("memories").add(text=f"{number} {FILLER * 50}")

    result = await play(chat, model, "Hello.", "Yes.")

    assert any("pinned memories were left out" in warning for warning in result.receipt.warnings)
    assert result.receipt.prompt_tokens <= result.receipt.budget


async def test_a_chat_with_no_memory_is_searched_by_words(chat, caches):
    await chat.configure(scenario="direct")
    now = await chat.play()

    [hit] = await caches.search(now, "signet ring", 1)

    assert (hit.message, hit.text, hit.speaker) == (await id_of(chat, RING), RING, "Lia")
    with pytest.raises(InvalidInput, match="limit"):
        await caches.search(now, "ring", 0)
