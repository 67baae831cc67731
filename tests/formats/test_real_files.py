import json

import pytest

from greenroom.cards.code import strip_code
from greenroom.formats import read_file, write_card, write_chat_jsonl
from greenroom.formats.lorebooks import write_sillytavern
from tests.shared_data import shared

FILES = shared("data/files")
EXPECTED = json.loads((FILES / "expected.json").read_bytes())


def named(prefix):
    return [name for name in EXPECTED if name.startswith(prefix)]


def read(name):
    return read_file((FILES / name).read_bytes(), "upload")


def meaning(book):
    return book and [entry.model_dump(exclude={"extra"}) for entry in book.entries]


@pytest.mark.parametrize("name", named("card"))
def test_a_real_card_imports_and_round_trips(name):
    first, facts = read(name), EXPECTED[name]
    assert first.card.name == facts["character_name"]
    assert len(first.card.greetings) == facts["greetings"]
    assert len(meaning(first.book) or ()) == facts["lorebook_entries"]
    assert (first.avatar is not None) == facts["format"].endswith("png")
    assert first.linked_book is None
    for spec, container in (("v2", "json"), ("v3", "png")):
        written = write_card(
            first.card, book=first.book, avatar=first.avatar, spec=spec, container=container
        )
        again = read_file(written, "upload")
        assert (again.card, meaning(again.book)) == (first.card, meaning(first.book))


@pytest.mark.parametrize("name", named("lore"))
def test_a_real_lorebook_imports_and_round_trips(name):
    book = read(name).book
    assert len(book.entries) == EXPECTED[name]["lorebook_entries"]
    again = read_file(json.dumps(write_sillytavern(book)).encode(), "upload")
    assert meaning(again.book) == meaning(book)


@pytest.mark.parametrize("name", named("chat"))
def test_a_real_chat_imports_and_round_trips(name):
    log, facts = read(name), EXPECTED[name]
    assert (log.character_name, len(log.messages)) == (facts["character_name"], facts["messages"])
    # Each listed swipe only repeats its message, and must not become a second option.
    assert all(len(swipes.options) == 1 and swipes.options[0].created for swipes in log.messages)
    lines = write_chat_jsonl(
        log.messages, character_name=log.character_name, user_name=log.user_name, extra=log.extra
    )
    assert read_file(b"".join(lines), "upload") == log


def test_an_appearance_kept_in_the_depth_prompt_is_found():
    note = read("card_dr_light_v2.png").card.depth_prompt
    assert (len(note.text), note.depth, note.role) == (175, 4, "system")


def test_a_card_made_of_web_pages_gives_a_model_no_code():
    card = read("card_zh_world_simulator_v2.json").card
    for text in (card.description, card.greetings[0]):
        for code in ("<script", "<style", "<div", "document."):
            assert code in text
            assert code not in strip_code(text)
