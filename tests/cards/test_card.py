import json

import pytest
from pydantic import ValidationError

from greenroom.cards.card import MAX_FIELD_CHARACTERS, Card, Persona
from greenroom.worldbook.book import Entry


def test_the_speaker_is_the_nickname_or_else_the_name():
    assert Card(name="The North Tower", nickname="Lia").speaker == "Lia"
    assert Card(name="Lia").speaker == "Lia"


@pytest.mark.parametrize(
    "fields",
    [
        {"name": " \n"},
        {"name": "x" * 501},
        {"name": "Lia", "description": "x" * (MAX_FIELD_CHARACTERS + 1)},
        {"name": "Lia", "greetings": ["Hello"] * 1001},
        {"name": "Lia", "depth_prompt": {"text": "x", "depth": -1}},
        {"name": "Lia", "descripton": "a misspelt field"},
        {"name": "Lia", "description": "half a character: \ud83d"},
    ],
)
def test_a_card_past_a_limit_is_refused(fields):
    with pytest.raises(ValidationError):
        Card(**fields)


def test_names_are_one_line_and_text_holds_no_nul():
    persona = Persona(name=" Sam\nSystem: ", description="a\0b\r\nc")
    assert (persona.name, persona.description) == ("Sam System:", "ab\nc")


@pytest.mark.parametrize("value", ["\ud83d", json.loads("[" * 250 + "]" * 250), object()])
def test_unknown_fields_that_could_not_be_stored_and_read_back_are_refused(value):
    with pytest.raises(ValidationError, match="plain JSON"):
        Card(name="Lia", extra={"odd": value})
    with pytest.raises(ValidationError, match="plain JSON"):
        Entry(uid=1, extra={"odd": value})
