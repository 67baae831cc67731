import asyncio

import pytest

from greenroom.errors import (
    ContextOverflow,
    KeyRefused,
    ModelTimeout,
    ModelUnreachable,
    RateLimited,
    StreamBroken,
)
from greenroom.models.model import Model, Recovery
from greenroom.models.provider import Chunk
from greenroom.models.response import Usage
from greenroom.testing import ScriptedModel
from greenroom.transcript.messages import MAX_MESSAGE_CHARACTERS
from tests.models.calls import NO_WAIT, ask, collect, ignore

DOWN = ModelUnreachable("Down.", retryable=True)


def scripted(*answers, **options):
    provider = ScriptedModel(**options)
    provider.expect("act", *answers)
    return provider


class Unreachable(ScriptedModel):
    asked = 0

    async def info(self):
        self.asked += 1
        raise DOWN


async def test_deltas_add_up_to_the_completion():
    usage, calls = Usage(30, 9, 20), []
    steps = [Chunk(reasoning="Hm. "), "<thi", "nk>So.</think>\n She", " nods.", Chunk(usage=usage)]
    *deltas, done = await collect(Model(scripted(steps)).stream(ask(), calls.append), [])
    assert "".join(d.text for d in deltas) == done.text == "She nods."
    assert "".join(d.raw for d in deltas) == done.raw == "<think>So.</think>\n She nods."
    assert done.reasoning == "Hm. So."
    assert [(c.purpose, c.model, c.usage, c.error) for c in calls] == [
        ("act", "scripted", usage, None)
    ]


async def test_leading_space_is_kept_only_after_a_prefill():
    model = Model(scripted(" door", " door"))
    assert (await model.complete(ask(), ignore)).text == "door"
    assert (await model.complete(ask(prefill="The"), ignore)).text == " door"


async def test_every_attempt_is_logged_and_a_refused_one_costs_nothing():
    calls = []
    await Model(scripted(DOWN, DOWN, "Yes."), recovery=NO_WAIT).complete(ask(), calls.append)
    assert [c.error for c in calls] == ["model_unreachable", "model_unreachable", None]
    assert calls[0].usage == Usage()
    assert calls[2].usage.estimated and calls[2].usage.input_tokens > 0


async def test_retry_after_is_honoured_and_a_long_one_fails_at_once():
    pauses = []

    async def sleep(seconds):
        pauses.append(seconds)

    limits = [RateLimited("Slow.", retryable=True, retry_after=wait) for wait in (2, 60)]
    with pytest.raises(RateLimited):
        await Model(scripted(*limits), sleep=sleep).complete(ask(), ignore)
    assert pauses == [2]


async def test_a_wrong_key_goes_straight_to_the_fallback():
    model = Model(scripted(KeyRefused("No.")), fallback=scripted("Here.", name="spare"))
    assert (await model.complete(ask(), ignore)).model == "spare"


async def test_when_both_fail_the_error_names_both_causes():
    model = Model(scripted(KeyRefused("Bad key.")), fallback=Unreachable(), recovery=NO_WAIT)
    with pytest.raises(KeyRefused, match=r"Bad key.*fallback.*Down"):
        await model.complete(ask(), ignore)


async def test_overflow_is_left_to_the_caller():
    model = Model(scripted(ContextOverflow("Long.")), fallback=ScriptedModel())
    with pytest.raises(ContextOverflow):
        await model.complete(ask(), ignore)


async def test_a_broken_stream_gives_up_its_held_text_and_is_not_retried():
    events, calls = [], []
    provider = scripted(["She says <th", StreamBroken("Cut.", retryable=True)])
    with pytest.raises(StreamBroken):
        await collect(Model(provider, fallback=ScriptedModel()).stream(ask(), calls.append), events)
    assert "".join(e.text for e in events) == "She says <th"
    [call] = calls
    assert call.error == "stream_broken" and call.usage.output_tokens > 0


async def test_a_closed_stream_is_logged_as_cancelled():
    calls = []
    stream = Model(scripted(["She nods", asyncio.Event()])).stream(ask(), calls.append)
    await anext(stream)
    await stream.aclose()
    assert [(c.error, c.usage.estimated) for c in calls] == [("cancelled", True)]


async def test_a_cancelled_task_is_logged_as_cancelled():
    calls, asked = [], asyncio.Event()
    model = Model(scripted(lambda request: asked.set() or [asyncio.Event()]))
    task = asyncio.create_task(model.complete(ask(), calls.append))
    await asked.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert [c.error for c in calls] == ["cancelled"]


@pytest.mark.parametrize(
    ("setting", "before"),
    [("first_token_seconds", []), ("silence_seconds", ["She"]), ("total_seconds", ["She"])],
)
async def test_a_missed_deadline_names_its_setting(setting, before):
    model = Model(scripted([*before, asyncio.Event()]), recovery=Recovery(**{setting: 0.01}))
    with pytest.raises(ModelTimeout, match=setting):
        await model.complete(ask(), ignore)


async def test_a_fault_after_the_finish_reason_does_not_cost_the_answer():
    model = Model(scripted([Chunk("Whole.", finish="stop"), StreamBroken("Cut.")]))
    assert (await model.complete(ask(), ignore)).text == "Whole."


async def test_a_stop_string_ends_the_call_without_waiting_for_the_provider():
    model = Model(scripted(["Go.\nAn", "n: I go", asyncio.Event()]))
    done = await model.complete(ask(stop=("\nAnn:",)), ignore)
    assert (done.text, done.finish) == ("Go.", "stop")


async def test_nul_is_dropped_a_lone_half_is_marked_and_a_cut_emoji_is_joined():
    done = await Model(scripted(["a\0\udc00b\ud83d", "\ude00c\ud83d"])).complete(ask(), ignore)
    assert done.text == done.raw == "a\ufffdb😀c"


async def test_a_runaway_stream_is_cut_at_the_message_limit():
    model = Model(scripted([*["la " * 10_000] * 7, asyncio.Event()]))
    done = await model.complete(ask(), ignore)
    assert (len(done.text), done.finish) == (MAX_MESSAGE_CHARACTERS, "length")


async def test_the_window_fits_both_models():
    model = Model(ScriptedModel(9000, can_prefill=True), fallback=ScriptedModel(4000))
    info = await model.info()
    assert (info.window, info.can_prefill) == (4000, False)


async def test_info_comes_from_the_fallback_while_the_first_model_is_down():
    down = Unreachable()
    model = Model(down, fallback=ScriptedModel(name="spare"))
    assert [(await model.info()).name for _ in range(2)] == ["spare", "spare"]
    assert down.asked == 1
