"""What a front end did since its last request, told from the history that it sends."""

import pytest

from tests.front_ends.tavern import (
    CARD,
    GREETING,
    Tavern,
    assistant,
    complete,
    only_chat,
    system,
    unique,
    user,
)
from tests.support import everything_stored, on_both_databases, texts

SAID = [f"I say {unique(f'said {number}')}." for number in range(12)]


async def ids(room):
    return [message.id for message in await (await only_chat(room)).messages()]


async def test_a_chat_gets_its_names_a_title_and_a_receipt(tavern, room):
    await tavern.say(*SAID[:2])

    chat = await only_chat(room)
    assert [message.name for message in await chat.messages()] == ["Lia", "Sam"] * 2 + ["Lia"]
    assert (await chat.info()).title.startswith("Lia and Sam")
    assert CARD in (await chat.receipt(text=True)).prompt.system
    assert CARD in (await chat.play()).authored_text("card")


async def test_what_the_front_end_truncated_is_restored(tavern, room, model):
    tavern.window = 2

    await tavern.say(*SAID[:6])

    await tavern.assert_in_step(room)
    assert SAID[0] in model.prompts("act")[-1]


async def test_a_cut_that_spares_the_greeting_is_restored_too(tavern, room, model):
    await tavern.say(*SAID[:6])
    del tavern.lines[1:9]

    await tavern.say(SAID[6])

    assert all(text in model.prompts("act")[-1] for text in SAID[:7])
    assert len(await room.chats()) == 1


async def test_a_swipe_is_a_sibling_and_an_old_one_can_be_chosen_again(tavern, room, model):
    first = await tavern.say(*SAID[:2])
    first_id = (await ids(room))[-1]
    second = await tavern.swipe()
    tavern.edit(-1, first)

    await tavern.say(SAID[2])

    assert (await ids(room))[-3] == first_id
    assert first not in model.prompts("act")[-2]
    assert second not in model.prompts("act")[-1]


async def test_a_trimmed_old_swipe_is_still_that_swipe(tavern, room):
    first = await tavern.say(*SAID[:2])
    first_id = (await ids(room))[-1]
    await tavern.swipe()
    tavern.edit(-1, first.partition(".")[0] + ".")

    await tavern.say(SAID[2])

    assert (await ids(room))[-3] == first_id
    await tavern.assert_in_step(room)


@pytest.mark.parametrize("at", [0, 1, 2, 5, 6])
async def test_an_edit_changes_the_message_in_place(tavern, room, model, at):
    await tavern.say(*SAID[:3])
    before, old = await ids(room), tavern.texts[at]
    tavern.edit(at, "Something quite different.")

    await tavern.say(SAID[3])

    assert (await ids(room))[:-2] == before
    await tavern.assert_in_step(room)
    assert old not in model.prompts("act")[-1]


@on_both_databases
@pytest.mark.parametrize("span", [slice(1, 3), slice(3, 7), slice(9, 10)])
async def test_what_is_missing_in_the_middle_becomes_a_side_branch(tavern, room, model, span):
    await tavern.say(*SAID[:5])
    gone = tavern.texts[span]
    del tavern.lines[span]

    await tavern.say(SAID[5])

    await tavern.assert_in_step(room)
    assert not any(text in model.prompts("act")[-1] for text in gone)
    chat = await only_chat(room)
    [aside] = [branch.message for branch in await chat.branches() if not branch.kept]
    await chat.select(aside.id, follow=True)
    assert await texts(chat) == [*tavern.texts[: span.start], *gone]


async def test_messages_that_were_only_hidden_can_come_back(tavern, room):
    await tavern.say(*SAID[:5])
    hidden = tavern.lines[3:7]
    del tavern.lines[3:7]
    await tavern.say(SAID[5])

    tavern.lines[3:3] = hidden
    await tavern.say(SAID[6])

    await tavern.assert_in_step(room)
    assert len(await room.chats()) == 1


async def test_a_delete_among_repeated_words_takes_the_right_one(tavern, room):
    await tavern.say(SAID[0], "Yes.", "Yes.")
    del tavern.lines[-2]

    await tavern.say("Yes.")

    await tavern.assert_in_step(room)


