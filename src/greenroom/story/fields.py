"""The types of a story file's fields, with the shorthands that an author may use."""

import datetime
import re
from collections import Counter
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from greenroom.cards.card import Label, Text
from greenroom.story.grammar import minutes_of, parse_condition, parse_effect

MAX_OF_A_KIND = 2_000
MAX_TERMS = 200

T = TypeVar("T")  # A `type` alias would become a definition of its own in the JSON Schema.

_ID = re.compile(r"[\w-]{1,80}")


def _id(text: str) -> str:
    if not _ID.fullmatch(text) or text.lower() in ("or", "not"):
        raise ValueError("an id is one word of letters, digits, _ or -, such as north_door")
    return text.lower()


def _condition(text: str) -> str:
    parse_condition(text)
    return text


def _effect(text: str) -> str:
    parse_effect(text)
    return text


def _time(value: Any) -> Any:
    text = value.strftime("%H:%M") if isinstance(value, datetime.time) else value
    if isinstance(text, str):
        minutes_of(text)
    return text


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _distinct(table: Any) -> Any:
    if isinstance(table, dict):
        for id_, count in Counter(str(key).lower() for key in table).items():
            if count > 1:
                raise ValueError(f"{id_[:80]!r} is there twice, as ids ignore case. Rename one")
    return table


_OneOrMany = BeforeValidator(_listed, json_schema_input_type=str | list[str])
_Line = Annotated[str, StringConstraints(max_length=2_000)]
Id = Annotated[str, AfterValidator(_id)]
Ids = Annotated[tuple[Id, ...], Field(max_length=MAX_TERMS), _OneOrMany]
Prose = Annotated[Text, AfterValidator(str.strip)]
Words = Annotated[tuple[Label, ...], Field(max_length=10_000), _OneOrMany]
Conditions = Annotated[
    tuple[Annotated[_Line, AfterValidator(_condition)], ...],
    Field(max_length=MAX_TERMS),
    _OneOrMany,
]
Effects = Annotated[
    tuple[Annotated[_Line, AfterValidator(_effect)], ...], Field(max_length=MAX_TERMS), _OneOrMany
]
Minutes = Annotated[int, Field(ge=0, le=100_000)]
Table = Annotated[dict[Id, T], Field(max_length=MAX_OF_A_KIND), BeforeValidator(_distinct)]
Few = Annotated[tuple[T, ...], Field(max_length=MAX_TERMS)]
TimeOfDay = Annotated[str, BeforeValidator(_time)]
