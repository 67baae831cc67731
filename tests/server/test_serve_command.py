"""The installed command, with a model over real HTTP."""

import asyncio

import pytest

from greenroom import Greenroom
from greenroom.testing.server import Plain, ScriptedServer, Streamed
from tests.postgres import free_port
from tests.serving import client_for, serve_command, serving

KEY = "sk-very-secret-key"


async def start_sample(http):
    sample = (await http.post("/api/import/sample")).json()
    chat = await http.post("/api/chats", json={"character": sample["id"], "scenario": "direct"})
    return f"/api/chats/{chat.json()['id']}"


async def transcript(http, path):
    page = (await http.get(f"{path}/messages")).json()["messages"]
    return [(message["text"], message["incomplete"]) for message in page[1:]]


async def test_a_killed_server_keeps_the_text_so_far_and_the_retry_doubles_nothing(tmp_path):
    async with ScriptedServer() as provider:
        provider.expect(Streamed(["So far", asyncio.Event()]), "Whole.")
        settings = {"home": tmp_path, "model_url": provider.url, "embedder": "none"}
        turn = {"json": {"text": "Go.", "stream": True}, "headers": {"Idempotency-Key": "k"}}
        async with serve_command(**settings) as (process, link):
            url, _, token = link.partition("/?token=")
            assert url.startswith("http://127.0.0.1:")
            async with client_for(url, token) as http:
                path = await start_sample(http)
                async with http.stream("POST", f"{path}/turns", **turn):
                    while len(await transcript(http, path)) < 2:
                        await asyncio.sleep(0.1)
                    process.kill()
                    await process.wait()

        async with (
            serve_command(**settings) as (_, link),
            client_for(link.split("/?")[0], token) as http,
        ):
            assert await transcript(http, path) == [("Go.", False), ("So far", True)]
            await http.post(f"{path}/turns", **turn)
            assert await transcript(http, path) == [("Go.", False), ("Whole.", False)]


@pytest.mark.parametrize(
    ("reply", "status", "fix"),
    [
        (None, 502, "GREENROOM_MODEL_URL"),
        (Plain({"error": {"message": f"Bad key {KEY}"}}, 401), 502, "GREENROOM_MODEL_KEY"),
        (Plain({"error": {"message": "Slow down"}}, 429, {"Retry-After": "900"}), 429, "900"),
        (Streamed(["Half"], dies=True), 502, "Try again"),
    ],
)
async def test_a_failing_provider_gives_the_cause_and_fix_and_never_the_key(
    settings, caplog, reply, status, fix
):
    caplog.set_level("DEBUG", "greenroom")
    async with ScriptedServer() as provider:
        provider.always(reply)
        url = provider.url if reply else f"http://127.0.0.1:{free_port()}/v1"
        settings = type(settings)(**dict(settings) | {"model": {"url": url, "key": KEY}})
        async with Greenroom(settings) as room, serving(room) as http:
            path = await start_sample(http)
            assert (await http.get("/health")).status_code == 200

            failed = [await http.post(f"{path}/turns", json={"text": "Go."}) for _ in range(2)]

            assert failed[0].status_code == status and fix in failed[0].json()["detail"]
            assert (await transcript(http, path)).count(("Go.", False)) == 1
            routes = (f"{path}/turns/latest/receipt?text=true", "/api/status", "/api/ledger")
            seen = [response.text for response in failed + [await http.get(r) for r in routes]]
    assert KEY not in "".join(seen) + caplog.text


@pytest.mark.real_model
async def test_a_turn_is_played_on_a_real_built_in_model(tmp_path):
    pytest.importorskip("xllamacpp")
    settings = {"model": "HuggingFaceTB/SmolLM2-135M-Instruct", "reply_tokens": 40, "token": "t"}
    async with (
        serve_command(home=tmp_path, embedder="none", **settings) as (_, url),
        client_for(url, "t") as http,
    ):
        while (await http.get("/health")).status_code != 200:
            assert not (await http.get("/api/status")).json()["problem"]
            await asyncio.sleep(0.2)
        path = await start_sample(http)
        await http.patch(path, json={"samplers": {"temperature": 0}})

        turns = [
            (await http.post(f"{path}/turns", json={"text": t})).json() for t in ("Hi.", "Why?")
        ]

        assert "starter" in (await http.get("/api/status")).json()["notice"]
    first, second = (turn["receipt"]["calls"][0] for turn in turns)
    assert all(len(turn["message"]["text"].split()) > 1 for turn in turns)
    assert not first["estimated"] and second["cached_tokens"] > first["input_tokens"] * 0.8
