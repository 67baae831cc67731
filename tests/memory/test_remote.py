import asyncio

import pytest
from aiohttp import web

from greenroom import Greenroom
from greenroom.errors import InvalidInput, KeyRefused
from greenroom.memory.module import Memory, MemoryCaches
from greenroom.search import Embedder
from tests.memory.service import Recorder, answering, hanging
from tests.memory.support import (
    Synonyms,
    imported,
    long_past,
    mount,
    remembered,
    rounds,
    start,
    tail,
)
from tests.support import on_both_databases, play


def external(service, **more):
    return {"runtime": "external", "service": {"url": service.url, "key": "s3cret"}, **more}


def hooks(service):
    return {"runtime": "hooks", "before": [{"url": service.url}], "after": [{"url": service.url}]}


async def kept(chat):
    return {m.id: m.text for m in await chat.messages(limit=1000) if not m.hidden}


async def report(room, chat):
    memory = room.scenarios.get("remembering").module(Memory)
    return await memory.shadow_report(await chat.play())


@pytest.fixture(params=[hooks, external])
async def either(request, room, caches, service):
    return await start(room, caches, **request.param(service))


@pytest.fixture
async def chat(room, caches, service):
    return await start(room, caches, **external(service))


async def test_hooks_give_variables_and_get_the_output_with_its_reasoning(room, caches, model):
    received = []

    async def mood(event):
        return {"variables": {"mood": f"{{{{user}}}} said {event['messages'][-1]['text']}"}}

    before = [mood, lambda event: {"variables": {"gold": 3}}, lambda event: None]
    chat = await start(room, caches, runtime="hooks", before=before, after=[received.append])

    result = await play(chat, model, "Hi.", "<think>Be kind.</think>Welcome.")
    await chat.wait()

    assert "mood: {{user}} said Hi.\ngold: 3" in tail(model) and not result.receipt.warnings
    [event] = received
    assert [m["text"] for m in event["context"]] == ["Hello.", "Hi."]
    assert (event["output"], event["reasoning"]) == ("Welcome.", "Be kind.")
    assert event["raw_output"] == "<think>Be kind.</think>Welcome."
    assert event["messages"][-1]["id"] == result.message.id


async def test_a_hook_is_not_given_the_raw_output_of_text_that_is_gone(
    room, caches, service, model
):
    chat = await start(room, caches, **hooks(service))
    result = await play(chat, model, "Hi.", "<think>zqplan</think>zqold")

    await chat.edit(result.message.id, "New.")
    await chat.wait()

    assert "zq" not in str(service.of("ingest")) and service.of("ingest")


async def test_a_failing_hook_spares_the_others_and_keeps_its_words_private(room, caches, model):
    def broken(event):
        raise RuntimeError("key s3cret")

    before = [broken, lambda event: {"variables": {"mood": "calm"}}]
    chat = await start(room, caches, runtime="hooks", before=before)

    result = await play(chat, model, "Hi.", "Welcome.")

    [warning] = result.receipt.warnings
    assert "RuntimeError" in warning and "s3cret" not in warning and "mood: calm" in tail(model)


async def test_prepare_gets_the_base_prompt_and_commit_the_same_claim(chat, service, model):
    await play(chat, model, "Hi.", "Welcome.")
    assert tail(model) == ""
    await chat.wait()
    await play(chat, model, "Again.", "Yes.")

    prepare, commit = service.of("prepare")[0], service.of("commit")[0]
    assert prepare["system"] == model.requests[0].system
    assert [m["text"] for m in prepare["dialogue"]] == ["Hello.", "Hi."]
    assert (commit["claim"], commit["user"]) == ("claim-1", "Hi.")
    assert commit["assistant"].endswith("Welcome.") and "Hi. Welcome." in tail(model)
    assert service.headers[1]["Idempotency-Key"] == commit["key"]
    assert service.headers[1]["Authorization"] == "Bearer s3cret"


