"""Story mode, for a player whose front end shows only text."""

import re

import pytest

from greenroom.engine.front_ends.footer import footer, without_footer
from greenroom.slots.turn import Choice
from tests.front_ends.tavern import CARD, Tavern, only_chat
from tests.support import texts


@pytest.fixture(autouse=True)
def _helpers_that_find_nothing(model):
    for task in ("intent", "advance", "settle", "plan"):
        model.always(f"story_{task}", "{}")


def offered(reply):
    return re.findall(r"⟦\d+\. (.*)⟧", reply)


async def test_choices_are_shown_picked_by_number_and_kept_out_of_the_story(
    http, room, model, replies
):
    tavern = Tavern(http, model="story:north-tower")
    first = (await (await room.start_chat(story="north-tower")).choices())[0].text

    choices = offered(await tavern.say(first))
    await tavern.say("2")

    chat = await room.chat(tavern.chat)
    assert (await texts(chat))[3] == choices[1]
    assert [request.purpose for request in model.requests].count("story_intent") == 0
    assert "⟦" not in "".join([*await texts(chat), *model.prompts()])
    assert CARD in model.prompts("act")[-1]


async def test_a_swipe_ticks_no_clock(http, room, replies):
    tavern = Tavern(http, model="story:north-tower")
    await tavern.say((await (await room.start_chat(story="north-tower")).choices())[0].text)
    chat = await room.chat(tavern.chat)
    before = await chat.author_view()

    await tavern.swipe()

    assert (await chat.author_view())["world"] == before["world"]


async def test_the_front_ends_own_card_can_be_played_as_a_story(http, room, model, replies):
    reply = await Tavern(http, model="story", headers={"X-Greenroom-Footer": "off"}).say("I wait.")

    assert "⟦" not in reply
    assert "story" in await (await only_chat(room)).state()


def test_a_footer_comes_off_however_it_was_cut_or_continued():
    roll = {"name": "Climb", "total": 9, "difficulty": 12, "passed": False}
    under = footer({"roll": roll}, [Choice("a", "Go north. Quickly"), Choice("b", "Wait")])

    assert "Climb: 9 < 12" in under
    assert without_footer(f"She falls.{under}") == (
        "She falls.",
        {1: "Go north. Quickly", 2: "Wait"},
    )
    assert without_footer(f"She falls.{under.partition(' Quickly')[0]}")[0] == "She falls."
    assert without_footer(f"She falls{under} hard.")[0] == "She falls hard."
