"""Models, embedders, gates and memory services all take the same way out."""

import os
import socket

import pytest

from greenroom.engine.http_gates import GateSettings, gates_from
from greenroom.errors import GreenroomError, ModelUnreachable, SetupError
from greenroom.memory.remote.calling import Caller
from greenroom.memory.settings import Endpoint
from greenroom.search.endpoint_model import EndpointModel
from greenroom.testing.server import Plain, ScriptedServer
from tests.models.calls import ask, ignore, model_at

ELSEWHERE = "http://service.invalid/v1"
"""Only ever asked of a proxy."""
SUITS_ALL = {
    "choices": [{"message": {"content": "Done."}}],
    "data": [{"embedding": [1.0]}],
    "action": "allow",
}


async def a_model(url):
    async with model_at(url, provider="generic", name="any", context_tokens=8192) as model:
        await model.complete(ask(), ignore)


async def an_embedder(url):
    model = EndpointModel(url, "any")
    try:
        await model.embed([["Private."]], queries=False)
    finally:
        await model.close()


async def a_gate(url):
    await gates_from(GateSettings(player_url=url)).check("Private.", "player", "chat", "user")


async def a_memory_service(url):
    caller = Caller()
    try:
        await caller.tell(Endpoint(url=url), {"event": "recall"}, 30)
    finally:
        await caller.close()


every_client = pytest.mark.parametrize("call", [a_model, an_embedder, a_gate, a_memory_service])


@pytest.fixture(autouse=True)
def _no_proxy_from_outside(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as unused:
        return unused.getsockname()[1]


def answer_all(server, reply):
    server.routes["*"] = reply
    server.always(reply)


@every_client
@pytest.mark.parametrize(
    ("http", "socks"), [("http_proxy", "all_proxy"), ("all_proxy", "http_proxy")]
)
async def test_an_http_proxy_is_used_even_beside_a_socks_one(
    server, monkeypatch, unused_port, call, http, socks
):
    monkeypatch.setenv(http, server.url.removesuffix("/v1"))
    monkeypatch.setenv(socks, f"socks5://127.0.0.1:{unused_port}")
    answer_all(server, Plain(SUITS_ALL))
    await call(ELSEWHERE)
    assert {request.headers["Host"] for request in server.received} == {"service.invalid"}


@every_client
@pytest.mark.parametrize(("scheme", "fix"), [("http", "refused"), ("socks5", "Set HTTP_PROXY")])
async def test_a_dead_or_socks_proxy_is_named_without_its_login(
    monkeypatch, caplog, unused_port, call, scheme, fix
):
    monkeypatch.setenv("all_proxy", f"{scheme}://ann:hunter2@127.0.0.1:{unused_port}")
    with pytest.raises(GreenroomError) as caught:
        await call(ELSEWHERE)
    said = str(caught.value) + caplog.text
    assert f"{scheme}://127.0.0.1:{unused_port}" in said and fix in said
    assert "hunter2" not in said


@pytest.mark.parametrize(("scheme", "error"), [("http", ModelUnreachable), ("socks5", SetupError)])
async def test_the_model_server_is_not_blamed_for_a_proxy(monkeypatch, unused_port, scheme, error):
    monkeypatch.setenv("https_proxy", f"{scheme}://127.0.0.1:{unused_port}")
    with pytest.raises(error, match="HTTPS_PROXY") as caught:
        await a_model(ELSEWHERE.replace("http", "https"))
    assert "model server" not in str(caught.value)


@every_client
async def test_a_redirect_takes_the_text_nowhere(server, call):
    async with ScriptedServer() as other:
        answer_all(other, Plain(SUITS_ALL))
        answer_all(server, Plain(SUITS_ALL, 307, {"Location": other.url}))
        with pytest.raises(GreenroomError):
            await call(server.url)
    assert server.received and other.received == []


@pytest.mark.parametrize("call", [an_embedder, a_gate, a_memory_service])
async def test_an_oversized_answer_is_refused(server, caplog, call):
    answer_all(server, Plain(SUITS_ALL | {"padding": "x" * 17 * 2**20}))
    with pytest.raises(GreenroomError) as caught:
        await call(server.url)
    assert "its answer was over" in str(caught.value) + caplog.text