async def test_a_delete_longer_than_what_is_left_is_found(tavern, room):
    tavern.lines += [(user, assistant)[n % 2](unique(f"old {n}")) for n in range(80)]
    await tavern.say(SAID[0])
    del tavern.lines[5:75]

    await tavern.say(SAID[1])

    await tavern.assert_in_step(room)


async def test_a_rewind_branches_and_the_old_branch_can_be_taken_up_again(tavern, room, model):
    await tavern.say(*SAID[:4])
    whole, before = list(tavern.lines), await ids(room)
    del tavern.lines[3:]

    await tavern.say(SAID[4])
    assert SAID[1] not in model.prompts("act")[-1]
    tavern.lines = whole
    await tavern.say(SAID[5])

    assert (await ids(room))[:-2] == before
    assert SAID[4] not in model.prompts("act")[-1]


async def test_old_words_said_after_a_rewind_delete_nothing(tavern, room, settings):
    await tavern.say(*SAID[:2], "Go on.")
    del tavern.lines[3:]

    await tavern.say("Go on.")

    await tavern.assert_in_step(room)
    assert SAID[1] in everything_stored(settings)


async def test_the_same_words_said_again_are_a_new_turn(tavern, room):
    tavern.window = 3

    await tavern.say(SAID[0], *["Go on."] * 12)

    await tavern.assert_in_step(room)


@pytest.mark.parametrize("after", [[], [system("[Continue the last response]")]])
async def test_a_continue_extends_the_reply(tavern, room, model, after):
    await tavern.say(SAID[0])
    before = await ids(room)
    model.expect("act", " And more.")

    tavern.lines[-1]["content"] += await tavern.generate(*after)

    assert tavern.texts[-1].endswith(" And more.")
    assert await ids(room) == before
    await tavern.assert_in_step(room)


async def test_a_prefill_reaches_the_model_and_is_no_message(tavern, room, model):
    await tavern.say(SAID[0])
    tavern.lines.append(user(SAID[1]))

    for _ in range(2):
        reply = await tavern.generate(assistant("*Lia whispers*"))
        assert "*Lia whispers*" in model.prompts("act")[-1]

    tavern.lines.append(assistant(reply))
    await tavern.assert_in_step(room)


async def test_reasoning_that_the_front_end_kept_does_not_enter_history(tavern, room, model):
    reply = await tavern.say(SAID[0])
    tavern.edit(-1, f"<think>She lies.</think>\n{reply}")

    await tavern.say(SAID[1])

    assert "She lies" not in model.prompts("act")[-1]


async def test_an_edit_in_the_web_app_is_not_undone(tavern, room, model):
    await tavern.say(*SAID[:2])
    await (await only_chat(room)).edit((await ids(room))[1], "Corrected here.")

    await tavern.say(SAID[2])

    assert "Corrected here." in model.prompts("act")[-1]


async def test_a_long_history_is_an_import_with_a_small_allowance(http, room, model, replies):
    tavern = Tavern(http, model="classic")
    tavern.lines += [(user, assistant)[n % 2](unique(n + 0.5, 12)) for n in range(1500)]

    await tavern.say(SAID[0])

    chat = await only_chat(room)
    quote = await chat.backfill()
    assert (await chat.info()).length == 1503
    assert quote.calls > quote.allowance and not quote.confirmed
    assert len(model.requests) <= 1 + room.settings.backfill_calls


async def test_a_fact_that_fits_no_window_is_recalled(http, room, model, replies):
    tavern = Tavern(http, model="classic")
    tavern.lines += [user("My sister Quillon breeds albino ferrets."), assistant("Noted.")]
    tavern.lines += [(user, assistant)[n % 2](unique(n + 0.5, 12)) for n in range(600)]
    await tavern.say(SAID[0])
    assert "albino ferrets" not in model.prompts("act")[-1]
    tavern.window = 4

    await tavern.say("What does Quillon breed?")

    assert "albino ferrets" in model.prompts("act")[-1]


async def test_chats_that_open_alike_stay_apart(http, room, model, replies):
    taverns = [Tavern(http, window=3) for _ in range(12)]
    for number, tavern in enumerate(taverns):
        await tavern.say("Hello.")
        await tavern.swipe()
        await tavern.say(SAID[number])

    for number, tavern in enumerate(taverns):
        await tavern.say("Yes.")
        await tavern.assert_in_step(room)
        assert [text in model.prompts("act")[-1] for text in SAID] == [
            n == number for n in range(12)
        ]
    assert len(await room.chats()) == 12


