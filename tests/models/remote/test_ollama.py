import json

import pytest

from greenroom.errors import StreamBroken
from greenroom.models.response import Usage
from greenroom.testing.server import Plain, ScriptedServer, Streamed
from tests.models.calls import answer_of, ask


def lines(*events):
    steps = [json.dumps(event).encode() + b"\n" for event in events]
    return Streamed(steps, finish=None, content_type="application/x-ndjson")


@pytest.fixture
async def server():
    async with ScriptedServer(chat_path="/api/chat") as server:
        server.routes = {
            "/api/version": Plain({"version": "0.24.0"}),
            "/api/tags": Plain({"models": [{"name": "smol:latest"}]}),
            "/api/show": Plain({"model_info": {"llama.context_length": 131_072}}),
        }
        yield server


async def test_ollama_is_recognised_and_told_its_window_and_never_to_truncate(server):
    end = {"done": True, "done_reason": "length", "prompt_eval_count": 9, "eval_count": 2}
    server.expect(lines({"message": {"thinking": "Hm."}}, {"message": {"content": "Yes."}}, end))
    done = await answer_of(server, ask(schema={"type": "object"}))
    assert (done.text, done.reasoning, done.finish) == ("Yes.", "Hm.", "length")
    assert (done.model, done.usage) == ("smol:latest", Usage(9, 2))
    [body] = server.requests
    assert body["options"] == {"num_ctx": 16_384, "num_predict": 50}
    assert (body["truncate"], body["think"], body["format"]) == (False, False, {"type": "object"})


async def test_a_stream_cut_inside_a_line_is_tried_again(server):
    whole = lines({"message": {"content": "Yes."}}, {"done": True, "done_reason": "stop"})
    server.expect(Streamed([b'{"message": {"con'], finish=None), whole)
    assert (await answer_of(server)).text == "Yes."


async def test_an_error_line_breaks_the_stream(server):
    server.expect(lines({"message": {"content": "She"}}, {"error": "The runner stopped."}))
    with pytest.raises(StreamBroken, match="runner stopped"):
        await answer_of(server)