async def test_each_swipe_is_committed_with_its_own_claim_even_when_edited(chat, service, model):
    first = await play(chat, model, "Hi.", "One.")
    model.expect("act", "Two.")
    second = await chat.regenerate()

    await chat.edit(second.message.id, "Two, edited.")
    await chat.wait()
    await chat.select(first.message.id)
    await chat.wait()

    assert [event["claim"] for event in service.of("commit")] == ["claim-2", "claim-1"]


async def test_a_failed_turn_commits_nothing(chat, service, model):
    model.expect("act", KeyRefused("No."))

    with pytest.raises(KeyRefused):
        await chat.send("Hi.")
    await chat.wait()

    assert [event["event"] for event in service.events] == ["prepare"]


@on_both_databases
async def test_a_swiped_reply_is_retracted_before_the_regeneration(either, service, model):
    first = await play(either, model, "Go.", "zqquokka")
    await either.wait()
    model.expect("act", "zqnumbat")

    await either.regenerate()
    assert "zqquokka" not in model.prompts("act")[-1]
    assert first.message.id in service.of("retract")[0]["deliveries"][0]["messages"]
    await either.wait()
    await either.select(first.message.id)
    await either.wait()

    assert service.texts(either.id) == await kept(either)


@on_both_databases
async def test_an_old_edit_or_delete_resends_one_exchange(chat, service, model):
    await rounds(chat, model, 6)
    await chat.wait()
    said = await chat.messages()
    service.events.clear()

    await chat.edit(said[4].id, "Changed.")
    await chat.delete_message(said[7].id)
    await chat.wait()

    assert service.texts(chat.id) == await kept(chat)
    assert [event["event"] for event in service.events] == ["retract", "commit", "commit"]


async def test_a_service_that_could_not_be_told_is_not_asked(chat, service, model):
    await play(chat, model, "Go.", "zqquokka")
    await chat.wait()
    service.faults["retract"] = answering(status=503)
    model.expect("act", "Else.")

    result = await chat.regenerate()
    assert "zqquokka" not in model.prompts("act")[-1]
    assert "HTTP 503" in result.receipt.warnings[0]
    service.faults.clear()
    await chat.wait()

    assert service.texts(chat.id) == await kept(chat)


async def test_a_delivery_of_unknown_outcome_keeps_its_key_through_a_restart(
    settings, model, caches, service
):
    async def lost(event):
        service(event)
        return web.Response(status=502)

    service.faults["commit"] = lost
    async with Greenroom(settings, model=model) as room:
        chat = await start(room, caches, **external(service))
        await play(chat, model, "Go.", "Yes.")
        assert (await chat.wait()).failures
    service.faults.clear()
    async with Greenroom(settings, model=model) as room:
        mount(room, caches, **external(service))
        assert not (await (await room.chat(chat.id)).wait()).failures

    first, second = service.of("commit")
    assert first == second


async def test_a_delivery_that_is_overtaken_by_a_swipe_is_retracted(chat, service, model):
    arrived = asyncio.Event()

    async def slow(event):
        service(event)
        arrived.set()
        await hanging(event)

    service.faults["commit"] = slow
    await play(chat, model, "Go.", "zqquokka")
    waiting = asyncio.create_task(chat.wait())
    await arrived.wait()
    service.faults.clear()
    model.expect("act", "Else.")

    await chat.regenerate()
    await waiting

    assert "zqquokka" not in model.prompts("act")[-1]
    assert service.texts(chat.id) == await kept(chat)


async def test_a_fork_is_delivered_as_its_own_chat_and_a_deleted_chat_is_forgotten(
    chat, service, model
):
    at = await play(chat, model, "Go.", "Yes.")
    await play(chat, model, "On.", "zqlater")
    await chat.wait()

    fork = await chat.fork(at.message.id)
    await fork.wait()
    await chat.delete()

    assert service.texts(fork.id) == await kept(fork)
    assert service.of("commit")[-1]["claim"] is None
    assert [event["forked_from"] for event in service.of("commit")] == [None, None, chat.id]
    assert service.texts(chat.id) == {}


