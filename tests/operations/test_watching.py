"""Readiness, metrics, logs and shutting down."""

import asyncio
import json
import logging
import os
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

from greenroom import Greenroom
from greenroom.cli.logs import SafeFormatter
from greenroom.testing.server import Plain, ScriptedServer, Streamed
from tests.operations.support import changed, command, on_postgresql, until
from tests.serving import GREENROOM, TOKEN, client_for, events, serve_command, serving
from tests.support import connect
from tests.users.world import new_user

with_signals = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM")


async def samples(http):
    families = text_string_to_metric_families((await http.get("/metrics")).text)
    return {
        (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in families
        for sample in family.samples
    }


async def sample_chat(http):
    character = (await http.post("/api/import/sample")).json()["id"]
    chat = await http.post("/api/chats", json={"character": character, "scenario": "direct"})
    return f"/api/chats/{chat.json()['id']}"


async def test_metrics_count_turns_and_tokens_under_labels_that_no_caller_chooses(
    room, chat, model
):
    model.expect("act", "Yes.")
    async with serving(room) as http:
        alice, before = await new_user(http, "alice"), await samples(http)
        await http.post(f"/api/chats/{chat.id}/turns", json={"text": "Hello."})
        for path in ("/api/chats/zq7", "/zq7", "/v1/models/zq7", "/api/chats?after=zq7"):
            await http.get(path)
        await http.request("PROPFIND", "/api/chats")
        after = await samples(http)
        assert await alice.status("GET", "/metrics") == 403
        assert (await http.get("/metrics", headers={"Authorization": ""})).status_code == 401

    grown = {key: value - before.get(key, 0) for key, value in after.items()}
    assert grown["greenroom_turns_total", "send", "ok"] == 1
    assert grown["greenroom_http_requests_total", "POST", "/api/chats/{chat_id}/turns", "200"] == 1
    [call] = await room.ledger()
    assert grown["greenroom_model_tokens_total", "input", "act"] == call.input_tokens
    assert after[("greenroom_chats_behind",)] == 1
    assert not any(word in str(after) for word in ("zq7", chat.id, "alice", "PROPFIND"))


@on_postgresql
async def test_a_server_is_healthy_but_not_ready_while_its_database_refuses(
    settings, postgres_url, model
):
    def administer(statement):
        with connect(settings) as db:
            db.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql(statement)

    administer("CREATE DATABASE fickle")
    own = changed(settings, database_url=postgres_url.removesuffix("postgres") + "fickle")
    async with Greenroom(own, model=model) as room, serving(room) as http:
        del http.headers["Authorization"]

        async def statuses():
            return [(await http.get(path)).status_code for path in ("/health", "/ready")]

        assert await statuses() == [200, 200]
        administer("ALTER DATABASE fickle ALLOW_CONNECTIONS false")
        administer(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = 'fickle'"
        )
        assert await statuses() == [200, 503]
        administer("ALTER DATABASE fickle ALLOW_CONNECTIONS true")
        assert await statuses() == [200, 200]


@with_signals
@pytest.mark.parametrize("finishes", [True, False])
async def test_shutting_down_lets_a_reply_end_or_keeps_it_as_far_as_it_got(tmp_path, finishes):
    async with ScriptedServer() as provider:
        provider.expect(Streamed(["So far", go_on := asyncio.Event(), ", and the rest."]))
        settings = {"home": tmp_path, "model_url": provider.url, "embedder": "none", "token": TOKEN}
        async with (
            serve_command(**settings, drain_seconds=600 if finishes else 0) as (process, url),
            client_for(url) as http,
        ):
            path, other = await sample_chat(http), await sample_chat(http)
            turn = {"text": "Go.", "stream": True}
            async with http.stream("POST", f"{path}/turns", json=turn) as stream:
                parts, heard = stream.aiter_text(), ""
                while "So far" not in heard:
                    heard += await anext(parts)
                process.terminate()
                if finishes:

                    async def unready():
                        return (await http.get("/ready")).status_code == 503

                    await until(unready)
                    late = await http.post(f"{other}/turns", json=turn)
                    assert (late.status_code, late.headers["Retry-After"]) == (503, "1")
                    go_on.set()
                heard += "".join([part async for part in parts])
            assert await process.wait() == 0
        go_on.set()

    name, result = events(heard)[-1]
    kept = result["message"]["text"], result["message"]["incomplete"]
    assert name == "done"
    assert kept == (("So far, and the rest.", False) if finishes else ("So far", True))


@with_signals
async def test_the_json_log_has_each_request_and_no_story_text_or_key(tmp_path):
    async with ScriptedServer() as provider:
        provider.expect(
            "zq7 reply.", Plain({"error": {"message": "Bad zq7 text, sk-zq7-key"}}, 400)
        )
        settings = {"HOME": tmp_path, "MODEL_URL": provider.url, "MODEL_KEY": "sk-zq7-key"}
        settings |= {"TOKEN": "zq7-token", "EMBEDDER": "none", "LOG_FORMAT": "json"}
        process = await asyncio.create_subprocess_exec(
            *GREENROOM, "serve", "--port", "0", "--no-browser",
            env=os.environ | {f"GREENROOM_{name}": str(value) for name, value in settings.items()},
            stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.PIPE,
        )  # fmt: skip
        try:
            url = (await process.stdout.readline()).decode().split()[-1]
            async with client_for(url, "zq7-token") as http, client_for(url, "") as stranger:
                del stranger.headers["Authorization"]
                assert (await stranger.get("/api/chats")).status_code == 401
                path = await sample_chat(http)
                for text in ("zq7 words.", "More zq7 words."):
                    await http.post(f"{path}/turns", json={"text": text})
                for address in (f"{path}/search?q=zq7", "/?token=zq7-token", "/api/chats/zq7"):
                    await http.get(address)
        finally:
            process.terminate()
            out, log = (part.decode() for part in await process.communicate())

    assert "zq7" not in out + log
    turns = [line for line in map(json.loads, log.splitlines()) if "turns" in line["message"]]
    assert [line["status"] for line in turns] == [200, 502]
    assert turns[0]["chat"] in path and turns[0]["ms"] > 0


@pytest.mark.parametrize("as_json", [True, False])
async def test_an_unexpected_error_is_logged_by_its_place_and_never_its_text(
    room, caplog, monkeypatch, as_json
):
    said = "".join(["zq7", " words"])

    async def fail(**_):
        raise ValueError(said) from KeyError(said)

    monkeypatch.setattr(room, "chats", fail)
    caplog.handler.setFormatter(SafeFormatter(as_json, ["zq7-key"]))
    async with serving(room) as http:
        response = await http.get("/api/chats")
    loop = asyncio.get_running_loop()
    loop.call_exception_handler({"message": f"Exception in callback say({said!r})", "text": said})
    logging.getLogger("some.library").warning("Sending %s", said)
    logging.getLogger("greenroom").warning("Refused zq7-key and grk_zq7%s", "x" * 40)

    assert response.status_code == 500 and "zq7" not in response.text
    assert "Exception in ASGI application" in caplog.text and "ValueError" in caplog.text
    assert "in fail" in caplog.text and "zq7" not in caplog.text


async def test_users_and_keys_are_managed_from_the_command_line(settings, room, lia, tmp_path):
    def greenroom(*arguments, **more):
        return command(*arguments, home=settings.home, **more)

    secret = (await greenroom("users", "add", "alice")).strip()
    alice = room.view(await room.users.by_key(secret))
    listed, _, _, bill = await asyncio.gather(
        greenroom("keys", "list", "alice"),
        greenroom("share", "character", "lia"),
        greenroom("users", "export", "alice", tmp_path / "alice.zip"),
        greenroom("billing", "--since", "2020-01-01"),
    )
    assert [item.id for item in await alice.characters.list()] == [lia]
    assert (tmp_path / "alice.zip").read_bytes()[:2] == b"PK" and bill.startswith("id,user,")

    await greenroom("keys", "revoke", listed.split()[0])
    assert await room.users.by_key(secret) is None
    await greenroom("users", "erase", "alice", "--yes")
    assert await room.users.list() == []
