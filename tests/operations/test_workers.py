"""Engines in one process stand for servers and workers here; test_cluster has real processes."""

import asyncio
from contextlib import AsyncExitStack

import pytest
import sqlalchemy as sa

from greenroom import Greenroom, Scenario
from greenroom.errors import KeyRefused, SetupError
from greenroom.testing import ScriptedModel
from tests.conftest import LIA
from tests.operations.support import command, engine, on_postgresql, until, working
from tests.support import connect, play

pytest.importorskip("procrastinate")


def noting():
    model = ScriptedModel()
    for purpose in ("notes", "more_notes"):
        model.always(purpose, lambda request: f"On {request.messages[0].text}")
    return model


def ask(settings, query):
    with connect(settings) as db:
        value = db.scalar(sa.text(query))
        db.commit()
        return value


async def until_stored(settings, query):
    await until(lambda: asyncio.to_thread(ask, settings, query))


async def caught_up(settings):
    await until_stored(settings, "SELECT bool_and(NOT behind) FROM chats")


async def new_chat(room):
    return await room.start_chat((await room.characters.create(LIA)).id)


@pytest.fixture
async def start_worker(settings):
    async with AsyncExitStack() as stack:

        async def start(model, **values):
            room = await stack.enter_async_context(engine(settings, model, **values))
            up = asyncio.Event()
            task = await stack.enter_async_context(working(room, up.set))
            await up.wait()
            await until_stored(settings, "SELECT count(*) FROM procrastinate_workers")
            return task

        yield start


@on_postgresql
@pytest.mark.parametrize("mode", ["auto", "server", "workers"])
async def test_waiting_works_in_every_mode_with_no_worker(settings, mode):
    async with engine(settings, model := noting(), catch_up=mode) as server:
        chat = await new_chat(server)
        await play(chat, model, "One?", "One.")
        await chat.wait()
        assert (await chat.state())["notes"] == ["On One."]


@on_postgresql
async def test_a_lone_server_catches_up_by_itself(settings):
    async with engine(settings, model := noting(), settle_seconds=0) as server:
        chat = await new_chat(server)
        await play(chat, model, "One?", "One.")
        await caught_up(settings)
        assert (await chat.state())["notes"] == ["On One."]


@on_postgresql
async def test_a_worker_does_the_work_once_and_only_for_a_reply_that_counts(
    settings, model, start_worker
):
    await start_worker(first := noting())
    await start_worker(second := noting())
    async with engine(settings, model) as server:
        chat = await new_chat(server)
        await play(chat, model, "One?", "Dropped.")
        model.expect("act", "One.")
        await chat.regenerate()

        await asyncio.gather(chat.wait(), chat.wait())

        assert await chat.state() == {"notes": ["On One."], "more_notes": ["On One."]}
        assert len(first.requests + second.requests) == 2
        assert not ask(settings, "SELECT behind FROM chats")
        assert {line.purpose for line in await server.ledger()} == {"act", "notes", "more_notes"}


@on_postgresql
async def test_in_a_worker_a_hanging_helper_holds_up_no_other_and_a_swipe_cancels_it(
    settings, model, start_worker
):
    helper = noting()
    helper.expect("notes", asyncio.Event())
    await start_worker(helper, settle_seconds=0)
    async with engine(settings, model, settle_seconds=0) as server:
        chat = await new_chat(server)
        await play(chat, model, "One?", "Dropped.")

        async def only_the_hanging_one_is_left():
            done = (await chat.state())["more_notes"] and helper.prompts("notes")
            return done and (await chat.background()).running == ["notes"]

        await until(only_the_hanging_one_is_left)
        model.expect("act", "One.")
        await chat.regenerate()
        await caught_up(settings)

        assert await chat.state() == {"notes": ["On One."], "more_notes": ["On One."]}


@on_postgresql
async def test_a_workers_failure_is_told_and_is_tried_again_only_when_asked(
    settings, model, start_worker
):
    helper = noting()
    helper.expect("notes", KeyRefused("The key was refused."))
    await start_worker(helper)
    async with engine(settings, model) as server:
        chat = await new_chat(server)
        await play(chat, model, "One?", "One.")

        assert (await chat.wait()).failures == {"notes": "The key was refused."}
        assert len(helper.prompts("notes")) == 1
        assert (await chat.wait()).failures == {}
        assert (await chat.state())["notes"] == ["On One."]


@on_postgresql
async def test_a_worker_that_lacks_a_chats_scenario_says_so(settings, model, start_worker):
    await start_worker(noting())
    async with engine(settings, model) as server:
        server.scenarios.add(Scenario("only_here", []))
        chat = await new_chat(server)
        await chat.configure(scenario="only_here")
        assert "no scenario 'only_here'" in (await chat.wait()).failures["catch_up"]


@on_postgresql
async def test_a_chat_whose_job_was_never_sent_is_found(settings, model, start_worker):
    await start_worker(noting(), settle_seconds=0)
    async with engine(settings, model, catch_up="server") as dying:
        await play(await new_chat(dying), model, "One?", "One.")

    await caught_up(settings)

    assert ask(settings, "SELECT count(*) FROM records WHERE kind = 'notes'") == 1


@on_postgresql
async def test_a_server_takes_the_work_back_when_the_last_worker_has_gone(settings, start_worker):
    stuck = ScriptedModel()
    for purpose in ("notes", "more_notes"):
        stuck.always(purpose, asyncio.Event())
    worker = await start_worker(stuck, settle_seconds=0, drain_seconds=0)
    async with engine(settings, model := noting(), settle_seconds=0) as server:
        await server.resume()
        chat = await new_chat(server)
        await play(chat, model, "One?", "One.")
        await until(lambda: asyncio.sleep(0, stuck.requests))
        assert model.prompts("notes") == []

        worker.cancel()
        await caught_up(settings)

        assert (await chat.state())["notes"] == ["On One."]


@on_postgresql
async def test_play_goes_on_after_the_database_drops_every_connection(
    settings, model, start_worker
):
    await start_worker(noting(), settle_seconds=0)
    async with engine(settings, model, settle_seconds=0) as server:
        chat = await new_chat(server)
        ask(
            settings,
            "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity "
            "WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()",
        )
        await play(chat, model, "One?", "One.")
        await caught_up(settings)
        assert (await chat.state())["notes"] == ["On One."]


@on_postgresql
async def test_servers_that_start_together_on_an_empty_database_all_start(settings, model):
    async def start():
        async with engine(settings, model, catch_up="workers") as server:
            await new_chat(server)

    await asyncio.gather(*(start() for _ in range(6)))

    assert ask(settings, "SELECT count(*) FROM chats") == 6
    assert ask(settings, "SELECT count(*) FROM procrastinate_jobs") == 0


async def test_a_worker_on_sqlite_says_what_it_needs(settings, model):
    assert "GREENROOM_DATABASE_URL" in await command("worker", status=1, home=settings.home)
    async with Greenroom(settings, model=model) as room:
        with pytest.raises(SetupError, match="PostgreSQL"):
            await room.work()