async def test_a_backlog_that_was_deleted_leaves_no_delivery_owed(room, caches, service, model):
    chat = await imported(room, caches, ["Hello.", "Hi."], **external(service))
    model.expect("act", "Yes.")
    await chat.regenerate()

    for message in (await chat.messages())[:-1]:
        await chat.delete_message(message.id)

    assert not (await chat.wait()).failures


async def test_an_import_is_delivered_only_once_it_is_confirmed(room, caches, service, model):
    chat = await imported(room, caches, [f"Line {n}." for n in range(21)], **external(service))
    await play(chat, model, "New.", "Yes.")

    await chat.wait()
    assert list(service.texts(chat.id).values()) == ["New.", "Yes."]
    assert (await chat.backfill()).calls == 10
    await chat.allow_backfill()
    await chat.wait()

    assert service.texts(chat.id) == await kept(chat)
    assert (await remembered(chat))["deliveries"][0]["held_messages"] == 0


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (hanging, "no answer came"),
        (answering(status=500, text="s3cret"), "HTTP 500"),
        (answering(status=307, headers={"Location": "/memory"}), "HTTP 307"),
        (answering(text="<html>s3cret"), "no JSON object"),
        (answering(text='{"memory": ["s3cret"]}'), "no JSON object"),
        (answering(text="x" * 300_000), "over 256 KB"),
    ],
)
async def test_a_bad_service_costs_a_warning_and_never_the_reply(
    room, caches, service, model, fault, reason
):
    seconds = 0.2 if fault is hanging else 30
    chat = await start(room, caches, **external(service, recall_seconds=seconds))
    service.faults["prepare"] = fault

    result = await play(chat, model, "Go.", "Yes.")

    [warning] = result.receipt.warnings
    assert result.text == "Yes." and reason in warning
    assert "s3cret" not in result.receipt.model_dump_json()


async def test_a_long_memory_is_cut_to_its_share(room, caches, model):
    before = [lambda event: {"variables": {"past": "word " * 9_000}}]
    chat = await start(room, caches, runtime="hooks", before=before)

    result = await play(chat, model, "Go.", "Yes.")

    [section] = [s for s in result.receipt.sections if s.name == "memory"]
    assert section.tokens <= 0.12 * result.receipt.budget and "cut" in result.receipt.warnings[0]


async def test_shadow_serves_the_hooks_result_and_reports_the_difference(room, model):
    after, embedding = Recorder(), Synonyms()
    before = [lambda event: {"variables": {"past": "a signet of legacy"}}]
    past = long_past("I buried the signet ring.")
    shared = MemoryCaches(embedding.embedder())
    chat = await imported(room, shared, past, runtime="shadow", before=before, after=[after])

    await play(chat, model, "Dig up the signet ring.", 'Yes.<tableEdit>insertRow(5, {2:"ring"})')
    await chat.wait()

    assert "legacy" in tail(model) and "buried" not in tail(model)
    found = await report(room, chat)
    [turn] = found["turns"]
    assert (found["differed"], turn["shared_words"]) == (1, 1)
    assert (await chat.messages(limit=1000))[10].id in turn["builtin_messages"]
    assert len(after.of("ingest")) == 1 and embedding.documents == []
    assert await (await chat.play()).read(lambda path: path.latest("memory_table")) is None


async def test_a_builtin_that_hangs_or_fails_never_touches_a_shadowed_turn(room, model):
    release = asyncio.Event()

    class Stuck(Embedder):
        async def embed_query(self, query, meter):
            await release.wait()
            raise RuntimeError

    shared = MemoryCaches(Stuck(Synonyms()))
    chat = await imported(room, shared, long_past())
    await chat.wait()
    mount(room, shared, runtime="shadow", before=[lambda event: {"variables": {"a": "legacy"}}])

    result = await play(chat, model, "Go.", "Yes.")
    release.set()

    assert "legacy" in tail(model) and not result.receipt.warnings
    assert (await report(room, chat))["builtin_failures"] == 1


async def test_only_shadow_has_a_report(room, chat):
    with pytest.raises(InvalidInput, match='runtime = "shadow"'):
        await report(room, chat)
