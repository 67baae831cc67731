"""A card's books in Story mode."""

import pytest

from greenroom import Book, Entry
from tests.story.stage_kit import quiet_helpers

LORE = "The vault holds zzgold."


@pytest.fixture
def told(room, model, lia):
    """Plays lines in a story made from a card with that entry. Was it in each prompt?"""
    quiet_helpers(model)
    model.always("act", "Nothing stirs.")

    async def told(fields, *lines):
        entry = Entry.model_validate({"uid": 1, "content": LORE} | fields)
        book = await room.worldbooks.create(Book(name="Lore", entries=(entry,)))
        chat = await room.start_chat(lia, scenario="story", worldbooks=[book.id])
        for line in lines:
            await chat.send(line)
        assert not any("@@" in prompt for prompt in model.prompts("act"))
        return [LORE in prompt for prompt in model.prompts("act")]

    return told


@pytest.mark.parametrize(
    ("logic", "expected"),
    [
        ("and_any", [False, True, True]),
        ("and_all", [False, False, True]),
        ("not_any", [True, False, False]),
        ("not_all", [True, True, False]),
    ],
)
async def test_secondary_keys_still_count(told, logic, expected):
    entry = {"keys": ["vault"], "secondary_keys": ["key", "night"], "logic": logic}

    assert await told(entry, "The vault.", "The vault key.", "A vault key at night.") == expected


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({"when": {"places": ["cellar"]}}, [False, True]),
        ({"keys": ["vault"], "when": {"present": ["Lia", "Bram"]}}, [False, True]),
        ({"constant": True, "when": {"absent": ["Bram"]}}, [True, False]),
        ({"keys": ["vault"], "delay": 4}, [False, True]),
        ({"keys": ["vault"], "content": f"@@exclude_keys cellar\n{LORE}"}, [True, False]),
        ({"content": f"@@activate\n{LORE}"}, [True, True]),
        ({"constant": True, "secondary_keys": ["never"]}, [True, True]),
        ({"keys": [r"/\b(cellars?|地窖)\b/i"]}, [False, True]),
        ({"title": "Bram"}, [False, True]),
    ],
)
async def test_conditions_still_count(told, entry, expected):
    assert await told(entry, "The vault.", "Bram sees the vault in the cellar.") == expected


@pytest.mark.parametrize(
    "fields",
    [
        {"enabled": False},
        {"content": f"@@dont_activate\n{LORE}"},
        {"character_filter": {"names": ["Bram"]}},
        {"when": {"facts": {"vault": "open"}}},
        {"position": "outlet"},
    ],
)
async def test_lore_that_its_author_withheld_stays_out(told, fields):
    assert await told({"keys": ["vault"]} | fields, "I open the vault.") == [False]


async def test_a_book_can_be_added_and_taken_away_in_play(room, model, lia):
    quiet_helpers(model)
    model.always("act", "Nothing stirs.")
    entry = Entry(uid=1, keys=("vault",), content=LORE)
    book = await room.worldbooks.create(Book(name="Lore", entries=(entry,)))
    chat = await room.start_chat(lia, scenario="story")

    for books in ([], [book.id], []):
        await chat.configure(worldbooks=books)
        await chat.send("I open the vault.")

    assert [LORE in prompt for prompt in model.prompts("act")] == [False, True, False]
    assert (await chat.state())["story"]["turn"] == 3
