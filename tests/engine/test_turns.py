import asyncio

import pytest

from greenroom import Gates, Greenroom, Rejected
from greenroom.errors import (
    BadModelOutput,
    CapReached,
    ChatBusy,
    Conflict,
    InvalidInput,
    KeyRefused,
    StreamBroken,
)
from greenroom.models.provider import Chunk
from greenroom.models.response import Usage
from greenroom.testing import ScriptedModel
from tests.conftest import LIA
from tests.support import everything_stored, first_text, on_both_databases, play, texts

HELLO = "Well met, Sam."
BROKEN = StreamBroken("The stream broke.")


async def test_a_reply_streams_and_ends_with_the_stored_message(chat, model):
    pause = asyncio.Event()
    model.expect("act", ["The door ", pause, "opens."])
    run, parts = chat.send("Push."), []

    async for delta in run:
        parts.append(delta.text)
        pause.set()

    assert len(parts) > 1
    assert "".join(parts) == (await run).message.text == "The door opens."


@on_both_databases
async def test_a_stop_keeps_the_text_so_far_and_it_counts_once_the_player_plays_on(chat, model):
    model.expect("act", ["She begins to", asyncio.Event(), " never said"])
    run = chat.send("Speak.")
    await first_text(run)

    await chat.stop()

    stopped = await run
    assert (stopped.message.text, stopped.message.incomplete) == ("She begins to", True)
    assert stopped.receipt.calls[0].estimated and stopped.receipt.calls[0].output_tokens > 0
    await play(chat, model, "Speak.", "Fine.")
    assert await texts(chat) == [HELLO, "Speak.", "She begins to", "Speak.", "Fine."]


async def test_a_stop_before_any_text_leaves_only_the_players_words(chat, model):
    model.always("act", [asyncio.Event()])
    run = chat.send("Speak.")
    await run.accepted

    await chat.stop()

    assert (await run).message is None
    assert await texts(chat) == [HELLO, "Speak."]


@pytest.mark.parametrize("retry", ["send", "regenerate", "key"])
@pytest.mark.parametrize("fault", [KeyRefused("Wrong key."), ["Half a", BROKEN]])
async def test_a_failed_turn_keeps_the_players_words_and_a_retry_does_not_double_them(
    chat, model, fault, retry
):
    key = "k" if retry == "key" else None
    model.expect("act", fault, "Whole.")
    with pytest.raises((KeyRefused, StreamBroken)):
        await chat.send("Knock.", key=key)
    kept = await chat.messages()
    partial = [("Half a", True)] if isinstance(fault, list) else []
    assert [(m.text, m.incomplete) for m in kept[1:]] == [("Knock.", False), *partial]
    assert (await chat.receipt()).error

    await (chat.regenerate() if retry == "regenerate" else chat.send("Knock.", key=key))

    assert await texts(chat) == [HELLO, "Knock.", "Whole."]
    assert "Half a" not in model.prompts("act")[-1]


async def test_a_failed_regeneration_leaves_the_old_reply_selected(chat, model):
    await play(chat, model, "Knock.", "Enter.")
    model.expect("act", KeyRefused("Wrong key."))
    with pytest.raises(KeyRefused):
        await chat.regenerate()
    assert await texts(chat) == [HELLO, "Knock.", "Enter."]


@on_both_databases
async def test_a_repeated_key_gives_the_first_result(settings, chat, model):
    model.expect("act", "Once.")
    first, joined = await asyncio.gather(chat.send("Hi.", key="k"), chat.send("Hi.", key="k"))
    await play(chat, model, "More.", "Twice.")

    async with Greenroom(settings, model=model) as restarted:
        again = await (await restarted.chat(chat.id)).send("Hi.", key="k")

    assert first == joined == again
    assert await texts(chat) == [HELLO, "Hi.", "Once.", "More.", "Twice."]
    with pytest.raises(InvalidInput, match="different request"):
        await chat.send("Other words.", key="k")


async def test_a_failed_key_is_not_replayed_into_a_chat_that_has_moved_on(chat, model):
    model.expect("act", KeyRefused("Wrong key."))
    with pytest.raises(KeyRefused):
        await chat.send("Knock.", key="k")
    await play(chat, model, "Hello?", "Yes?")

    with pytest.raises(Conflict, match="moved on"):
        await chat.send("Knock.", key="k")


