"""A `Book` as SillyTavern's world file, or as a card's `character_book`."""

from copy import deepcopy
from typing import Any, Literal

from greenroom.formats.lorebooks.fields import (
    CARD_TEXT_SWITCHES,
    DECORATORS_SWITCH,
    FIELDS,
    KEPT_FIELDS,
)
from greenroom.worldbook.book import Book, Entry
from greenroom.worldbook.patterns import split_pattern


def write_sillytavern(book: Book) -> dict[str, Any]:
    entries = {
        str(entry.uid): _row(entry, "world") | {"uid": entry.uid, "disable": not entry.enabled}
        for entry in book.entries
    }
    # SillyTavern would take these for the marks of another tool's file, and convert it again.
    head = _head(book)
    head.pop("lorebookVersion", None)
    if head.get("kind") == "memory":
        del head["kind"]
    return head | {"entries": entries}


def write_character_book(book: Book) -> dict[str, Any]:
    """Valid in both a V2 and a V3 card."""
    entries = [_card_row(entry) for entry in book.entries]
    return {"extensions": {}} | _head(book) | {"entries": entries}


def _head(book: Book) -> dict[str, Any]:
    ours = {
        "name": book.name,
        "description": book.description or None,
        "scan_depth": book.scan_depth,
        "recursive_scanning": book.recursive,
    }
    if any(entry.content.startswith("@@") for entry in book.entries):
        ours[DECORATORS_SWITCH] = book.v3_decorators
    return deepcopy(book.extra) | {name: value for name, value in ours.items() if value is not None}


def _row(entry: Entry, family: Literal["world", "card"]) -> dict[str, Any]:
    row = deepcopy(entry.extra)
    values = dict(vars(entry))
    values |= {field.ours: text in entry.also_scan for text, field in CARD_TEXT_SWITCHES.items()}
    values |= {field.ours: row.pop(field.world) for field in KEPT_FIELDS if field.world in row}
    for field in (*FIELDS, *KEPT_FIELDS):
        if field.ours in values and not (field.optional and values[field.ours] is None):
            _put(row, getattr(field, family), field.write(values[field.ours]))
    return row


def _card_row(entry: Entry) -> dict[str, Any]:
    row = _row(entry, "card")
    if not isinstance(row.get("id"), str):
        row["id"] = entry.uid
    row["position"] = "before_char" if entry.position == "before_char" else "after_char"
    row.setdefault("use_regex", any(split_pattern(key) for key in entry.keys))
    if entry.case_sensitive is not None:
        row["case_sensitive"] = entry.case_sensitive
    return row


def _put(row: dict[str, Any], path: str, value: Any) -> None:
    outer, _, name = path.rpartition(".")
    if outer and not isinstance(row.get(outer), dict):
        row[outer] = {}
    (row[outer] if outer else row)[name] = value
