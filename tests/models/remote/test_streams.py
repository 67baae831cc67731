"""What comes back from OpenAI-compatible servers."""

import asyncio
from contextlib import nullcontext

import pytest

from greenroom.errors import ProviderError, StreamBroken
from greenroom.models.response import Delta, Usage
from greenroom.testing.server import Plain, Streamed
from tests.models.calls import answer_of, ask, collect, ignore, model_at


def delta(**fields):
    return {"choices": [{"delta": fields}]}


async def test_reasoning_usage_and_logprobs_are_read(server):
    first = delta(content="Yes")
    first["choices"][0]["logprobs"] = {
        "content": [{"top_logprobs": [{"token": "Yes", "logprob": -0.1}]}]
    }
    usage = {"prompt_tokens": 9, "completion_tokens": 3}
    usage["prompt_tokens_details"] = {"cached_tokens": 4}
    steps = [b": ping\n\n", delta(reasoning="A"), delta(reasoning_content="B"), first, "."]
    server.expect(Streamed(steps, finish="length", usage=usage))
    done = await answer_of(server)
    assert (done.text, done.reasoning, done.finish) == ("Yes.", "AB", "length")
    assert (done.usage, done.first_token_logprobs) == (Usage(9, 3, 4), {"Yes": -0.1})


async def test_an_event_may_be_cut_anywhere_and_end_in_crlf(server):
    event = 'data:{"choices":[{"delta":{"content":"北塔\u2028é"}}]}\r\n\r\n'.encode()
    half = event.index("塔".encode()) + 1
    rest_may_come = asyncio.Event()
    server.expect(Streamed(["A", event[:half], rest_may_come, event[half:]]))
    async with model_at(server.url) as model:
        stream = model.stream(ask(), ignore)
        await anext(stream)
        rest_may_come.set()
        assert (await collect(stream, []))[-1].text == "A北塔\u2028é"


A, B = (b'data: {"choices": [{"delta": {"content": "%s"}}]}\n' % text for text in (b"A", b"B"))
TWO_LINES = A.replace(b" [", b"\ndata: [")
STOP = b'data: {"choices": [{"delta": {},\ndata: "finish_reason": "stop"}]}'


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    "body",
    [b"\xef\xbb\xbf" + A + b"\n" + B + b"\n", TWO_LINES + b"\n" + B + b"\n", A + B],
    ids=["a byte order mark", "an event over two lines", "no blank lines"],
)
async def test_events_are_read_however_they_are_framed(server, body, newline):
    server.expect(Streamed([(body + STOP).replace(b"\n", newline)], finish=None))
    assert (await answer_of(server)).text == "AB"


@pytest.mark.parametrize(
    "event",
    [
        b'event: error\ndata: {"message": "Overloaded."}\n\n',
        b'event: error\r\ndata: {"message":\r\ndata: "Overloaded."}',
        b"event: error\ndata: Overloaded.\n\n",
        b'error: {"message": "Overloaded."}\n\n',
    ],
)
async def test_an_error_event_gives_its_reason(server, event):
    server.always(Streamed([event], finish=None))
    with pytest.raises(StreamBroken, match=r'It said: "Overloaded\."'):
        await answer_of(server)


@pytest.mark.parametrize("sent", [b'data: {"choices": [{', b"dat", b'{"choices": [{"mess'])
async def test_a_stream_cut_inside_a_line_is_tried_again(server, sent):
    server.always(Streamed([sent], finish=None))
    with pytest.raises(StreamBroken, match="stopped before the end"):
        await answer_of(server)
    assert len(server.requests) == 3


async def test_a_server_that_does_not_stream_still_works(server):
    server.expect(Plain('{\n "choices": [\n{"message": {"content": "Whole."}}]\n}'))
    assert (await answer_of(server)).text == "Whole."


@pytest.mark.parametrize(
    "ending",
    [
        {"finish": None},
        {"dies": True},
        {"last": {"error": {"message": "Out of memory."}}},
        {"finish": "error"},
        {"last": b"data: {not json\n\n"},
    ],
)
async def test_a_stream_that_ends_badly_is_broken_and_keeps_its_text(server, ending):
    options, seen = dict(ending), asyncio.Event()
    server.expect(Streamed(["She", seen, options.pop("last", b"\n")], **options))
    async with model_at(server.url) as model:
        stream = model.stream(ask(), ignore)
        assert (await anext(stream)).text == "She"
        seen.set()
        with pytest.raises(StreamBroken, match="Try again"):
            await anext(stream)


async def test_text_sent_just_before_the_server_dies_is_kept(server):
    server.expect(Streamed(["She ", "opens"], dies=True))
    events = []
    async with model_at(server.url) as model:
        with pytest.raises(StreamBroken):
            await collect(model.stream(ask(), ignore), events)
    assert "".join(event.text for event in events) == "She opens"


@pytest.mark.parametrize(
    ("last", "fault"),
    [
        (b"\n", "dropped the connection"),
        ({"error": {"message": "Out of memory."}}, "Out of memory"),
        ({"choices": [{"delta": {}, "finish_reason": "stop"}]}, None),
    ],
)
async def test_a_long_stream_loses_nothing_between_two_reads(server, last, fault):
    words, seen, events = [f"{number} " for number in range(60)], asyncio.Event(), []
    server.expect(Streamed([*words[:30], seen, *words[30:], last], dies=True))
    async with model_at(server.url) as model:
        with pytest.raises(ProviderError, match=fault) if fault else nullcontext():
            async for event in model.stream(ask(), ignore):
                events += [event.text] if isinstance(event, Delta) else []
                if words[29] in event.text:
                    seen.set()
    assert "".join(events) == "".join(words)
    assert events[:8] == words[:8]
    assert len(events) < len(words)


@pytest.mark.parametrize("body", ["<html>Welcome</html>", {"status": "ok"}, [1]])
async def test_a_page_that_is_no_answer_points_at_the_url(server, body):
    server.expect(Plain(body))
    with pytest.raises(StreamBroken, match="GREENROOM_MODEL_URL"):
        await answer_of(server)


async def test_closing_a_stream_hangs_up_so_that_the_server_stops_writing(server):
    server.expect(Streamed(["She", asyncio.Event()]))
    async with model_at(server.url) as model:
        stream = model.stream(ask(), ignore)
        await anext(stream)
        await stream.aclose()
        assert await asyncio.wait_for(server.hung_up.wait(), 30)


@pytest.mark.parametrize(
    ("steps", "text"),
    [(["She op", "ens the", " door."], " door."), ([" door."], " door."), ([" She"], " She")],
)
async def test_a_prefill_is_not_repeated_whether_or_not_the_server_echoes_it(server, steps, text):
    server.expect(Streamed(steps))
    done = await answer_of(server, ask(prefill="She opens the"), provider="llama.cpp")
    assert done.text == text
