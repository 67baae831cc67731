"""What a later message displaced comes back when that message goes, and only then."""

import pytest

from tests.director.scenes import REPAIR, changes, directed, next_tail, noted, notes, turn
from tests.support import everything_stored

FIRST = "We are in the hall at noon. The gate is bolted. Lia has a cutlass. Lia trusts Sam."
SECOND = "We go to the yard at dusk. The gate swings open. The cutlass melts. Lia fears Sam."


def gate(quote, value):
    return {"quote": quote, "text": f"The gate is {value}.", "name": "gate", "value": value}


def bond(quote):
    return {"quote": quote, "text": quote, "who": "Lia", "towards": "Sam"}


@pytest.fixture
async def chat(room, model):
    """Message 2 is FIRST, and message 4 is SECOND, which displaces all of it."""
    chat = await directed(room, model)
    model.always(REPAIR, changes())
    cutlass = {"quote": "Lia has a cutlass.", "text": "Lia has a cutlass."}
    await turn(
        chat,
        model,
        "Hm.",
        FIRST,
        scene=[{"quote": "We are in the hall at noon.", "place": "hall", "time": "noon"}],
        facts=[gate("The gate is bolted.", "bolted"), cutlass],
        relationships=[bond("Lia trusts Sam.")],
    )
    await turn(
        chat,
        model,
        "Hm.",
        SECOND,
        scene=[{"quote": "We go to the yard at dusk.", "place": "yard", "time": "dusk"}],
        facts=[gate("The gate swings open.", "open")],
        relationships=[bond("Lia fears Sam.")],
        obsolete=[{"quote": "The cutlass melts.", "id": "f2"}],
    )
    await turn(chat, model, "Good.")
    return chat


async def delete(chat, text):
    await chat.delete_message(next(m.id for m in await chat.messages() if m.text == text))
    await chat.wait()


async def standing(chat):
    scene = (await notes(chat))["scene"]
    texts = [*await noted(chat, "facts"), *await noted(chat, "relationships")]
    return {scene["place"], scene["time"], *texts} - {""}


AT_FIRST = {"hall", "noon", "The gate is bolted.", "Lia has a cutlass.", "Lia trusts Sam."}


async def test_deleting_a_message_brings_back_what_it_displaced(chat, settings):
    await delete(chat, SECOND)

    assert await standing(chat) == AT_FIRST
    assert "melts" not in everything_stored(settings)


async def test_what_is_displaced_reaches_neither_the_player_nor_the_actor(chat, model):
    shown = str(await chat.state()) + await next_tail(chat, model)

    assert "yard" in shown
    assert not any(word in shown for word in ("hall", "noon", "bolted", "cutlass", "trusts"))


async def test_what_is_displaced_goes_with_its_own_message(chat, settings):
    await delete(chat, FIRST)
    assert "bolted" not in everything_stored(settings)

    await delete(chat, SECOND)
    assert await standing(chat) == set()


async def test_what_is_displaced_follows_an_edit_of_its_own_message(chat, model):
    model.expect(REPAIR, changes(facts=[gate("The gate is chained.", "chained")]))
    await chat.edit((await chat.messages())[2].id, FIRST.replace("bolted", "chained"))
    await chat.wait()
    assert await noted(chat, "facts") == ["The gate is open."]

    await delete(chat, SECOND)

    assert set(await noted(chat, "facts")) == {"The gate is chained.", "Lia has a cutlass."}


async def test_deleting_the_middle_one_of_three_values_leaves_the_newest(chat, model, settings):
    third = "The gate falls down."
    await turn(chat, model, "Hm.", third, facts=[gate(third, "down")])
    await turn(chat, model, "Good.")

    await delete(chat, SECOND)
    assert await noted(chat, "facts") == ["Lia has a cutlass.", "The gate is down."]
    assert "swings" not in everything_stored(settings)

    await delete(chat, third)
    assert await standing(chat) == AT_FIRST


async def test_only_the_last_few_values_are_kept(chat, model):
    moves = [f"We walk to room {number}." for number in range(4)]
    for move in moves:
        await turn(chat, model, "On.", move, scene=[{"quote": move, "place": move[11:-1]}])
    await turn(chat, model, "Good.")

    places = []
    for move in reversed(moves):
        await delete(chat, move)
        places.append((await notes(chat))["scene"]["place"])

    assert places == ["room 2", "room 1", "room 0", ""]


async def test_a_pinned_scene_stays_when_its_move_is_deleted(chat):
    [scene] = await chat.derived("scene").items()
    await chat.derived("scene").correct(scene["id"], place="the roof", pinned=True)

    await delete(chat, SECOND)

    assert (await notes(chat))["scene"]["place"] == "the roof"
