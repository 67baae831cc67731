"""Any family's lorebook, as a `Book`."""

from itertools import count
from typing import Any

from pydantic import ValidationError

from greenroom.errors import InvalidFile, TooLarge
from greenroom.formats.lorebooks.families import WORLD, Family, Row, family_of, find_entries
from greenroom.formats.lorebooks.fields import (
    CARD_TEXT_SWITCHES,
    DECORATORS_SWITCH,
    KEPT_FIELDS,
    UnknownChoice,
    clamped,
    text,
)
from greenroom.formats.lorebooks.warnings import warnings_about
from greenroom.worldbook.book import MAX_ENTRIES, MAX_SCAN_DEPTH, MAX_UID, Book, Entry
from greenroom.worldbook.notes import Notes

_NESTED = ("extensions", "extentions")  # The second is Risu's spelling.


def read_lorebook(data: Any, name: str) -> tuple[Book, list[str]] | None:
    """The book in parsed JSON, and warnings; None if it holds no lorebook.

    `name` is used where the file gives none.
    """
    if (found := find_entries(data)) is None:
        return None
    head, entries = found
    rows = _rows(entries, name)
    off = _categories_switched_off(head)
    read = []
    for (label, row), uid in zip(rows, _uids(rows), strict=True):
        if off and str(row.get("category")) in off:
            row = row | {"enabled": False}
        read.append(_entry(row, uid, f'Entry {label} of the lorebook "{name}"'))
    if any(entry.content.startswith("@@") for entry, _ in read) and family_of(rows[0][1]) is WORLD:
        head.setdefault(DECORATORS_SWITCH, False)  # It goes on behaving as it did in SillyTavern.
    book = _book(head, [entry for entry, _ in read], name)
    notes = Notes()
    for entry, causes in read:
        for cause in causes:
            notes.add(book.name, entry, cause)
    return book, warnings_about(book, notes)


def _rows(entries: Any, name: str) -> list[tuple[str, Row]]:
    """Each entry with what an error calls it. One in a map takes its uid from there."""
    if not isinstance(entries, list | dict):
        raise InvalidFile(f'The entries of the lorebook "{name}" must be a list or an object.')
    if len(entries) > MAX_ENTRIES:
        raise TooLarge(
            f'The lorebook "{name}" has {len(entries):,} entries, and the limit is '
            f"{MAX_ENTRIES:,}. Split it into several books."
        )
    by_uid = isinstance(entries, dict)
    rows = []
    for label, row in entries.items() if isinstance(entries, dict) else enumerate(entries, 1):
        if row is None:
            continue
        if not isinstance(row, dict):
            raise InvalidFile(
                f'Entry {label} of the lorebook "{name}" must be an object with keys and content.'
            )
        rows.append((str(label), {"uid": label} | row if by_uid else row))
    return rows


def _uids(rows: list[tuple[str, Row]]) -> list[int]:
    """The file's own, where they are numbers and not taken."""
    owners: dict[int, int] = {}
    for place, (_, row) in enumerate(rows):
        given = str(row.get("uid", row.get("id")))
        if given.isdecimal() and len(given) <= len(str(MAX_UID)) and int(given) <= MAX_UID:
            owners.setdefault(int(given), place)
    kept = {place: uid for uid, place in owners.items()}
    free = (uid for uid in count() if uid not in owners)
    return [kept[place] if place in kept else next(free) for place in range(len(rows))]


def _categories_switched_off(head: Row) -> set[str]:
    categories = head.get("categories")
    return {
        str(category.get("id"))
        for category in (categories if isinstance(categories, list) else ())
        if isinstance(category, dict) and category.get("enabled") is False
    }


def _split(row: Row, family: Family) -> tuple[dict[str, tuple[str, Any]], Row]:
    """What each of our fields is called and holds in this row, and the fields left over."""
    given = dict(row)
    rest: Row = {}
    for outer in _NESTED:
        if isinstance(row.get(outer), dict):
            for name, value in given.pop(outer).items():
                if (path := f"{outer}.{name}") in family.names:
                    given[path] = value
                else:
                    rest.setdefault(outer, {})[name] = value
    found: dict[str, tuple[str, Any]] = {}
    for path, value in given.items():
        if (known := family.names.get(path)) is None:
            rest[path] = value
        elif value is not None and (value != "" or known[0] in KEPT_FIELDS):
            field, rank, _ = known
            if field.ours not in found or rank < family.names[found[field.ours][0]][1]:
                found[field.ours] = (path, value)
    return found, rest


def _entry(row: Row, uid: int, label: str) -> tuple[Entry, list[str]]:
    family = family_of(row)
    found, rest = _split(row, family)
    values: Row = {}
    causes = []
    for ours, (path, value) in found.items():
        try:
            values[ours] = family.names[path][2](value)
        except UnknownChoice:
            causes.append(f"the {path} {value!r:.40} is unknown, so the default is used")
    family.adjust(values, rest)
    rest.pop("uid", None)
    if not isinstance(rest.get("id"), str):
        rest.pop("id", None)
    if isinstance(rest.get("name"), str):
        values.setdefault("title", text(rest["name"]))
    rest |= {field.world: values.pop(field.ours) for field in KEPT_FIELDS if field.ours in values}
    also = [name for name, field in CARD_TEXT_SWITCHES.items() if values.pop(field.ours, None)]
    try:
        return Entry(uid=uid, also_scan=tuple(also), extra=rest, **values), causes
    except ValidationError as error:
        raise _refusal(label, error, {ours: path for ours, (path, _) in found.items()}) from None


def _book(head: Row, entries: list[Entry], name: str) -> Book:
    names = {
        "name": ("name",),
        "description": ("description",),
        "scan_depth": ("scan_depth", "scanDepth"),
        "recursive": ("recursive_scanning", "recursiveScanning"),
        "v3_decorators": (DECORATORS_SWITCH,),
    }
    rest = {key: value for key, value in head.items() if (key, value) != ("extensions", {})}
    readers = {"name": text, "description": text, "scan_depth": clamped(MAX_SCAN_DEPTH)}
    values: Row = {"name": name}
    for ours, spellings in names.items():
        for spelling in reversed(spellings):
            if (value := rest.pop(spelling, None)) not in (None, ""):
                values[ours] = readers[ours](value) if ours in readers else value
    try:
        return Book(entries=tuple(entries), extra=rest, **values)
    except ValidationError as error:
        theirs = {ours: spellings[0] for ours, spellings in names.items()}
        raise _refusal(f'The lorebook "{name}"', error, theirs) from None


def _refusal(label: str, error: ValidationError, theirs: dict[str, str]) -> InvalidFile:
    fault = error.errors()[0]
    ours = str(fault["loc"][0])
    return InvalidFile(
        f'{label} has a bad "{theirs.get(ours, ours)}" ({fault["input"]!r:.40}): '
        f"{fault['msg']}. Correct that field and import the file again."
    )