async def test_a_chat_takes_one_turn_at_a_time(chat, model):
    finish = asyncio.Event()
    model.expect("act", ["Wait", finish])
    run = chat.send("One.")
    listening = await first_text(run)

    with pytest.raises(ChatBusy):
        chat.send("Two.")

    finish.set()
    assert [delta async for delta in listening] == []
    assert await texts(chat) == [HELLO, "One.", "Wait"]


@on_both_databases
async def test_another_process_sees_the_text_so_far_is_refused_a_turn_and_can_stop_it(
    settings, chat, model
):
    model.expect("act", ["So far", asyncio.Event()])
    run = chat.send("One.")
    await first_text(run)
    async with Greenroom(settings, model=model) as other:
        same = await other.chat(chat.id)
        with pytest.raises(ChatBusy):
            await same.send("Two.")
        assert await texts(same) == [HELLO, "One.", "So far"]

        await same.stop()

    assert (await run).message.status == "stopped"


async def test_a_player_who_lost_the_stream_can_send_again(chat, model):
    model.expect("act", ["Lost", asyncio.Event()], "Found.")
    await (await first_text(chat.send("Knock."))).aclose()

    await chat.send("Knock.")

    assert await texts(chat) == [HELLO, "Knock.", "Found."]


@on_both_databases
async def test_a_reply_that_the_player_moved_away_from_is_saved_but_not_selected(chat, model):
    first = await play(chat, model, "Knock.", "first")
    asked, finish = asyncio.Event(), asyncio.Event()
    model.expect("act", lambda _: asked.set() or [finish, "late"])
    run = chat.regenerate()
    await asked.wait()

    await chat.select(first.message.id)
    finish.set()

    late = await run
    assert await texts(chat) == [HELLO, "Knock.", "first"]
    assert (await chat.page())[-1][1].swipes == (first.message.id, late.message.id)


async def test_closing_the_engine_keeps_a_reply_in_progress(settings, model):
    model.expect("act", ["So far", asyncio.Event()])
    async with Greenroom(settings, model=model) as room:
        chat = await room.start_chat((await room.characters.create(LIA)).id)
        await first_text(chat.send("Go."))
    async with Greenroom(settings, model=model) as room:
        last = (await (await room.chat(chat.id)).messages())[-1]
    assert (last.text, last.incomplete) == ("So far", True)


@pytest.mark.parametrize(
    ("can_prefill", "more", "whole"),
    [
        (False, "the door.", "She opens the door."),
        (False, ", slowly.", "She opens, slowly."),
        (True, " the door.", "She opens the door."),
    ],
)
async def test_continuing_extends_the_same_message(settings, can_prefill, more, whole):
    model = ScriptedModel(can_prefill=can_prefill)
    async with Greenroom(settings, model=model) as room:
        chat = await room.start_chat((await room.characters.create(LIA)).id)
        first = await play(chat, model, "Go.", "She opens")
        model.expect("act", more)

        result = await chat.continue_reply()

        assert (result.message.id, result.message.text) == (first.message.id, whole)
        assert (await chat.messages())[-1].text == whole
    request = model.requests[-1]
    assert request.prefill == ("She opens" if can_prefill else "")
    assert ("broke off" in request.messages[-1].tail) is not can_prefill


async def test_impersonating_drafts_the_players_line_and_stores_nothing(chat, model, settings):
    model.expect("impersonate", "Sam: I bow, quokka-like.\nLia: How polite.")

    draft = await chat.impersonate()

    assert (draft.text, draft.message) == ("I bow, quokka-like.", None)
    assert await texts(chat) == [HELLO]
    assert "quokka" not in everything_stored(settings)


@pytest.mark.parametrize(
    "output",
    [
        ["<thi", "nk>plan</think>\n", "Prose."],
        ["plan", "</think>", "Prose."],
        ["Prose.", "<tableEdit>insertRow(0, {0: 'plan'})</tableEdit>"],
        ["Prose.\n<backstage>plan</backstage>"],
        [Chunk(reasoning="plan"), "Prose."],
    ],
)
async def test_reasoning_and_notes_stay_out_of_the_reply_and_of_history(chat, model, output):
    await play(chat, model, "Go.", output, "Again.", "More.")

    message, details = (await chat.page())[2]
    assert message.text == "Prose."
    assert "plan" in details.raw + details.reasoning
    assert "plan" not in model.prompts("act")[-1]


