"""What goes on the wire to OpenAI-compatible servers."""

import subprocess
import sys

import pytest
from pydantic import BaseModel, Field

from greenroom.models.request import PromptMessage, Samplers
from greenroom.testing.server import Plain
from tests.models.calls import answer_of, ask, body_sent, ignore, model_at

CHAT = (
    PromptMessage("user", "Hello."),
    PromptMessage("assistant", "Hm."),
    PromptMessage("system", "It rains."),
    PromptMessage("user", "I wait.", after="\n[lore]"),
)


class Item(BaseModel):
    pattern: str = Field(default="", max_length=5000, pattern=r"\w+")


class Bag(BaseModel):
    items: list[Item] = Field(max_length=3)


SCHEMA = Bag.model_json_schema()


def test_connecting_imports_no_http_library():
    code = (
        "import sys; from greenroom.models.endpoint import *; import greenroom.models.tasks;"
        "connect(Endpoint(provider='anthropic', key='k'));"
        "sys.exit(bool({'httpx2', 'aiohttp'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


async def test_roles_alternate_and_content_is_plain_text(server):
    assert (await body_sent(server, ask(messages=CHAT)))["messages"] == [
        {"role": "system", "content": "Narrate."},
        {"role": "user", "content": "Hello."},
        {"role": "assistant", "content": "Hm."},
        {"role": "user", "content": "It rains.\n\nI wait.\n[lore]"},
    ]


async def test_a_user_can_override_the_profile(server):
    profile = {"system_in_chat": True, "body": {"dry_multiplier": 0.8}}
    body = await body_sent(server, ask(messages=CHAT), profile=profile)
    assert (body["messages"][3]["role"], body["dry_multiplier"]) == ("system", 0.8)


@pytest.mark.parametrize(
    ("provider", "name", "sent", "unsent"),
    [
        ("openai", "gpt-4o", {"max_completion_tokens": 50, "temperature": 2}, ["top_k"]),
        ("openai", "o3", {"max_completion_tokens": 4146}, ["temperature", "stop"]),
        ("openai", "gpt-6-luna", {"reasoning_effort": "none", "prompt_cache_key": "c"}, ["stop"]),
        ("deepseek", "any", {"thinking": {"type": "disabled"}}, ["top_k", "prompt_cache_key"]),
        ("gemini", "gemini-2.5-flash", {"reasoning_effort": "none"}, ["top_k"]),
        ("llama-cpp", "any", {"repeat_penalty": 1.1, "top_k": 9}, ["repetition_penalty"]),
        ("generic", "any", {"stop": list("abcd"), "max_tokens": 50}, ["reasoning_effort"]),
        ("generic", "DeepSeek-R1", {"max_tokens": 50}, ["stop"]),
    ],
)
async def test_only_what_the_profile_allows_is_sent(server, provider, name, sent, unsent):
    samplers = Samplers(temperature=3, top_k=9, repetition_penalty=1.1)
    request = ask(samplers=samplers, stop=tuple("abcdz"), cache_key="c")
    body = await body_sent(server, request, provider=provider, name=name)
    assert {key: body.get(key) for key in sent} == sent
    assert not body.keys() & unsent


async def test_helpers_do_not_think_even_when_the_actor_does(server):
    options = {"provider": "deepseek", "reasoning": True}
    actor = await body_sent(server, ask(stop=("Ann:",)), **options)
    helper = await body_sent(server, ask(reasoning=False), **options)
    assert (actor["thinking"], helper["thinking"]) == ({"type": "enabled"}, {"type": "disabled"})
    assert actor["max_tokens"] > helper["max_tokens"] and "stop" not in actor


async def test_an_exact_limit_gets_no_room_for_thinking(server):
    thinker = {"provider": "llama.cpp", "reasoning": True}
    roomy = await body_sent(server, ask(max_tokens=1), **thinker)
    exact = await body_sent(server, ask(max_tokens=1, exact_limit=True), **thinker)
    assert roomy["max_tokens"] > 1000
    assert exact == roomy | {"max_tokens": 1}


async def test_a_model_seen_reasoning_is_sent_no_more_stop_strings(server):
    server.always("<think>Hm.</think>Yes.")
    async with model_at(server.url) as model:
        for _ in range(2):
            await model.complete(ask(stop=("Ann:",)), ignore)
    assert ["stop" in body for body in server.requests] == [True, False]


async def test_claude_through_openrouter_gets_cache_marks_and_no_silent_cut(server):
    options = {"provider": "openrouter", "name": "anthropic/claude-opus-5"}
    body = await body_sent(server, ask(messages=CHAT), **options)
    assert "cache_control" in body["messages"][-2]["content"][0]
    assert body["plugins"] == [{"id": "context-compression", "enabled": False}]


async def test_openai_finds_the_last_turns_mark_again_and_writes_none_after_the_tail(server):
    def marked(body):
        parts = [
            p for m in body["messages"] if isinstance(m["content"], list) for p in m["content"]
        ]
        return [part["text"] for part in parts if "prompt_cache_breakpoint" in part]

    turns = [PromptMessage(("user", "assistant")[n % 2], f"Line {n}") for n in range(8)]
    request = ask(messages=(*turns, PromptMessage("user", "Line 8", before="Notes. ")))
    body = await body_sent(server, request, provider="openai", name="gpt-5.6-luna")

    assert marked(body) == ["Narrate.", "Line 3", "Line 5", "Line 7"]
    assert body["prompt_cache_options"] == {"mode": "explicit"}


async def test_openai_gets_a_closed_schema(server):
    body = await body_sent(server, ask(schema=SCHEMA), provider="openai")
    sent = body["response_format"]["json_schema"]
    item = sent["schema"]["$defs"]["Item"]
    assert sent["strict"] and item["additionalProperties"] is False
    assert item["required"] == ["pattern"]
    assert item["properties"]["pattern"].keys() == {"type", "description"}


async def test_llama_cpp_gets_no_bound_that_breaks_its_grammar(server):
    body = await body_sent(server, ask(schema=SCHEMA), provider="llama.cpp")
    schema = body["response_format"]["json_schema"]["schema"]
    assert not schema["$defs"]["Item"]["properties"]["pattern"].keys() & {"maxLength", "pattern"}
    assert schema["properties"]["items"]["maxItems"] == 3
    assert body["messages"][0]["content"] == "Narrate."


@pytest.mark.parametrize(
    ("provider", "schema"),
    [("deepseek", SCHEMA), ("openai", {"type": "object", "additionalProperties": {"maxItems": 3}})],
)
async def test_a_schema_that_cannot_be_enforced_goes_in_the_prompt(server, provider, schema):
    body = await body_sent(server, ask(schema=schema), provider=provider)
    assert body["response_format"] == {"type": "json_object"}
    assert '"maxItems":3' in body["messages"][0]["content"]


async def test_a_field_that_the_server_rejects_is_left_out_from_then_on(server):
    server.expect(Plain({"error": {"message": "Unknown parameter: 'top_k'."}}, 400), "A.", "B.")
    async with model_at(server.url) as model:
        for _ in range(2):
            await model.complete(ask(samplers=Samplers(top_k=5, top_p=0.5)), ignore)
    assert [("top_k" in b, "top_p" in b) for b in server.requests] == [
        (True, True),
        (False, True),
        (False, True),
    ]


async def test_vllm_is_told_to_continue_the_prefill(server):
    server.expect(" door.")
    done = await answer_of(server, ask(prefill="Open the "), provider="vllm")
    [body] = server.requests
    assert body["messages"][-1] == {"role": "assistant", "content": "Open the"}
    assert body["continue_final_message"] is True
    assert done.text == "door."
