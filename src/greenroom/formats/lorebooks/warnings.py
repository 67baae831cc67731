"""Tells the author what an import keeps but does not run."""

from collections.abc import Iterator
from typing import Any

from greenroom.cards.code import code_kinds
from greenroom.cards.macros import unknown_macros
from greenroom.worldbook.book import Book, Entry
from greenroom.worldbook.decorators import read_decorators
from greenroom.worldbook.index import MAX_REGEX_CHARACTERS
from greenroom.worldbook.notes import Notes
from greenroom.worldbook.patterns import pattern_fault

MAX_WARNINGS = 50

_ENTRY_SETTINGS = (
    "automationId",
    "contextConfig",
    "searchRange",
    "keyRelative",
    "nonStoryActivatable",
    "advancedConditions",
    "loreBiasGroups",
)
_BOOK_SETTINGS = ("token_budget", "tokenBudget")


def warnings_about(book: Book, notes: Notes) -> list[str]:
    """`notes` has what reading the file has found so far."""
    regex_characters = 0
    for entry in book.entries:
        for cause in _causes(entry, book):
            notes.add(book.name, entry, cause)
        for key in (*entry.keys, *entry.secondary_keys):
            if key.lstrip().startswith("/"):
                regex_characters += len(key)
                if fault := _regex_cause(key, regex_characters):
                    notes.add(book.name, entry, fault)
    lines = [f'Lorebook "{book.name}": {cause}.' for cause in _book_causes(book.extra)]
    lines += notes.lines()
    if len(lines) > MAX_WARNINGS:
        lines[MAX_WARNINGS:] = [f"{len(lines) - MAX_WARNINGS:,} more warnings are not shown."]
    return lines


def _book_causes(extra: dict[str, Any]) -> Iterator[str]:
    if extra.get("enabled") is False:
        yield "it was switched off in the tool that saved it; here it is on in any chat that has it"
    for name in _BOOK_SETTINGS:
        if extra.get(name):
            yield f"its {name} is kept but not run, as a chat's books share one budget"


def _causes(entry: Entry, book: Book) -> Iterator[str]:
    for kind in sorted(code_kinds(entry.content)):
        if kind == "branches":
            yield "of each conditional, the model reads only the opening branch"
        else:
            yield f"kept, but not run and not sent to the model: {kind}"
    unknown = set().union(*map(unknown_macros, (entry.content, *entry.keys, *entry.secondary_keys)))
    for name in sorted(unknown):
        yield f"the macro {{{{{name}}}}} is unknown, and stays as it is written"
    if entry.content.startswith("@@"):
        for name in read_decorators(entry, v3=book.v3_decorators).ignored:
            yield f"the decorator {name[:40]} is kept but not run"
    if names := [name for name in _ENTRY_SETTINGS if entry.extra.get(name)]:
        yield f"kept but not run: {', '.join(names)}"
    if entry.position == "outlet":
        yield "an outlet has no place in the prompt here. Choose another position"
    if entry.character_filter and entry.character_filter.tags:
        yield "the character filter's tags are compared with the card's tags by name"


def _regex_cause(key: str, characters_so_far: int) -> str | None:
    if characters_so_far > MAX_REGEX_CHARACTERS:
        return f"regex keys past a book's first {MAX_REGEX_CHARACTERS:,} characters are not run"
    fault = None if "{{" in key else pattern_fault(key)
    return fault and f"a regex key {fault}"
