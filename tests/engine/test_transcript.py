import pytest

from greenroom import Greenroom
from greenroom.errors import InvalidInput, NotFound, TooLarge
from tests.support import chat_log, everything_stored, on_both_databases, play, texts

pytestmark = on_both_databases

HELLO = "Well met, Sam."


async def test_a_chat_opens_with_its_greetings_as_swipes(chat):
    [(greeting, details)] = await chat.page()
    assert (greeting.role, greeting.name, greeting.text) == ("assistant", "Lia", HELLO)

    await chat.select(details.swipes[1])

    assert await texts(chat) == ["You again, Sam?"]


async def test_an_unanswered_greeting_follows_a_change_of_name(chat):
    await chat.configure(persona={"name": "Noor"})
    assert await texts(chat) == ["Well met, Noor."]


async def test_regenerating_adds_a_swipe_and_the_old_one_can_be_chosen_again(chat, model):
    first = await play(chat, model, "Knock.", "Who is there?")
    model.expect("act", "Go away.")
    second = await chat.regenerate()
    assert await texts(chat) == [HELLO, "Knock.", "Go away."]
    assert "Who is there?" not in model.prompts("act")[-1]
    assert (await chat.page())[-1][1].swipes == (first.message.id, second.message.id)

    await chat.select(first.message.id)
    await play(chat, model, "Me.", "Come in.")

    assert "Who is there?" in model.prompts("act")[-1]
    assert "Go away." not in model.prompts("act")[-1]


async def test_a_rewind_destroys_nothing_and_can_be_followed_back(chat, model):
    await play(chat, model, "one", "1", "two", "2", "three", "3")
    path = await chat.messages()

    await chat.rewind(2)
    await play(chat, model, "other", "o")
    assert await texts(chat) == [HELLO, "one", "1", "other", "o"]

    await chat.select(path[3].id, follow=True)
    assert await chat.messages() == path
    assert (await chat.info()).length == 7
    with pytest.raises(InvalidInput, match="4 turn"):
        await chat.rewind(4)


async def test_an_edit_keeps_the_id_and_is_what_the_model_reads(chat, model):
    result = await play(chat, model, "Your name?", "Lyra.")

    edited = await chat.edit(result.message.id, "Lia, of course.")
    await play(chat, model, "Hello.", "Hi.")

    assert edited.id == result.message.id
    assert "Lia, of course." in model.prompts("act")[-1]
    assert "Lyra" not in model.prompts("act")[-1]


async def test_edit_and_regenerate_keeps_the_old_wording_with_its_reply(chat, model):
    await play(chat, model, "I go left.", "A wall.")
    old = await chat.messages()
    model.expect("act", "A door.")

    await chat.edit_and_regenerate(old[1].id, "I go right.")

    assert await texts(chat) == [HELLO, "I go right.", "A door."]
    assert "left" not in model.prompts("act")[-1]
    await chat.select(old[1].id, follow=True)
    assert await chat.messages() == old


async def test_a_hidden_message_stays_in_the_chat_and_reaches_no_model(chat, model):
    await play(chat, model, "My password is zebra.", "Noted.")
    await chat.edit((await chat.messages())[1].id, hidden=True)

    await play(chat, model, "Go on.", "Yes.")

    assert "zebra" not in model.prompts("act")[-1]
    assert [message.hidden for message in await chat.messages()][:3] == [False, True, False]


async def test_deleting_a_message_keeps_what_followed_it(chat, model):
    await play(chat, model, "one", "1", "two", "2")

    await chat.delete_message((await chat.messages())[2].id)
    await play(chat, model, "three", "3")

    assert await texts(chat) == [HELLO, "one", "two", "2", "three", "3"]
    assert (await chat.info()).length == 6