async def test_a_model_that_repeats_itself_does_not_join_two_chats(http, room, model):
    model.always("act", "The barge drifts on.")
    one, other = Tavern(http, window=4), Tavern(http, window=4)

    for number in range(6):
        await one.say(SAID[number])
        await other.say(SAID[number + 6])

    await one.assert_in_step(room)
    await other.assert_in_step(room)


async def test_the_same_question_in_two_chats_is_answered_from_each_ones_past(http, model):
    model.always("act", "Okay.")
    taverns = {word: Tavern(http, window=3, greeting=None) for word in ("xylem", "quartz")}
    for word, tavern in taverns.items():
        await tavern.say(f"Hello, {word}.", *(f"On turn {n}, my word is {word}." for n in range(3)))

    for word, tavern in taverns.items():
        await tavern.say("What is my word?")

        assert [each for each in taverns if each in model.prompts("act")[-1]] == [word]
        assert f"Hello, {word}." in model.prompts("act")[-1]


async def test_a_history_that_matches_two_chats_starts_a_third(http, room, model, replies):
    shared = [user(SAID[0]), assistant(unique("shared", 12)), user(SAID[1])]
    for secret in SAID[2:4]:
        past = [assistant(GREETING), user(secret), assistant(unique(secret))]
        filler = [(user, assistant)[n % 2](unique((secret, n))) for n in range(8)]
        await complete(http, [*past, *filler, *shared])

    await complete(http, shared)

    assert len(await room.chats()) == 3
    assert not any(secret in model.prompts("act")[-1] for secret in SAID[2:4])


async def test_one_short_exchange_in_common_proves_nothing(tavern, http, room, model):
    await tavern.say(SAID[0])
    model.expect("act", "Sure.")
    await tavern.say("Yes.", SAID[1])

    await complete(http, [user("Yes."), assistant("Sure."), user(SAID[2])])

    assert SAID[0] not in model.prompts("act")[-1]


async def test_a_new_chat_that_opens_with_anothers_last_question_inherits_nothing(
    tavern, http, model
):
    question = "Tell me now, and leave nothing out: what was the password that I gave you?"
    await tavern.say(SAID[0], question)

    _, chat = await complete(http, [system(CARD), user(question)])

    assert chat != tavern.chat
    assert SAID[0] not in model.prompts("act")[-1]


async def test_a_stock_reply_in_common_joins_no_chats(http, room, model):
    model.always("act", stock := "I am sorry, but I cannot go on with this scene as it is written.")
    one = Tavern(http)
    await one.say(*SAID[:4])

    _, chat = await complete(http, [user(SAID[5]), assistant(stock), user(SAID[6])])

    assert chat != one.chat
    await one.assert_in_step(room)


@on_both_databases
async def test_a_header_names_the_chat_whatever_the_history(http, room, model, replies):
    one, other = (Tavern(http, headers={"X-Greenroom-Chat": name}) for name in ("a", "b"))
    await one.say(*SAID[:2])
    other.lines = list(one.lines)
    await other.say(SAID[2])

    _, chat = await complete(http, [user(SAID[0])], headers={"X-Greenroom-Chat": "a"})

    assert chat == one.chat != other.chat
    assert (await texts(await room.chat(chat)))[:-1] == [*one.texts, SAID[0]]
    await other.assert_in_step(room)


async def test_a_new_history_under_an_old_name_inherits_nothing(http, model, replies):
    named = {"headers": {"X-Greenroom-Chat": "a"}}
    await Tavern(http, **named).say(SAID[0])

    await Tavern(http, greeting="Who goes there?", **named).say(SAID[1])

    assert SAID[0] not in model.prompts("act")[-1]


async def test_the_header_takes_the_id_of_a_chat_made_here(http, chat, model, replies):
    await chat.send(SAID[0])

    reply, _ = await complete(http, [user(SAID[1])], headers={"X-Greenroom-Chat": chat.id})

    assert (await texts(chat))[3:] == [SAID[1], reply]
    assert "has lent one to Sam" in model.prompts("act")[-1]
