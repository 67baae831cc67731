import pytest

from greenroom.errors import ProviderError
from greenroom.models.request import PromptMessage, Samplers
from greenroom.models.response import Usage
from greenroom.testing.server import Plain, ScriptedServer, Streamed
from tests.models.calls import answer_of, ask, model_at

CLAUDE = {"provider": "anthropic", "name": "claude-opus-5", "key": "key"}
MARK = {"cache_control": {"type": "ephemeral"}}
COUNTS = {"input_tokens": 5, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 20}
EVENTS = [
    b"event: message_start\n",
    {"type": "message_start", "message": {"usage": COUNTS}},
    {"type": "ping"},
    {"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "Hm."}},
    {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "Yes."}},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 7}},
]


@pytest.fixture
async def server():
    async with ScriptedServer(chat_path="/v1/messages", key="key") as server:
        server.always(Streamed(EVENTS, finish=None))
        yield server


async def test_a_stream_is_read_and_cached_tokens_count_as_input(server):
    done = await answer_of(server, **CLAUDE)
    assert (done.text, done.reasoning, done.finish) == ("Yes.", "Hm.", "stop")
    assert done.usage == Usage(125, 7, 100)
    assert server.received[-1].headers["anthropic-version"]


async def test_cache_marks_end_the_system_text_and_come_before_the_tail(server):
    past = (PromptMessage("user", "Hi."), PromptMessage("assistant", "Hm."))
    newest = PromptMessage("user", "I wait.", before="[lore]\n")
    await answer_of(server, ask(messages=(*past, newest)), **CLAUDE)
    [body] = server.requests
    assert body["system"] == [{"type": "text", "text": "Narrate.", **MARK}]
    assert [message["content"] for message in body["messages"]] == [
        "Hi.",
        [{"type": "text", "text": "Hm.", **MARK}],
        "[lore]\nI wait.",
    ]


async def test_a_message_that_is_all_tail_moves_the_mark_back(server):
    chat = [("user", ""), ("assistant", "Hm."), ("user", "", "[lore]")]
    await answer_of(server, ask(messages=tuple(PromptMessage(*m) for m in chat)), **CLAUDE)
    contents = [message["content"] for message in server.requests[0]["messages"]]
    assert contents == ["...", [{"type": "text", "text": "Hm.", **MARK}], "[lore]"]


@pytest.mark.parametrize(("name", "old"), [("claude-haiku-4-5", True), ("claude-opus-4-8", False)])
async def test_only_older_models_take_samplers_and_a_prefill(server, name, old):
    endpoint = {**CLAUDE, "name": name}
    server.routes[f"/v1/models/{name}"] = Plain({"max_input_tokens": 123_000})
    await answer_of(server, ask(samplers=Samplers(temperature=0.5)), **endpoint)
    async with model_at(server.url, **endpoint) as model:
        info = await model.info()
    assert ("temperature" in server.requests[0], info.can_prefill) == (old, old)
    assert info.window == 123_000


async def test_a_model_that_must_think_is_asked_again_with_room_for_it(server):
    server.expect(Plain({"error": {"message": '"thinking.type.disabled" is not supported'}}, 400))
    await answer_of(server, **CLAUDE)
    first, second = server.requests
    assert "thinking" not in second and second["max_tokens"] > first["max_tokens"]


async def test_an_error_event_is_reported(server):
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    server.always(Streamed([b"event: error\n", error], finish=None))
    with pytest.raises(ProviderError, match="Overloaded"):
        await answer_of(server, **CLAUDE)