async def test_deleting_the_last_reply_falls_back_to_its_other_swipe_and_then_its_parent(
    chat, model
):
    first = await play(chat, model, "Knock.", "first")
    model.expect("act", "second")
    second = await chat.regenerate()

    await chat.delete_message(second.message.id)
    assert await texts(chat) == [HELLO, "Knock.", "first"]
    await chat.delete_message(first.message.id)
    assert await texts(chat) == [HELLO, "Knock."]


async def test_a_delete_purges_the_text_from_receipts_raw_output_and_edits(chat, model, settings):
    await chat.configure(note="They last said: {{lastCharMessage}}")
    doomed = await play(chat, model, "Tell me.", "<think>quokka plan</think>The word is quokka.")
    later = await play(chat, model, "And?", "That is all.")
    await chat.edit(doomed.message.id, "The word is quokka, truly.")
    assert "quokka" in (await chat.receipt(later.receipt.turn, text=True)).model_dump_json()

    await chat.delete_message(doomed.message.id)

    assert "quokka" not in (await chat.receipt(later.receipt.turn, text=True)).model_dump_json()
    assert "quokka" not in everything_stored(settings)


async def test_deleting_a_chat_leaves_only_its_bill(room, chat, model, settings):
    await play(chat, model, "The word is quokka.", "Quokka it is.")

    await chat.delete()

    assert "quokka" not in everything_stored(settings).lower()
    assert len(await room.ledger()) == 1
    with pytest.raises(NotFound):
        await room.chat(chat.id)


async def test_edits_never_cross_between_a_chat_and_its_fork(chat, model):
    await play(chat, model, "one", "1", "two", "2")
    path = await chat.messages()
    fork = await chat.fork(path[2].id)

    await fork.edit(path[1].id, "uno")
    await chat.edit(path[2].id, "I")
    await play(fork, model, "dos", "II")

    assert await texts(chat) == [HELLO, "one", "I", "two", "2"]
    assert await texts(fork) == [HELLO, "uno", "1", "dos", "II"]
    await chat.delete()
    assert (await fork.info()).length == 5


async def test_a_fork_can_start_from_a_swipe_that_is_not_kept(chat, model):
    first = await play(chat, model, "Knock.", "first")
    model.expect("act", "second")
    await chat.regenerate()

    fork = await chat.fork(first.message.id)

    assert await texts(fork) == [HELLO, "Knock.", "first"]
    assert await texts(chat) == [HELLO, "Knock.", "second"]


async def test_messages_come_in_pages_from_the_end(room):
    lines = [f"line {number}" for number in range(25)]
    chat = await room.chat((await room.import_bytes(chat_log(lines), "log.jsonl")).id)

    last = await chat.messages(limit=10)
    before = await chat.messages(limit=100, before=last[0].id)

    assert [message.text for message in before + last] == lines
    assert [message for message, _ in await chat.page(after=before[-1].id, limit=3)] == last[:3]
    with pytest.raises(InvalidInput, match="1,000"):
        await chat.messages(limit=1001)


async def test_chats_are_listed_by_when_they_were_played(room, lia, model):
    chats = [await room.start_chat(lia) for _ in range(3)]
    await play(chats[0], model, "Hi.", "Hello.")

    first = await room.chats(limit=2)
    rest = await room.chats(after=first[-1].cursor)

    assert first[0].id == chats[0].id
    assert sorted(info.id for info in first + rest) == sorted(chat.id for chat in chats)


async def test_a_chat_survives_a_restart(settings, chat, model):
    await play(chat, model, "Remember me. 你好 🗝️", "Always.")

    async with Greenroom(settings, model=model) as again:
        assert await texts(await again.chat(chat.id)) == [HELLO, "Remember me. 你好 🗝️", "Always."]


async def test_text_that_cannot_be_a_message_is_refused_with_nothing_stored(chat):
    for text, error in [(" \n", InvalidInput), ("\ud83d", InvalidInput), ("a" * 200_001, TooLarge)]:
        with pytest.raises(error):
            chat.send(text)
    assert await texts(chat) == [HELLO]
