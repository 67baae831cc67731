"""Faults that the simulation found, each in its plainest form."""

import asyncio
import json

import pytest

from greenroom import Greenroom, Scenario
from greenroom.engine.store_check import check_store
from greenroom.errors import ModelUnreachable, StreamBroken
from greenroom.slots.module import Job, Module, Quote
from greenroom.store import chats
from tests.simulation import script
from tests.simulation.running import run
from tests.story.stage_kit import gate_file, plan, quiet_helpers
from tests.support import connect, everything_stored, first_text, on_both_databases, play

NO_EXPERTS = '{"calls": []}'


def noting(sentence):
    return json.dumps({"facts": [{"quote": sentence, "text": sentence}]})


@pytest.fixture
async def directed(room, lia, model):
    model.always("director_plan", NO_EXPERTS)
    model.always("repair_director_state", "{}")
    return await room.start_chat(lia, scenario="agentic")


async def facts(chat):
    return [fact["text"] for fact in await chat.derived("facts").items()]


@on_both_databases
async def test_deleting_on_a_dropped_branch_purges_it_and_spares_the_kept_state(
    directed, model, settings
):
    await play(directed, model, "I ask about Zorvath.", "She shrugs.")
    dropped = (await directed.messages())[1]
    await directed.rewind()
    await play(directed, model, "I ask about the well.", "The well is dry.")
    model.expect("update_director_state", noting("The well is dry."))
    await directed.wait()

    await directed.delete_message(dropped.id)
    await directed.wait()

    assert await facts(directed) == ["The well is dry."]
    assert "Zorvath" not in everything_stored(settings)


async def test_a_delete_on_a_dropped_branch_is_purged_with_no_further_turn(
    directed, model, settings
):
    await play(directed, model, "I name Zorvath the thief.", "She shrugs.")
    model.expect("update_director_state", noting("I name Zorvath the thief."))
    await directed.wait()
    dropped = (await directed.messages())[1]
    await directed.rewind()
    await directed.wait()

    await directed.delete_message(dropped.id)
    await directed.wait()

    assert "Zorvath" not in everything_stored(settings)


async def test_a_second_delete_does_not_cancel_the_purge_of_the_first(directed, model, settings):
    await play(directed, model, "I name Zorvath the thief.", "She shrugs.")
    model.expect("update_director_state", noting("I name Zorvath the thief."))
    await directed.wait()
    await play(directed, model, "I wait.", "So does she.")
    messages = await directed.messages()
    await directed.configure(scenario="classic")

    await directed.delete_message(messages[1].id)
    await directed.delete_message(messages[-1].id)
    await directed.wait()

    assert "Zorvath" not in everything_stored(settings)


async def test_a_rebuild_does_not_put_off_a_purge(room, directed, model, settings):
    await play(directed, model, "I name Zorvath the thief.", "She shrugs.")
    model.expect("update_director_state", noting("I name Zorvath the thief."))
    await directed.wait()
    await directed.delete_message((await directed.messages())[1].id)
    with connect(settings) as db:
        db.exec_driver_sql("UPDATE chats SET length = 9")
        db.commit()

    await check_store(room.setup, rebuild=True)

    [(_, resumed)] = await room.setup.services.store.read(chats.behind)
    assert resumed == directed.id


async def test_a_repair_cannot_bring_back_a_name_that_was_edited_away(directed, model):
    said = "I saw Zorvath hide the ledger under the old mill at dusk."
    await play(directed, model, said, "She shrugs.")
    model.expect("update_director_state", noting(said))
    await directed.wait()

    await directed.edit((await directed.messages())[1].id, said.replace("Zorvath", "Mira"))
    model.expect("repair_director_state", noting(said))
    await directed.wait()

    assert "Zorvath" not in json.dumps(await directed.state())


async def test_a_wish_that_is_rewound_leaves_no_direction_behind(directed, model):
    def direct(request):
        wished = "Zorvath" in request.messages[0].text
        return json.dumps({"direction": "Have Zorvath arrive soon, and angry." * wished})

    model.always("update_director_state", direct)
    await play(directed, model, "I wait.", "So does she.")
    await directed.wait()
    model.expect("act", ModelUnreachable("It is down."))
    with pytest.raises(ModelUnreachable):
        await directed.send("I listen.")
    await directed.derived("steering").add(text="Bring in Zorvath.")
    await directed.wait()

    await directed.rewind()

    assert "Zorvath" not in json.dumps(await directed.state())


async def test_a_key_that_a_helper_made_up_is_not_stored(directed, model, settings):
    await play(directed, model, "I wait.", "So does she.")
    model.always("update_director_state", '{"What Zorvath did": []}')

    assert (await directed.wait()).failures
    assert "Zorvath" not in everything_stored(settings)


