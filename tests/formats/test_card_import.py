import base64
import io
import json
import zlib

import pytest
from PIL import Image

from greenroom.cards.card import DepthPrompt
from greenroom.formats import ImportedBook, ImportedCard, read_file
from tests.formats.files import (
    BOOK,
    chunk,
    encoded,
    picture,
    png,
    read_json,
    text_chunk,
    v2,
    zipped,
)

PACKED = base64.b64encode(encoded(v2()))


@pytest.mark.parametrize(
    "document",
    [
        {"name": "Lia", "description": "Shy.", "first_mes": "Hi", "mes_example": "Ex"},
        {
            "char_name": "Lia",
            "char_persona": "Shy.",
            "char_greeting": "Hi",
            "example_dialogue": "Ex",
        },
        {"Name": "Lia", "Description": "Shy.", "firstMessage": "Hi", "exampleDialogue": "Ex"},
        {"data": {"name": "Lia", "description": "Shy.", "first_mes": "Hi", "mes_example": "Ex"}},
        v2(description="Shy.", first_mes="", alternate_greetings="Hi", mes_example="Ex", tags=None),
        {
            "kind": "character",
            "name": "Lia",
            "persona": {"kind": "text", "attributes": {"text": ["Shy."]}},
            "greeting": "Hi",
            "sampleChat": "Ex",
        },
    ],
)
def test_every_spelling_of_a_card_reads_the_same(document):
    card = read_json(document).card
    assert (card.name, card.description, card.examples) == ("Lia", "Shy.", "Ex")
    assert card.greetings == ("Hi",)


def test_data_wins_over_a_stale_top_level_copy_with_a_warning():
    imported = read_json(v2() | {"name": "Lia", "description": "Stale."})
    assert imported.card.description == "An archivist."
    assert "description twice" in imported.warnings[0]


def test_loosely_typed_fields_are_read_where_they_have_one_meaning():
    note = {"prompt": "Red braid.", "depth": "2"}
    document = v2(character_version=1.5, tags="a, b", extensions={"depth_prompt": note})
    card = read_json(document).card
    assert (card.version, card.tags) == ("1.5", ("a", "b"))
    assert card.depth_prompt == DepthPrompt(text="Red braid.", depth=2, role="system")


def test_a_nameless_card_is_called_after_its_file():
    imported = read_json(v2(name=""), "C:\\cards\\Old Bram.json")
    assert imported.card.name == "Old Bram"
    assert "no name" in imported.warnings[0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_encodings_and_line_ends_make_no_difference(encoding):
    document = v2(name="莉娅 🗝")
    text = "\r\n" + json.dumps(document, indent=2, ensure_ascii=False).replace("\n", "\r\n\r\n")
    assert read_file(text.encode(encoding), "card.txt") == read_json(document)


def test_nothing_that_a_database_cannot_hold_gets_in():
    document = v2(description="a\0b\ud83d 🗝", extensions={"k\0": ["\udc00"]})
    card = read_json(document).card
    assert card.description == "ab\ufffd 🗝"
    assert card.extra == {"data": {"extensions": {"k": ["\ufffd"]}}}


@pytest.mark.parametrize("after_pixels", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        chunk(b"tEXt", b"chara\0" + PACKED),
        chunk(b"tEXt", b"Chara\0" + PACKED.rstrip(b"=")),
        chunk(b"zTXt", b"chara\0\0" + zlib.compress(PACKED)),
        chunk(b"iTXt", b"chara\0\0\0en\0\0" + encoded(v2())),
        chunk(b"iTXt", b"ccv3\0\1\0\0\0" + zlib.compress(PACKED)),
    ],
    ids=["tEXt", "unpadded", "zTXt", "iTXt", "compressed iTXt"],
)
def test_a_png_gives_its_card_and_a_clean_avatar(text, after_pixels):
    private = chunk(b"tEXt", b"parameters\0a private prompt")
    imported = read_file(png(private, text, after_pixels=after_pixels), "wrong.json")
    assert imported.card == read_json(v2()).card
    assert imported.avatar == picture()


def test_the_v3_chunk_is_preferred_unless_it_is_broken():
    old = text_chunk(b"chara", v2(name="Old"))
    assert read_file(png(old, text_chunk(b"ccv3", v2(name="New"))), "a").card.name == "New"
    rescued = read_file(png(old, chunk(b"tEXt", b"ccv3\0eyJh")), "a")
    assert rescued.card.name == "Old"
    assert "older copy" in rescued.warnings[0]


def test_a_book_is_either_embedded_or_linked():
    embedded = read_json(v2(character_book=BOOK, extensions={"world": "Tower"}))
    linked = read_json(v2(extensions={"world": "Tower"}))
    assert (len(embedded.book.entries), embedded.linked_book) == (1, None)
    assert (linked.book, linked.linked_book) == (None, "Tower")


def test_what_is_kept_but_not_run_is_named():
    description = "<script>go()</script><% x %>{{mood}}"
    imported = read_json(v2(description=description, extensions={"regex_scripts": [{}, {}]}))
    assert imported.card.description == description
    for named in ("2 regex scripts", "scripts in the description", "EJS", "{{mood}}"):
        assert any(named in warning for warning in imported.warnings)


@pytest.mark.parametrize("preview", [b"", picture("JPEG")], ids=["plain", "behind a JPEG"])
def test_a_charx_gives_its_icon_as_a_png_and_keeps_its_files(preview):
    icon = {"type": "icon", "name": "main", "uri": "embeded://assets/a.webp", "ext": "webp"}
    files = {"assets/a.webp": picture("WEBP"), "assets/song.mp3": b"la"}
    imported = read_file(preview + zipped(files | {"card.json": encoded(v2(assets=[icon]))}), "a")
    avatar = Image.open(io.BytesIO(imported.avatar))
    assert (avatar.format, avatar.size) == ("PNG", (4, 6))
    assert imported.assets == files


def test_an_icon_is_read_from_a_data_uri_and_never_from_a_url():
    def avatar(uri):
        return read_json(v2(assets=[{"type": "icon", "name": "main", "uri": uri}])).avatar

    assert avatar("data:image/png;base64," + base64.b64encode(picture()).decode()) == picture()
    assert avatar("https://example.invalid/a.png") is None


def test_the_content_decides_the_kind():
    assert isinstance(read_json(BOOK | {"description": "Lore."}, "card.png"), ImportedBook)
    assert isinstance(read_file(png(text_chunk(b"naidata", BOOK)), "card.png"), ImportedBook)
    assert isinstance(read_json(v2(), "chat.jsonl"), ImportedCard)
