"""On a small model, a sentence's wording proposes changes and the model only labels it."""

import math

import pytest

from greenroom.director.wording import odds
from greenroom.models.provider import Chunk
from greenroom.testing import ScriptedModel
from tests.conftest import LIA
from tests.director.scenes import PLAN, PROMISE, directed, next_tail, noted, notes, purposes, turn
from tests.support import play

QUESTION = "director_question"
SPEECH = {kind: kind for kind in ("promise", "secret", "bond")}
NARRATION = {
    "item": "item",
    "harm": "injury",
    "place": "travel",
    "enters": "arrival",
    "leaves": "leaving",
}
DOUBTFUL = '"I\'ll bring the horses."'


def agree(request):
    """The label that the wording suggests most."""
    spoken = "speech" in request.system.splitlines()[0]
    likely = odds(request.messages[-1].text, spoken)
    labels = SPEECH if spoken else NARRATION
    return labels[max(labels, key=likely.get)]


@pytest.fixture
def model():
    scripted = ScriptedModel(name="Tiny-1.7B-Instruct")
    scripted.always(QUESTION, agree)
    scripted.always("as_question", "Did Sam return the key?")
    scripted.always("happened", lambda r: "Yes" if "back" in r.messages[-1].text else "No")
    yield scripted
    scripted.assert_done()


@pytest.fixture
async def chat(room, model):
    return await directed(room, model)


async def test_an_item_is_the_speakers_own_sentence(chat, model):
    await turn(chat, model, f"I borrow the iron key. {PROMISE}", '*Lia smiles.* "I trust you."')

    state = await notes(chat)
    assert await noted(chat, "facts") == ["Sam: *I borrow the iron key.*"]
    assert await noted(chat, "commitments") == [f"Sam: {PROMISE}"]
    assert [(r["who"], r["towards"]) for r in state["relationships"]] == [("Lia", "Sam")]
    assert set(purposes(model)) <= {QUESTION, "as_question", "happened"}
    assert PROMISE in await next_tail(chat, model)


@pytest.mark.parametrize(("share", "kept"), [(0.99, 1), (0.1, 0)])
async def test_where_the_wording_leaves_a_doubt_the_models_label_decides(chat, model, share, kept):
    logprobs = {"prom": math.log(share), "chat": math.log(1 - share)}
    model.always(QUESTION, Chunk("promise", first_token_logprobs=logprobs))

    await turn(chat, model, DOUBTFUL)

    assert len(await noted(chat, "commitments")) == kept


@pytest.mark.parametrize(
    "said",
    [
        '"Will I return it by dawn?"',
        '"Maybe I\'ll return it."',
        '"I can\'t promise that I will."',
        "I do not enter the crypt.",
        "I try to steal the key.",
        "I give her a long look.",
        "Slowly, the door opens and a draught comes in.",
        "We should head to the castle tomorrow.",
        "If you go into the cave, you die.",
        "Three years ago, she came to the city.",
        "Lia waits for Tom to come.",
        "Lia won't leave the room.",
        "Sam smiles at Lia and leaves the room.",
        "(OOC: I promise I will reply tomorrow)",
        '"I\'d buy an island and fake my death."',
        '"Just a dream. The bridge was gone."',
        "The old Bentley rolls in through the gate.",
        "I dreamt that you gave me the key.",
        "“我不能保证一定回来。”",
        "我没有走进书房。",
    ],
)
async def test_what_is_asked_supposed_or_denied_is_never_noted(chat, model, said):
    await turn(chat, model, said)

    state = await notes(chat)
    assert state["through"]
    assert (state["facts"], state["commitments"], state["scene"]["place"]) == ([], [], "")
    assert state["scene"]["present"] == ["Lia", "Sam"]


@pytest.mark.parametrize(
    ("lines", "place", "guest", "time"),
    [
        (
            [
                "We walk into the old mill.",
                "The next morning, all is still. Bram comes in.",
                "Bram leaves.",
            ],
            *("the old mill", "Bram", "The next morning"),
        ),
        (
            ["我们来到了磨坊。", "第二天早上，雨停了。王婶推门进来。", "王婶离开了。"],
            "磨坊",
            "王婶",
            "第二天早上",
        ),
    ],
)
async def test_moves_time_entrances_and_exits_are_followed(chat, model, lines, place, guest, time):
    await turn(chat, model, *lines[:2])
    scene = (await notes(chat))["scene"]
    assert (scene["place"], scene["time"], scene["present"]) == (place, time, ["Lia", "Sam", guest])

    await turn(chat, model, "...", lines[2])
    assert (await notes(chat))["scene"]["present"] == ["Lia", "Sam"]


