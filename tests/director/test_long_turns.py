"""A turn that is more than one update can read."""

from tests.director.scenes import UPDATE, changes, directed, noted, notes, turn
from tests.support import play

STONES = [f"Lia lays stone number {number} on the wall." for number in range(600)]


async def test_every_sentence_of_a_long_turn_is_read(room, model):
    chat = await directed(room, model)
    facts = [{"quote": STONES[n], "text": f"Stone {n}."} for n in (0, 300, 599)]
    model.always(
        UPDATE, lambda r: changes(facts=[f for f in facts if f["quote"] in r.messages[-1].text])
    )

    await turn(chat, model, "Go on.", " ".join(STONES))

    read = "\n".join(model.prompts(UPDATE))
    assert all(read.count(stone) == 1 for stone in STONES)
    assert await noted(chat, "facts") == [fact["text"] for fact in facts]


async def test_at_its_cap_a_run_reads_the_end_of_a_long_turn_and_says_what_it_left(room, model):
    chat = await directed(room, model, max_calls=3)

    await turn(chat, model, "Go on.", " ".join(STONES))

    assert (await notes(chat))["through"] and STONES[-1] in model.prompts(UPDATE)[-1]
    warnings = (await play(chat, model, "Well?", "Hm.")).receipt.warnings
    assert any("parts of a long turn went unread" in warning for warning in warnings)