async def test_a_reply_that_only_copies_the_notes_is_asked_for_once_more(chat, model):
    model.expect("act", "<backstage>notes", "Prose.", "<backstage>notes", "<backstage>again")
    assert (await chat.send("Go.")).text == "Prose."
    with pytest.raises(BadModelOutput, match="no reply"):
        await chat.send("On.")


async def test_a_reply_that_is_only_reasoning_is_an_error_that_names_the_fix(chat, model):
    model.expect("act", ["<think>hmm", Chunk(finish="length")])
    with pytest.raises(BadModelOutput, match="GREENROOM_REPLY_TOKENS"):
        await chat.send("Go.")
    assert await texts(chat) == [HELLO, "Go."]


@pytest.mark.parametrize(
    "output",
    [
        "Li|a: She nods.\nSa|m: I thank her.",
        "**Lia:** She nods.\n**Sam:** I thank her.",
        "Sam: I thank her.\nLi|a: She nods.",
    ],
)
async def test_the_actor_does_not_write_the_players_lines(chat, model, output):
    result = await play(chat, model, "Go.", output.split("|"))
    assert result.text == "She nods."
    assert "Never write what Sam says" in model.requests[-1].system


async def test_a_setting_lets_the_actor_write_the_players_lines(chat, model):
    await chat.configure(speak_for_player=True)
    result = await play(chat, model, "Go.", "She nods.\nSam: I thank her.")
    assert result.text == "She nods.\nSam: I thank her."
    assert "Never write what" not in model.requests[-1].system


async def test_a_reply_that_only_looks_like_a_label_is_kept(chat, model):
    assert (await play(chat, model, "Who?", "Lia")).text == "Lia"


def censor(gated):
    if "forbidden" in gated.text:
        raise Rejected("Not here.")
    if "crash" in gated.text:
        raise RuntimeError(gated.text)
    return gated.text.replace("darn", "****")


@pytest.fixture
async def gated_chat(settings, model):
    gates = Gates(player=[censor], reply=[censor])
    async with Greenroom(settings, model=model, gates=gates) as room:
        yield await room.start_chat((await room.characters.create(LIA)).id, persona={"name": "Sam"})


async def test_gates_replace_text_before_it_is_delivered_or_stored(gated_chat, model, settings):
    model.expect("act", ["<think>darn</think>Oh da", "rn."])

    shown = [delta async for delta in gated_chat.send("darn it")]
    await gated_chat.edit((await gated_chat.messages())[0].id, "darn hello")

    assert [(delta.text, delta.reasoning) for delta in shown] == [("Oh ****.", "")]
    assert await texts(gated_chat) == ["**** hello", "**** it", "Oh ****."]
    assert "darn" not in everything_stored(settings) + model.prompts("act")[-1]


@pytest.mark.parametrize("word", ["forbidden", "crash"])
async def test_a_gate_that_rejects_or_fails_refuses_the_turn(gated_chat, model, settings, word):
    with pytest.raises(Rejected):
        await gated_chat.send(f"A {word} thing.")
    model.expect("act", f"A {word} reply.")
    with pytest.raises(Rejected):
        async for delta in gated_chat.send("Fine."):
            pytest.fail(f"delivered: {delta}")

    assert await texts(gated_chat) == [HELLO, "Fine."]
    assert word not in everything_stored(settings)


@on_both_databases
async def test_the_ledger_holds_every_call(room, chat, model):
    counted = Chunk(finish="stop", usage=Usage(120, 7, cached_tokens=100))
    done = await play(chat, model, "One.", ["Yes.", counted])
    model.expect("act", ["Half", BROKEN])
    with pytest.raises(StreamBroken):
        await chat.send("Two.")

    cut, whole = await room.ledger()

    assert (whole.user, whole.chat, whole.turn) == ("owner", chat.id, done.receipt.turn)
    assert (whole.purpose, whole.input_tokens, whole.cached_tokens) == ("act", 120, 100)
    assert done.receipt.calls == [whole]
    assert (cut.error, cut.estimated) == ("stream_broken", True)
    assert await room.ledger(before=cut.id) == [whole]


async def test_the_daily_cap_stops_calls_and_keeps_the_players_words(settings, model):
    async with Greenroom(settings.model_copy(update={"daily_tokens": 50}), model=model) as room:
        chat = await room.start_chat((await room.characters.create(LIA)).id)
        await play(chat, model, "One.", "Yes.")

        with pytest.raises(CapReached, match="GREENROOM_DAILY_TOKENS"):
            await chat.send("Two.")

        assert (await texts(chat))[-1] == "Two."
