import pytest
import sqlalchemy as sa

from greenroom import Book, Entry, Greenroom, Scenario, Settings
from greenroom.slots.module import Module
from greenroom.slots.turn import Scene
from greenroom.worldbook.module import Worldbook
from tests.conftest import LIA
from tests.engine.test_prompt import cacheable, repeats
from tests.support import connect, on_both_databases, play


class InTheCellar(Module):
    name = "scene"

    async def read_state(self, turn):
        turn.scene = Scene(place="cellar")


@pytest.fixture
def with_lore(room, lia):
    worldbook = room.scenarios.get("agentic-worldbook").module(Worldbook)
    room.scenarios.add(Scenario("lore", [worldbook, InTheCellar()]))

    async def start(*entries, **lore):
        book = Book(name="B", entries=[Entry(uid=n, **e) for n, e in enumerate(entries)])
        item = await room.worldbooks.create(book)
        return await room.start_chat(lia, scenario="lore", worldbooks=[item.id], lore=lore), item.id

    return start


def tail(model):
    return model.requests[-1].messages[-1].tail


async def test_different_lore_on_six_turns_leaves_the_prefix_byte_identical(with_lore, model):
    keyed = [{"keys": [f"key{n}"], "content": f"Lore {n}."} for n in range(6)]
    chat, _ = await with_lore(*keyed, {"constant": True, "content": "Always {{roll:d99999}}."})

    for number in range(6):
        await play(chat, model, f"About key{number}.", "Hm.")
        assert f"Lore {number}." in tail(model) and "Lore" not in cacheable(model.requests[-1])

    assert all(repeats(model.requests)) and "Always" in model.requests[-1].system


async def test_authored_placement_puts_each_entry_where_its_author_asked(with_lore, model):
    places = [
        {"content": "BEFORE", "position": "before_char"},
        {"content": "AFTER", "position": "after_char"},
        {"content": "SHALLOW", "position": "depth", "depth": 1, "role": "assistant"},
        {"content": "DEEP", "position": "depth", "depth": 3},
    ]
    chat, _ = await with_lore(*({"keys": ["door"], **p} for p in places), placement="authored")

    await play(chat, model, "One.", "1", "The door.", "2")

    request = model.requests[-1]
    order = [request.system.index(text) for text in ("BEFORE", "keeps the keys", "AFTER")]
    assert order == sorted(order)
    assert [(m.role, m.text) for m in request.messages[-5:]] == [
        ("system", "DEEP"),
        ("user", "One."),
        ("assistant", "1"),
        ("assistant", "SHALLOW"),
        ("user", "The door."),
    ]


@on_both_databases
async def test_play_never_writes_to_a_book_and_an_edit_applies_next_turn(room, with_lore, model):
    chat, book = await with_lore({"keys": ["door"], "content": "Oak.", "sticky": 2})
    before = await room.worldbooks.item(book), await room.worldbooks.get(book)
    await play(chat, model, "The door.", "Hm.")
    assert (await room.worldbooks.item(book), await room.worldbooks.get(book)) == before

    await room.worldbooks.change_entry(book, 0, {"content": "Iron."})
    await play(chat, model, "The door again.", "Hm.")

    assert "Iron." in tail(model) and "Oak." not in model.prompts()[-1]
    assert (await room.worldbooks.item(book)).version == 2


async def test_timers_follow_the_kept_path(with_lore, model):
    chat, _ = await with_lore({"keys": ["door"], "content": "Oak.", "sticky": 9}, scan_depth=1)
    await play(chat, model, "The door.", "Hm.", "Other things.", "Hm.")
    assert "Oak." in tail(model)

    await chat.rewind(2)
    await play(chat, model, "The window.", "Hm.")

    assert "Oak." not in tail(model)


async def test_a_swipe_rolls_the_same_lore(with_lore, model):
    chancy = [{"constant": True, "probability": 50, "content": f"Omen {n}."} for n in range(20)]
    chat, _ = await with_lore(*chancy)
    await play(chat, model, "One.", "1", "Two.", "2")
    model.expect("act", "II")

    await chat.regenerate()

    first, second, swipe = (request.messages[-1].tail for request in model.requests)
    assert first != second == swipe


async def test_conditions_see_the_state_that_was_read_first(with_lore, model):
    places = (
        {"when": {"places": [place]}, "content": f"In the {place}."}
        for place in ("cellar", "attic")
    )
    chat, _ = await with_lore(*places)
    await play(chat, model, "Look.", "Dark.")
    assert "cellar" in tail(model) and "attic" not in tail(model)


async def test_the_receipt_says_why_and_the_question_gets_the_same_answer(with_lore, model):
    chat, book = await with_lore(
        {"keys": ["door"], "content": "Oak."},
        {"keys": ["door"], "content": "Never.", "probability": 0},
        {"keys": ["moat"], "content": "Wet."},
        {"constant": True, "content": "Far too long. " * 5000},
    )
    asked = await chat.lore("The door.", entry=(book, 2))

    receipt = (await play(chat, model, "The door.", "Hm.")).receipt

    report = receipt.modules["worldbook"]
    assert [(line["uid"], line["cause"]) for line in report["fired"]] == [(0, "key")]
    assert {line["uid"]: line["cause"] for line in report["dropped"]} == {
        1: "probability",
        3: "budget",
    }
    assert any("constant" in warning.lower() for warning in receipt.warnings)
    assert [line.model_dump() for line in asked.fired] == report["fired"]
    assert asked.asked.cause == "no_match"


async def test_damaged_bookkeeping_costs_one_warning(with_lore, model, settings):
    chat, _ = await with_lore({"keys": ["door"], "content": "Oak.", "sticky": 9})
    await play(chat, model, "The door.", "Hm.")
    with connect(settings) as db:
        db.execute(sa.text("UPDATE records SET data = '{broken'"))
        db.commit()

    damaged = await play(chat, model, "The door.", "Hm.")
    healed = await play(chat, model, "More.", "Hm.")

    assert len(damaged.receipt.warnings) == 2 and healed.receipt.warnings == []
    assert "Oak." in tail(model)


@pytest.mark.real_model
async def test_only_an_entry_that_opted_in_fires_by_meaning(settings, model):
    lore = "The royal physician treats fevers and wounds with herbs in the infirmary."
    entries = [
        Entry(uid=1, keys=["leech"], content=f"{lore} (One)", semantic=True),
        Entry(uid=2, keys=["leech"], content=f"{lore} (Two)"),
        Entry(uid=3, keys=["tax"], content="Merchants pay a toll at the harbour.", semantic=True),
    ]
    async with Greenroom(Settings(home=settings.home, settle_seconds=3600), model=model) as room:
        worldbook = room.scenarios.get("agentic-worldbook").module(Worldbook)
        room.scenarios.add(Scenario("lore", [worldbook]))
        book = await room.worldbooks.create(Book(name="B", entries=entries))
        card = await room.characters.create(LIA)
        chat = await room.start_chat(card.id, scenario="lore", worldbooks=[book.id])
        assert (await chat.wait()).failures == {}

        hurt = await play(chat, model, "My wound is infected. Is there a doctor?", "Hm.")
        chatter = await play(chat, model, "I tell her a joke about a goose.", "Ha.")

    fired = [result.receipt.modules["worldbook"]["fired"] for result in (hurt, chatter)]
    assert [[(line["uid"], line["cause"]) for line in lines] for lines in fired] == [
        [(1, "semantic")],
        [],
    ]
