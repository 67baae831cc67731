import base64
import io
import json

import pytest
from PIL import Image

from greenroom.cards.card import Card
from greenroom.errors import InvalidInput
from greenroom.formats import read_file, safe_filename, write_card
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

FORMS = [("v2", "json"), ("v3", "json"), ("v2", "png"), ("v3", "png"), ("v3", "charx")]
RICH = v2(
    nickname="莉",
    alternate_greetings=["Again?"],
    character_book=BOOK,
    group_only_greetings=["All of you!"],
    future={"a": [1]},
    extensions={"fav": True, "depth_prompt": {"prompt": "Braid.", "depth": 1, "colour": "red"}},
) | {"create_date": "long ago"}


@pytest.mark.parametrize(("spec", "container"), FORMS)
def test_a_card_survives_the_round_trip(spec, container):
    first = read_json(RICH)
    again = read_file(write_card(first.card, book=first.book, spec=spec, container=container), "a")
    assert again.card == first.card
    assert [entry.content for entry in again.book.entries] == ["It seals at midnight."]


def test_unknown_fields_go_back_where_they_were():
    written = json.loads(write_card(read_json(RICH).card, container="json"))
    assert written["create_date"] == "long ago"
    assert written["data"]["future"] == {"a": [1]}
    assert written["data"]["extensions"]["depth_prompt"]["colour"] == "red"


def test_an_edit_leaves_no_trace_of_the_original():
    note = {"depth_prompt": {"prompt": "OLD"}}
    original = v2(description="OLD", first_mes="OLD", creator_notes="OLD", extensions=note)
    original |= {"description": "OLD", "char_persona": "OLD", "creatorcomment": "OLD"}
    edits = {"description": "New", "greetings": (), "creator_notes": "", "depth_prompt": None}
    written = write_card(read_json(original).card.model_copy(update=edits), container="json")
    assert b"OLD" not in written
    assert json.loads(written)["description"] == json.loads(written)["data"]["description"] == "New"


def test_a_v3_png_has_both_chunks_and_a_picture_even_without_an_avatar():
    image = Image.open(io.BytesIO(write_card(Card(name="Lia"))))
    image.load()
    specs = {key: json.loads(base64.b64decode(text))["spec"] for key, text in image.text.items()}
    assert specs == {"chara": "chara_card_v2", "ccv3": "chara_card_v3"}


def test_a_card_hidden_in_the_avatar_is_not_exported():
    avatar = png(text_chunk(b"ccv3", v2(name="Other")))
    again = read_file(write_card(Card(name="Lia"), avatar=avatar, spec="v2"), "a")
    assert (again.card.name, again.avatar) == ("Lia", picture())


def test_a_charx_keeps_its_files_and_takes_a_new_avatar():
    icon = {"type": "icon", "name": "main", "uri": "embeded://a.jpg", "ext": "jpg"}
    files = {"card.json": encoded(v2(assets=[icon])), "a.jpg": picture("JPEG"), "b.mp3": b"la"}
    first = read_file(zipped(files), "a")

    def again(avatar):
        written = write_card(first.card, avatar=avatar, assets=first.assets, container="charx")
        return read_file(written, "a")

    assert again(first.avatar) == first
    assert again(picture(colour="red")).avatar == picture(colour="red")


def test_assets_inside_a_png_survive_the_round_trip():
    asset = chunk(b"tEXt", b"chara-ext-asset_:7\0" + base64.b64encode(b"la"))
    first = read_file(png(text_chunk(b"ccv3", v2()), asset), "a")
    again = read_file(write_card(first.card, assets=first.assets), "a")
    assert again.assets == {"png-assets/7": b"la"}


def test_a_charx_cannot_be_v2():
    with pytest.raises(InvalidInput, match="only V3"):
        write_card(Card(name="Lia"), spec="v2", container="charx")


@pytest.mark.parametrize(
    ("name", "safe"),
    [
        ('Star Rail: "RPG"?', "Star Rail RPG"),
        ("../..\\etc\r\n", "etc"),
        ("con", "_con"),
        ("LPT1.old", "_LPT1.old"),
        ("Conan Jr. ", "Conan Jr"),
        ("???", "untitled"),
        ("塔" * 200, "塔" * 50),
    ],
)
def test_a_name_becomes_a_file_name_for_any_system(name, safe):
    assert safe_filename(name) == safe
