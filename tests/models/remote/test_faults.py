import asyncio
import logging
import socket
import traceback

import pytest

from greenroom.errors import (
    ContextOverflow,
    KeyRefused,
    ModelUnreachable,
    ProviderError,
    RateLimited,
    SetupError,
)
from greenroom.models.endpoint import Endpoint, connect
from greenroom.testing.server import Plain, Streamed
from tests.models.calls import answer_of, ask, ignore, model_at

KEY = "sk-very/secret-0123456789"


def refusal(status, message, **headers):
    return Plain({"error": {"message": message}}, status, headers)


@pytest.mark.parametrize(
    ("reply", "error", "says", "attempts"),
    [
        (refusal(401, "Nope."), KeyRefused, "GREENROOM_MODEL_KEY", 1),
        (Plain([{"error": {"message": "API key not valid."}}], 400), KeyRefused, "not valid", 1),
        (refusal(404, "No model."), ProviderError, "GREENROOM_MODEL", 1),
        (refusal(429, "Slow.", **{"Retry-After": "90"}), RateLimited, "90 seconds", 1),
        (
            refusal(429, "", **{"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}),
            RateLimited,
            "in",
            1,
        ),
        (refusal(429, "Slow."), RateLimited, "Try again", 3),
        (refusal(500, "No.", **{"X-Should-Retry": "false"}), ProviderError, "HTTP 500", 1),
        (refusal(429, "insufficient_quota"), ProviderError, "no credit", 1),
        (Plain({"detail": {"msg": "Busy now."}}, 503), ProviderError, "Busy now", 3),
        (Plain("<html>Bad gateway</html>", 502), ProviderError, "HTTP 502", 3),
        (Plain("", 307, {"Location": "/elsewhere"}), ProviderError, "GREENROOM_MODEL_URL", 1),
    ],
)
async def test_a_refusal_names_its_cause(server, reply, error, says, attempts):
    server.always(reply)
    with pytest.raises(error, match=says):
        await answer_of(server)
    assert len(server.requests) == attempts


@pytest.mark.parametrize(
    "error",
    [
        {"type": "exceed_context_size_error", "n_prompt_tokens": 9000, "n_ctx": 4096},
        {"message": "prompt is too long: 9000 tokens > 4096 maximum"},
        {"message": "The maximum context length is 4096 tokens. You resulted in 9000 tokens."},
    ],
)
async def test_an_overflow_gives_its_numbers_and_corrects_the_window(server, error):
    server.expect(Plain({"error": error}, 400))
    async with model_at(server.url) as model:
        with pytest.raises(ContextOverflow) as caught:
            await model.complete(ask(), ignore)
        assert (caught.value.prompt_tokens, caught.value.window) == (9000, 4096)
        assert (await model.info()).window == 4096


@pytest.mark.parametrize(
    "reply",
    [
        *(refusal(status, "context deadline exceeded") for status in (408, 500, 504)),
        *(refusal(status, "The maximum context length is 4096.") for status in (502, 503, 504)),
        refusal(500, "Client.Timeout exceeded while awaiting headers: context canceled"),
        Streamed([{"error": {"message": "context deadline exceeded"}}]),
    ],
)
async def test_a_time_out_is_retried_and_is_no_overflow(server, reply):
    server.expect(reply, "Done.")
    assert (await answer_of(server)).text == "Done."


@pytest.mark.parametrize("status", [400, 500])
async def test_an_overflow_in_other_words_is_still_one(server, status):
    server.expect(refusal(status, "Context size has been exceeded."))
    with pytest.raises(ContextOverflow):
        await answer_of(server)


async def test_a_server_that_is_down_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        origin = f"http://127.0.0.1:{unused.getsockname()[1]}"
    async with model_at(f"{origin}/v1", name="any") as model:
        with pytest.raises(ModelUnreachable, match=f"{origin}.*refused.*GREENROOM_MODEL_URL"):
            await model.info()


@pytest.mark.parametrize(
    "reply",
    [
        refusal(401, f"Wrong key {KEY}"),
        refusal(400, "x" * 290 + KEY),
        Plain(f"Authorization: Bearer {KEY}", 500),
        Streamed([{"error": {"message": KEY}}]),
        Streamed([f"data: {KEY}\n".encode()]),
    ],
)
@pytest.mark.parametrize("place", ["key", "query", "password"])
async def test_the_key_reaches_no_error_and_no_log(server, caplog, reply, place):
    caplog.set_level(logging.DEBUG)
    server.always(reply)
    quoted = KEY.replace("/", "%2F")
    url = {
        "key": server.url,
        "query": f"{server.url}?key={quoted}",
        "password": server.url.replace("//", f"//me:{quoted}@"),
    }[place]
    async with model_at(url, key=KEY if place == "key" else None) as model:
        with pytest.raises(ProviderError) as caught:
            await model.complete(ask(), ignore)
    assert "sk-very" not in "".join(traceback.format_exception(caught.value)) + caplog.text
    assert caught.value.__context__ is None


@pytest.mark.parametrize("provider", ["generic", "anthropic", "ollama"])
@pytest.mark.parametrize("key", [None, "ours"])
async def test_nothing_from_the_environment_is_sent(server, monkeypatch, tmp_path, provider, key):
    for name in ["OPENAI_API_KEY", "OPENAI_ORG_ID", "ANTHROPIC_API_KEY", "OLLAMA_API_KEY"]:
        monkeypatch.setenv(name, "ambient")
    (tmp_path / "netrc").write_text("default login ambient password ambient")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    async with model_at(server.url, provider=provider, name="any", key=key) as model:
        await model.info()
    [request] = server.received
    assert "ambient" not in str(dict(request.headers))
    assert request.headers.get("Authorization") == (key and "Bearer ours")


async def test_the_systems_proxy_is_used_except_on_loopback(server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url.replace("//", "//ann:pw@").removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "")
    server.always("Done.")
    for url, login in [("http://model.invalid/v1", "Basic YW5uOnB3"), (server.url, None)]:
        async with model_at(url, provider="generic") as model:
            assert (await model.complete(ask(), ignore)).text == "Done."
        assert server.received[-1].headers.get("Proxy-Authorization") == login


async def test_a_proxy_never_sees_the_key_of_an_https_server(monkeypatch):
    seen = []

    async def refuse(reader, writer):
        seen.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1") as proxy:
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        async with model_at("https://model.invalid/v1", provider="generic", key=KEY) as model:
            with pytest.raises(ModelUnreachable):
                await model.complete(ask(), ignore)
    assert seen[0].startswith("CONNECT model.invalid:443") and KEY not in "".join(seen)


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({}, "GREENROOM_MODEL_URL"),
        ({"url": "localhost:8080"}, "not a web address"),
        ({"url": "http://host:port"}, "not a web address"),
        ({"provider": "nobody"}, "anthropic"),
        ({"url": "https://api.openai.com/v1"}, "needs a key"),
        ({"provider": "vllm", "key": "sk-…"}, "character"),
        ({"provider": "vllm", "profile": {"prefil": True}}, "prefil is wrong"),
    ],
)
def test_wrong_settings_are_refused_before_any_request(fields, says):
    with pytest.raises(SetupError, match=says):
        connect(Endpoint(**fields))
