import asyncio
import sys

import pytest

from greenroom.testing.server import ScriptedServer, Streamed
from tests.crashes.answers import plain_answer
from tests.crashes.served import served
from tests.support import connect, on_both_databases

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="It limits another process's files.")


def let_files_grow(server, allowed):
    """The kernel then refuses every write to a file, as on a disk with no room."""
    import resource

    size = resource.RLIM_INFINITY if allowed else 0
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def assert_is_refusal(response):
    problem = response.json()
    assert (response.status_code, problem["code"]) == (503, "store")
    assert "disk has room" in problem["detail"]


async def texts(server, chat):
    return [message["text"] for message in await server.messages(chat)]


@on_linux
async def test_a_full_disk_refuses_every_change_clearly_and_play_goes_on_after(tmp_path):
    async with ScriptedServer() as provider, served(tmp_path, provider.url) as server:
        provider.always(plain_answer)
        chat = await server.start_chat("agentic-worldbook")
        path = f"/chats/{chat}"
        reply = (await server.ok("POST", f"{path}/turns", {"text": "I knock."}))["message"]["id"]
        await server.ok("POST", f"{path}/wait")
        before, calls = await texts(server, chat), len(provider.requests)

        let_files_grow(server, False)
        for request in (
            ("POST", f"{path}/turns", {"text": "I wait."}, "waiting"),
            ("POST", f"{path}/turns", {"text": "I wait.", "stream": True}),
            ("POST", f"{path}/regenerate"),
            ("PATCH", f"{path}/messages/{reply}", {"text": "It sticks."}),
            ("DELETE", f"{path}/messages/{reply}"),
            ("POST", f"{path}/select", {"message": reply}),
            ("POST", f"{path}/fork", {}),
            ("POST", f"{path}/state/facts", {"text": "Lia limps."}),
            ("PATCH", path, {"scenario": "story"}),
            ("DELETE", path),
        ):
            assert_is_refusal(await server.call(*request))
        assert await texts(server, chat) == before
        assert len(provider.requests) == calls
        await server.ok("GET", f"{path}/state")

        let_files_grow(server, True)
        await server.ok("POST", f"{path}/turns", {"text": "I wait."}, "waiting")
        await server.kill()
        await server.start()
        assert await texts(server, chat) == [*before, "I wait.", "The gate creaks."]


@on_linux
async def test_a_disk_that_fills_during_a_reply_keeps_the_players_words_and_the_bill(tmp_path):
    async with ScriptedServer() as provider, served(tmp_path, provider.url) as server:

        def fill_the_disk(body):
            let_files_grow(server, False)
            return Streamed(["This one is never stored."])

        provider.expect(fill_the_disk, "It opens.")
        chat = await server.start_chat("direct")
        request = ("POST", f"/chats/{chat}/turns", {"text": "I push."}, "pushing")

        assert_is_refusal(await server.call(*request))
        let_files_grow(server, True)
        await server.ok(*request)

        assert await texts(server, chat) == ["Well met.", "I push.", "It opens."]
        assert len((await server.ok("GET", "/ledger"))["calls"]) == 2


@on_both_databases
async def test_a_locked_database_is_read_and_refuses_turns_until_it_is_free(settings, database_url):
    async with (
        ScriptedServer() as provider,
        served(settings.home, provider.url, database_url) as server,
    ):
        provider.expect("It opens.")
        chat = await server.start_chat("direct")
        request = ("POST", f"/chats/{chat}/turns", {"text": "I push."})

        with connect(settings) as another_program:
            another_program.exec_driver_sql("UPDATE chats SET title = title")
            turn = asyncio.create_task(server.call(*request))
            assert await texts(server, chat) == ["Well met."]
            assert_is_refusal(await turn)
        await server.ok(*request)

        assert await texts(server, chat) == ["Well met.", "I push.", "It opens."]
