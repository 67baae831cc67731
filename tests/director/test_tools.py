"""The parts that work without the engine."""

import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from examples import director_tools
from greenroom.director.state import Commitment, Fact, Outcome, State, validate
from greenroom.director.stores import commit
from greenroom.director.tools import (
    Context,
    InMemoryStore,
    Spoken,
    compile_context,
    consult,
    expert_tools,
    memory_tools,
)
from greenroom.errors import Conflict, InvalidInput, StoreError
from greenroom.models.model import Model
from greenroom.models.tokens import estimate_tokens
from greenroom.testing.server import Plain, ScriptedServer

FIELDS = {
    "analyze_plot": "side threads",
    "judge_npc": "motive",
    "audit_knowledge": "secret, lie and guess",
    "simulate_world": "deadlines",
    "manage_callbacks": "promises",
    "direct_scene": "viewpoint",
}


class Flaky(InMemoryStore):
    """Each write meets the next fault, before or after it lands."""

    def __init__(self, *faults, lands=False):
        super().__init__()
        self.faults, self.lands, self.tries = list(faults), lands, 0

    async def put(self, value, expected_revision):
        self.tries += 1
        if self.faults and not self.lands:
            raise self.faults.pop(0)
        revision = await super().put(value, expected_revision)
        if self.faults:
            raise self.faults.pop(0)
        return revision


async def test_there_are_six_experts_and_each_gives_advice_and_usage(model):
    tools = expert_tools(Model(model), lambda: Context(card="Lia keeps keys."))
    assert [tool.name for tool in tools] == list(FIELDS)

    for tool in tools:
        model.expect(tool.name, "Wait.")
        result = await tool('{"reason": "a doubt"}')

        assert result["advice"] == "Wait." and result["usage"]["input_tokens"] > 0
        [prompt] = model.prompts(tool.name)
        assert FIELDS[tool.name] in prompt and "Invent nobody, move nobody" in prompt


async def test_an_unknown_expert_is_refused_with_the_choices(model):
    with pytest.raises(InvalidInput, match="judge_npc"):
        await consult(Model(model), "oracle", Context())


def test_the_compiler_takes_nine_messages_of_the_user_and_the_assistant():
    roles = ["user", "assistant", "system"] * 6
    compiled = compile_context(Context(messages=[Spoken(r, f"<{n}>") for n, r in enumerate(roles)]))

    assert [n for n in range(18) if f"<{n}>" in compiled] == [4, 6, 7, 9, 10, 12, 13, 15, 16]


def test_one_huge_part_gives_way_and_crowds_out_no_other():
    messages = [Spoken("user", "Start " + "很长 " * 60_000 + "end."), Spoken("assistant", "Short.")]
    context = Context(card="card " * 9_000, state="The key is lent.", messages=messages)

    compiled = compile_context(context, 600)

    assert all(part in compiled for part in ("The key is lent.", "Start", "end.", "Short."))


TEXT = st.builds(lambda text, times: text * times, st.text(max_size=12), st.integers(0, 300))


@settings(max_examples=60)
@given(st.lists(TEXT, min_size=5, max_size=16), st.integers(0, 2_000))
def test_the_compiled_context_never_exceeds_its_budget(texts, tokens):
    parts = dict(zip(("card", "persona", "summary", "state", "current_input"), texts, strict=False))
    context = Context(**parts, messages=[Spoken("user", text) for text in texts[5:]])

    assert estimate_tokens(compile_context(context, tokens)) <= tokens


async def test_update_memory_replaces_the_whole_object():
    get, update = memory_tools(InMemoryStore({"key": "lent", "door": "shut"}))

    written = await update(
        {"value": {"key": "back"}, "expected_revision": (await get())["revision"]}
    )

    assert await get() == {"value": {"key": "back"}, "revision": written["revision"]}
    with pytest.raises(Conflict):
        await update({"value": {}, "expected_revision": "0"})


@pytest.mark.parametrize("fault", [Conflict("No."), asyncio.CancelledError(), ConnectionError()])
async def test_update_memory_never_tries_again(fault):
    store = Flaky(fault)

    with pytest.raises(type(fault)):
        await memory_tools(store)[1]({"value": {"a": 1}, "expected_revision": "0"})

    assert store.tries == 1


@pytest.mark.parametrize("arguments", ["{", '{"value": []}', '{"value": {}}'])
async def test_bad_arguments_are_named(arguments):
    with pytest.raises(InvalidInput, match="update_memory cannot use"):
        await memory_tools(InMemoryStore())[1](arguments)


async def test_the_directors_write_is_tried_again_a_bounded_number_of_times():
    store = Flaky(StoreError("Down."), TimeoutError())
    assert (await commit(store, {"a": 1}, "0"), store.tries) == ("1", 3)

    store = Flaky(*[ConnectionError()] * 9)
    with pytest.raises(StoreError, match="3 tries"):
        await commit(store, {"a": 1}, "0")
    assert store.tries == 3


async def test_a_write_of_unknown_outcome_is_read_back_and_not_repeated():
    store = Flaky(ConnectionError(), lands=True)

    assert (await commit(store, {"a": 1}, "0"), store.tries) == ("1", 1)


@pytest.mark.parametrize("faults", [(), (ConnectionError(),)])
async def test_the_directors_write_never_overrides_another_writer(faults):
    store = Flaky()
    await store.put({"theirs": 1}, "0")
    store.faults = list(faults)

    with pytest.raises(Conflict):
        await commit(store, {"ours": 1}, "0")

    assert ((await store.get()).value, store.tries) == ({"theirs": 1}, 2)


def test_validation_refuses_an_oversize_candidate_and_a_silent_drop():
    owed, fact = Commitment(id="c", text="The key."), Fact(id="f", text="Rain.")
    before = State(commitments=[owed], facts=[fact])
    refused = {
        "more than 60 facts": State(facts=[Fact(id=str(n), text="x") for n in range(61)]),
        "open commitment": State(facts=[fact]),
        "player corrected": State(commitments=[owed]),
    }
    for reason, candidate in refused.items():
        with pytest.raises(ValueError, match=reason):
            validate(candidate, before, protected={"f"})

    validate(State(commitments=[owed], outcomes={"c": Outcome(status="kept")}), before)


def says(content=None, **calls):
    tool_calls = [
        {"id": name, "type": "function", "function": {"name": name, "arguments": json.dumps(value)}}
        for name, value in calls.items()
    ]
    message = {"role": "assistant", "content": content, "tool_calls": tool_calls or None}
    return Plain({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})


async def test_the_example_runs_the_tools_on_a_plain_openai_loop():
    def write(revision):
        return says(update_memory={"value": {"owed": "the key"}, "expected_revision": revision})

    async with ScriptedServer() as server:
        server.expect(
            says(manage_callbacks={"reason": "a promise"}, get_memory={}), "Note the key."
        )
        server.expect(write("7"), write("0"), says("I noted the key."))

        result = await director_tools.main(server.url, server.name)

    assert result == ("I noted the key.", {"owed": "the key"})
    assert len(server.requests[0]["tools"]) == 8
    results = [
        json.loads(m["content"]) for m in server.requests[-1]["messages"] if m["role"] == "tool"
    ]
    assert results[0]["advice"] == "Note the key." and "has changed" in results[2]["error"]