async def test_an_old_edit_during_a_turn_does_not_cost_the_story_that_turn(
    room, lia, model, settings
):
    quiet_helpers(model)
    chat = await room.start_chat(lia, scenario="story")
    await play(chat, model, "One.", "A.", "Two.", "B.", "Three.", "C.")
    model.expect("act", ["The ", go_on := asyncio.Event(), "end."])
    turn = chat.send("Four.")
    listening = await first_text(turn)

    await chat.edit((await chat.messages())[2].id, "A, reworded.")
    go_on.set()
    await turn
    await listening.aclose()

    async with Greenroom(settings, model=model) as restarted:
        assert (await (await restarted.chat(chat.id)).state())["story"]["turn"] == 4


async def test_an_old_edit_does_not_undo_a_turn_whose_reply_was_stopped(room, lia, model):
    quiet_helpers(model)
    chat = await room.start_chat(lia, scenario="story")
    await play(chat, model, "One.", "A.", "Two.", "B.", "Three.", "C.")
    model.expect("act", ["The end", asyncio.Event()])
    listening = await first_text(chat.send("Four."))
    await chat.stop()
    await listening.aclose()
    messages = await chat.messages()
    await chat.edit(messages[-1].id, "The end.")

    await chat.edit(messages[2].id, "A, reworded.")

    assert (await chat.state())["story"]["turn"] == 4


async def test_editing_the_last_message_does_not_take_its_turn_back(room, lia, model):
    quiet_helpers(model)
    chat = await room.start_chat(lia, scenario="story")
    await play(chat, model, "One.", "A.", "Two.", "B.")

    await chat.edit((await chat.messages())[-2].id, "Two, reworded.")

    assert (await chat.state())["story"]["turn"] == 2


async def test_a_first_turn_that_was_reworded_outlasts_a_rebuild(room, lia, model):
    quiet_helpers(model)
    chat = await room.start_chat(lia, scenario="story")
    await play(chat, model, "One.", "A.")
    model.expect("act", "A again.")
    await chat.edit_and_regenerate((await chat.messages())[1].id, "One, reworded.")
    await play(chat, model, "Two.", "B.")
    model.expect("act", ["C", StreamBroken("It broke.")])
    with pytest.raises(StreamBroken):
        await chat.send("Three.")
    await play(chat, model, "Four.", "D.")
    model.expect("act", "D again.")
    await chat.edit_and_regenerate((await chat.messages())[-2].id, "Four, reworded.")

    await chat.edit((await chat.messages())[2].id, "A, reworded.")

    assert (await chat.state())["story"]["turn"] == 3


async def test_the_choices_after_a_stopped_reply_follow_on_from_its_turn(room, model):
    quiet_helpers(model)
    story = await room.import_bytes(gate_file(), "gate.json")
    chat = await room.start_chat(story=story.id, scenario="story")
    before = await chat.choices()
    model.expect("act", "A.", ["B", asyncio.Event()])
    after = (await chat.choose(before[0].id)).choices
    listening = await first_text(chat.regenerate())
    await chat.stop()
    await listening.aclose()

    assert await chat.choices() == list(after) != before


async def stopped_and_swiped(room, lia, model):
    """The second turn has a roll and a whole reply, and no stored envelope."""
    quiet_helpers(model)
    chat = await room.start_chat(lia, scenario="story")
    await play(chat, model, "One.", "A.")
    model.expect("story_intent", '{"option": "I do something else, which is risky."}')
    model.expect("act", ["The end", asyncio.Event()])
    listening = await first_text(chat.send("Two."))
    await chat.stop()
    await listening.aclose()
    model.expect("act", "B.")
    return chat, (await chat.regenerate()).receipt.modules["story"]["roll"]


async def test_a_stopped_turn_keeps_its_roll_after_an_old_edit(room, lia, model):
    chat, roll = await stopped_and_swiped(room, lia, model)

    await chat.edit((await chat.messages())[0].id, "Good evening.")
    model.expect("act", "C.")

    assert roll and (await chat.regenerate()).receipt.modules["story"]["roll"] == roll


async def test_a_stopped_turn_is_not_played_again_for_an_edit_on_another_branch(room, lia, model):
    chat, _ = await stopped_and_swiped(room, lia, model)
    _, _, reply, _, leaf = await chat.messages()
    view = await chat.author_view()
    await chat.select(reply.id)
    model.expect("act", "A again.")
    other = (await chat.regenerate()).message
    await chat.select(leaf.id)

    await chat.edit(other.id, "A, reworded.")

    assert await chat.author_view() == view


async def test_a_stopped_turn_that_was_swiped_is_shown_after_a_restart(room, lia, model, settings):
    chat, _ = await stopped_and_swiped(room, lia, model)
    await chat.wait()
    shown = (await chat.state())["story"]

    async with Greenroom(settings, model=model) as restarted:
        assert (await (await restarted.chat(chat.id)).state())["story"] == shown
    assert shown["turn"] == 2


async def test_purging_a_deleted_message_does_not_make_the_story_settle_again(room, lia, model):
    quiet_helpers(model)
    chat = await room.start_chat(lia, scenario="story")
    await play(chat, model, "One.", "A.", "Two.", "B.", "Three.", "C.")
    await chat.delete_message((await chat.messages())[1].id)
    await chat.wait()
    made = len(model.requests)

    await chat.wait()

    assert len(model.requests) == made