async def test_only_witnesses_know_and_speech_goes_to_whoever_spoke(chat, model):
    reply = '*Bram comes in.* "I will fetch the dog," *Bram says.*'

    await turn(chat, model, "I secretly pocket the key.", reply)

    assert (await notes(chat))["facts"][0]["known_by"] == ["Sam"]
    assert await noted(chat, "commitments") == ['Bram: "I will fetch the dog"']


async def test_a_promise_is_settled_by_a_later_sentence_and_not_by_itself(chat, model):
    await turn(chat, model, PROMISE)
    await turn(chat, model, "I turn the key.", '"You must return the key."')
    assert [item["status"] for item in (await notes(chat))["commitments"]] == ["open"]

    await turn(chat, model, "I hand the key back.")
    assert [item["status"] for item in (await notes(chat))["commitments"]] == ["kept"]


async def test_an_edited_promise_is_noted_in_its_new_words(chat, model):
    await turn(chat, model, PROMISE)
    [before] = (await notes(chat))["commitments"]

    await chat.edit(before["message"], PROMISE.replace("dawn", "noon"))
    await chat.wait()

    [after] = (await notes(chat))["commitments"]
    assert (after["id"], after["text"]) == (before["id"], before["text"].replace("dawn", "noon"))


async def test_at_its_cap_a_run_checks_promises_first_and_says_what_it_left(room, model):
    chat = await directed(room, model, max_calls=2)

    await turn(
        chat, model, 'I take the ring. I take the map. I take the gem. "I will fetch the dog."'
    )

    assert len(purposes(model)) == 2 and await noted(chat, "commitments")
    assert "2 sentence(s) went unchecked" in (await notes(chat))["last_run"]["notes"][0]


async def test_nonsense_leaves_the_state_and_is_reported(chat, model):
    model.always(QUESTION, "Banana.")
    await play(chat, model, DOUBTFUL, "Good.")

    assert "no usable answer" in (await chat.wait()).failures["director"]
    assert (await notes(chat))["through"] is None


async def test_the_planner_can_be_switched_on_for_a_small_model(room, model):
    chat = await directed(room, model, plan_with_questions=True)

    await turn(chat, model, DOUBTFUL)

    assert purposes(model) == [PLAN, QUESTION]


async def test_prose_with_a_word_in_stars_is_not_taken_for_speech(chat, model):
    prose = "The cat stays in its basket for a long while. *Mrrp.* It studies the whole bare room."

    await turn(chat, model, "*smiles at her* I will feed it for you.", prose)

    assert await noted(chat, "commitments") == ['Sam: "I will feed it for you."']
    assert not any("basket" in asked and "of speech" in asked for asked in model.prompts(QUESTION))


async def test_past_tense_prose_is_read_like_the_present(chat, model):
    await turn(
        chat, model, "They crept into the cellar. Bram strode in.", "She slid it over to him."
    )

    state = await notes(chat)
    assert (state["scene"]["place"], state["scene"]["present"][-1]) == ("the cellar", "Bram")
    assert await noted(chat, "facts") == ["Lia: She slid it over to him."]


async def test_free_prose_needs_no_set_phrase(chat, model):
    reply = (
        "The shutters bang, and Widow Tarn bustles in out of the sleet. Two nights later, Lia "
        "steers you down the alley into a chandler's shop, where it is warm."
    )

    await turn(chat, model, "Well.", reply)

    scene = (await notes(chat))["scene"]
    assert (scene["place"], scene["time"]) == ("a chandler's shop", "Two nights later")
    assert scene["present"] == ["Lia", "Sam", "Widow Tarn"]


async def test_a_promise_is_not_kept_by_the_message_that_makes_it(chat, model):
    await turn(chat, model, f"{PROMISE} I put the key back in my pocket.")

    assert [item["status"] for item in (await notes(chat))["commitments"]] == ["open"]


@pytest.mark.parametrize(
    "going", ["Lia watches Hale leave the room.", "Hale's face falls. He walks out and is gone."]
)
async def test_whoever_does_the_going_leaves(chat, model, going):
    await turn(chat, model, "Well.", "Captain Hale walks in.")
    assert (await notes(chat))["scene"]["present"] == ["Lia", "Sam", "Captain Hale"]

    await turn(chat, model, "Well.", going)

    assert (await notes(chat))["scene"]["present"] == ["Lia", "Sam"]


async def test_a_promise_that_is_told_with_a_loan_is_a_commitment(chat, model):
    await turn(chat, model, "Well.", "*Bram took the lamp and promised to return it.*")

    assert await noted(chat, "commitments") == [
        "Lia: *Bram took the lamp and promised to return it.*"
    ]


@pytest.mark.parametrize(("action", "who"), [("She smiles.", "Lia"), ("Tom says so.", "Tom")])
async def test_a_promise_outlives_an_edit_of_the_action_before_it(chat, model, action, who):
    reply = await turn(chat, model, "Hello.", f"*Lia smiles.* {PROMISE}")
    await turn(chat, model, "Good.")

    await chat.edit(reply.message.id, f"*{action}* {PROMISE}")
    await chat.wait()

    assert await noted(chat, "commitments") == [f"{who}: {PROMISE}"]


