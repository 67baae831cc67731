import asyncio

import httpx
import pytest

from greenroom.testing.server import ScriptedServer, Streamed
from tests.crashes.answers import plain_answer
from tests.crashes.killing import survive
from tests.crashes.served import served
from tests.support import on_both_databases


@on_both_databases
async def test_kills_at_random_points_lose_nothing_and_leak_nothing(tmp_path, database_url):
    counts = await survive(3, tmp_path, seed=1, database_url=database_url)

    assert counts["moves acknowledged"] >= 3


async def until(condition):
    while not (found := await condition()):
        await asyncio.sleep(0.1)
    return found


async def ledger(server):
    return (await server.ok("GET", "/ledger"))["calls"]


async def test_a_reply_that_a_kill_cuts_is_kept_and_billed(tmp_path):
    async with ScriptedServer() as provider, served(tmp_path, provider.url) as server:
        provider.expect(Streamed(["The door swings ", asyncio.Event()]), "It opens.")
        chat = await server.start_chat("direct")
        turn = asyncio.create_task(server.call("POST", f"/chats/{chat}/turns", {"text": "I push."}))

        async def has_text():
            return len(await server.messages(chat)) == 3

        await until(has_text)
        await server.kill()
        with pytest.raises(httpx.TransportError):
            await turn
        await server.start()

        reply = (await server.messages(chat))[-1]
        assert (reply["text"], reply["incomplete"]) == ("The door swings", True)
        [line] = await ledger(server)
        assert (line["purpose"], line["error"], line["estimated"]) == ("act", "interrupted", True)
        assert line["input_tokens"] > 0 and line["output_tokens"] > 0
        await server.ok("POST", f"/chats/{chat}/regenerate")
        assert len(await ledger(server)) == 2


async def test_a_helpers_call_that_a_kill_cuts_is_billed_and_its_work_resumes(tmp_path):
    async with ScriptedServer() as provider, served(tmp_path, provider.url) as server:
        provider.expect("It opens.", Streamed([asyncio.Event()]))
        provider.always(plain_answer)
        chat = await server.start_chat("agentic")
        await server.ok("POST", f"/chats/{chat}/turns", {"text": "I push."})

        async def cut_lines():
            return [line for line in await ledger(server) if line["error"] == "interrupted"]

        await until(cut_lines)
        await server.kill()
        await server.start()
        await server.ok("POST", f"/chats/{chat}/wait")

        assert [line["purpose"] for line in await cut_lines()] == ["director_plan"]
        assert len(await ledger(server)) == len(provider.requests)
        assert (await server.ok("GET", f"/chats/{chat}/state"))["director"]["through"]