async def test_a_storys_first_plan_goes_with_the_reply_that_it_was_made_from(chat, model):
    quiet_helpers(model)
    await play(chat, model, "One.", "A.", "Two.", "B.", "Three.", "Zorvath knocks.")
    await chat.configure(scenario="story")
    model.expect("story_plan", plan("Have Zorvath come in."))
    await play(chat, model, "Four.", "D.")

    await chat.edit((await chat.messages())[-3].id, "Mira knocks.")
    made = len(model.requests)
    await play(chat, model, "Five.", "E.")

    assert "Zorvath" not in "".join(model.prompts()[made:])


async def test_a_job_is_planned_again_if_its_text_is_hidden_while_it_is_planned(room, lia, model):
    planned, hidden, read = asyncio.Event(), asyncio.Event(), []

    class Reader(Module):
        name, priority = "reader", 0

        async def next_job(self, play):
            texts = [message.text for message in await play.read(lambda path: path.messages())]
            planned.set()
            await hidden.wait()

            async def note():
                read.append(texts)

            return None if read else Job("read", note, play.tip.position)

        async def backlog(self, play):
            return Quote()

    Reader.chores = (Reader(),)
    room.scenarios.add(Scenario("reading", [Reader()]))
    chat = await room.start_chat(lia, scenario="reading")
    await play(chat, model, "My secret.", "Hm.")
    waiting = asyncio.create_task(chat.wait())
    await planned.wait()

    await chat.edit((await chat.messages())[1].id, hidden=True)
    hidden.set()
    await waiting

    assert "My secret." not in read[0]


async def test_rewinding_to_a_stopped_reply_cancels_the_work_that_reads_it(room, lia, model):
    reading, cancelled = asyncio.Event(), asyncio.Event()

    class Reader(Module):
        name, priority = "reader", 0

        async def next_job(self, play):
            async def read():
                reading.set()
                try:
                    await asyncio.Event().wait()
                finally:
                    cancelled.set()

            return Job("read", read, last=2) if play.tip.position > 2 else None

        async def backlog(self, play):
            return Quote()

    Reader.chores = (Reader(),)
    room.scenarios.add(Scenario("reading", [Reader()]))
    chat = await room.start_chat(lia, scenario="reading")
    model.expect("act", ["The end", asyncio.Event()])
    listening = await first_text(chat.send("One."))
    await chat.stop()
    await listening.aclose()
    await play(chat, model, "Two.", "B.")
    waiting = asyncio.create_task(chat.wait())
    await reading.wait()

    await chat.rewind()
    await chat.messages()

    assert cancelled.is_set()
    await waiting


@pytest.mark.parametrize(
    "steps",
    [
        pytest.param("1 send actor=slow write=lands after=1", id="a heartbeat lands unheard"),
        pytest.param("1 send\n2 continue actor=slow write=lands after=1", id="so in a continue"),
        pytest.param("1 regenerate write=fails after=1", id="a refused commit is billed"),
        pytest.param("1 regenerate write=fails after=1\n2 crash pause=5", id="with no next turn"),
        pytest.param("1 send during=crash at=saved", id="a crashed turn is billed"),
    ],
)
def test_a_write_that_goes_wrong_doubles_no_reply_and_loses_no_bill(steps):
    assert run(*script.read(f"0 direct\n{steps}")).fault is None


SHRUNK = {
    "a stopped turn and two edits cost no progress": """
        907 story local=1 prefill=1 table=helper
        42 send
        43 send
        45 edit
        46 choose actor=stopped
        48 regenerate
        49 edit
    """,
    "a failed turn plays on from a stopped one": """
        1 story
        1 send
        2 send actor=stopped
        3 send actor=fails
    """,
    "a rewind to a stopped reply retracts it": """
        0 classic memory=hooks
        1 send actor=stopped
        2 send
        3 wait
        6 rewind
        20 wait
    """,
    "a fork that is never played is purged": """
        0 agentic
        1 send
        2 send
        3 send
        4 wait
        5 delete
        6 fork
    """,
    "so is a message that is deleted from it": """
        0 agentic
        1 send
        2 send
        3 send
        4 wait
        6 fork
        9 delete
    """,
    "a slow continuation of a reply that was once answered has its whole receipt": """
        47004 agentic-worldbook small=1 local=1 prefill=1 yielding=1
        17 send actor=breaks
        19 send
        20 send
        21 send
        37 send
        38 send
        40 send
        48 send
        50 tidy
        60 send
        61 rewind
        62 fork
        119 switch
        120 continue actor=slow
    """,
    "a job that ends just as the engine closes is in the ledger": """
        49024 noted local=1 prefill=1 yielding=1
        77 choose
        82 send
        83 send
        97 send at=preparing pause=3.004
        98 send helper=garbled during=restart at=saved pause=2.971
    """,
}


@pytest.mark.parametrize("name", SHRUNK)
def test_a_script_that_once_failed(name):
    assert run(*script.read(SHRUNK[name])).fault is None