@pytest.mark.parametrize(
    ("edited", "facts"),
    [
        ("I dream that I steal the duke's ring.", []),
        ("I steal the duke's ring?", []),
        ("I steal the duke's rings.", ["Sam: I steal the duke's rings."]),
    ],
)
async def test_a_sentence_that_grew_around_its_quote_is_read_again(chat, model, edited, facts):
    await turn(chat, model, "I steal the duke's ring.")
    await turn(chat, model, "Good.")
    [fact] = (await notes(chat))["facts"]

    await chat.edit(fact["message"], edited)
    await chat.wait()

    assert await noted(chat, "facts") == facts


@pytest.mark.parametrize(("label", "stays"), [("arrival", True), ("leaving", False)])
async def test_the_label_says_whether_a_walk_is_a_coming_or_a_going(chat, model, label, stays):
    model.always(QUESTION, label)

    await turn(chat, model, "Well.", "*Lia walks into the room.*")

    assert ("Lia" in (await notes(chat))["scene"]["present"]) == stays


async def test_someone_may_leave_and_come_back_in_one_reply(chat, model):
    reply = "*Lia leaves the room. A minute later, Lia comes back in with the tea.*"

    await turn(chat, model, "Tea?", reply)

    assert (await notes(chat))["scene"]["present"] == ["Sam", "Lia"]


@pytest.mark.parametrize(
    ("edited", "stays"), [("*Rain.*", True), ("*Lia leaves the room.*", False)]
)
async def test_without_a_return_the_stay_before_it_holds(chat, model, edited, stays):
    reply = await turn(chat, model, "Tea?", "*Lia leaves the room. Lia enters the room.*")
    await turn(chat, model, "Good.")

    await chat.edit(reply.message.id, edited)
    await chat.wait()

    assert ("Lia" in (await notes(chat))["scene"]["present"]) == stays


@pytest.mark.parametrize(
    "later",
    [
        ["*Bram comes in.*"],
        ["*Lia leaves the room.*"],
        ["*Lia leaves the room.*", "*Lia enters the room.*", "*Bram comes in.*"],
    ],
)
async def test_an_edited_sentence_is_known_to_those_who_were_there(chat, model, later):
    await turn(chat, model, PROMISE)
    for reply in later:
        await turn(chat, model, "Well.", reply)
    [before] = (await notes(chat))["commitments"]

    await chat.edit(before["message"], PROMISE.replace("dawn", "noon"))
    await chat.wait()

    assert set((await notes(chat))["commitments"][0]["known_by"]) == {"Lia", "Sam"}


async def test_whoever_speaks_knows_what_they_said(chat, model):
    await turn(chat, model, "Tea?", "*Lia leaves the room.*")
    await turn(chat, model, "Well.", PROMISE)

    assert (await notes(chat))["commitments"][0]["known_by"] == ["Sam", "Lia"]


async def test_someone_who_returns_by_their_first_name_is_the_same_person(room, model):
    chat = await directed(room, model, card=LIA.model_copy(update={"name": "Lia Thorne"}))

    for reply in (PROMISE, "*Lia leaves the room.*", "*Lia enters the room.*"):
        await turn(chat, model, "Well.", reply)

    assert (await notes(chat))["scene"]["present"] == ["Sam", "Lia Thorne"]
    assert "not to" not in await next_tail(chat, model)


@pytest.mark.parametrize(
    ("said", "towards"),
    [
        ("I hate you, Tom.", "Tom"),
        ("Lia, I love Tom with all my heart.", "Tom"),
        ("I love Zorvath with all my heart.", "Zorvath"),
        ("I love you more than Tom.", "Lia"),
        ("I love you, Princess.", "Lia"),
    ],
)
async def test_a_feeling_is_towards_whoever_it_names(chat, model, said, towards):
    await turn(chat, model, '"I love you."', "Tom enters the room.")
    model.always(QUESTION, "bond")

    await turn(chat, model, f'"{said}"')

    felt = {item["towards"]: item["text"] for item in (await notes(chat))["relationships"]}
    assert felt == {"Lia": 'Sam: "I love you."', towards: f'Sam: "{said}"'}


async def test_of_hundreds_of_promises_in_one_message_the_newest_stay_open(chat, model):
    promises = [f'"I promise to bring you a{n} and b{n} by dawn."' for n in range(200)]

    await turn(chat, model, " ".join(promises))

    state = await notes(chat)
    still_open = [item["text"] for item in state["commitments"] if item["status"] == "open"]
    assert still_open == [f"Sam: {promise}" for promise in promises[-36:]]
    assert sum("lapsed" in note for note in state["last_run"]["notes"]) == 1
