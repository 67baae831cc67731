"""The `<tableEdit>` syntax. One pass, in time linear in the text."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from greenroom.models.splitter import split_whole

Verb = Literal["insert", "update", "delete"]
Cells = tuple[tuple[str, str], ...]
MOST_CALLS = 100

_TAG = re.compile(r"<(/?)tableEdit ?>", re.IGNORECASE)
_CALL = re.compile(r"(insert|update|delete)_?row[ \t]{0,9}[(（]", re.IGNORECASE | re.ASCII)
_SPACE = re.compile(r"\s*")
_BARE = re.compile(r"[^,，、:：(){}（）｛｝\n]*")
_BARE_VALUE = re.compile(r"[^,，{}｛｝\n]*")
_COMMA, _COLON, _OPEN, _SHUT, _END = ",，、", ":：", "{｛", "}｝", ")）"
_CLOSERS = {'"': '"”', "“": '”"', "”": '”"', "'": "'’", "‘": "’'", "＂": "＂", "「": "」"}
_ESCAPE = re.compile(r"""\\(["'\\])""")
# Models leave quotes inside a cell unescaped, so a quote ends a cell only before the next one.
_AFTER_A_CELL = re.compile(
    r"""\s{0,200}(?:[,，]?\s{0,200}[}｝]\s{0,200}[,，]?\s{0,9}[)）]"""
    r"""|[,，、]\s{0,200}["“”'‘＂]?[\w -]{1,60}["“”'’＂]?\s{0,9}[:：])"""
)


@dataclass(frozen=True, slots=True)
class Call:
    verb: Verb
    table: str
    """A number or a name, as written. So are the columns in `cells`."""
    row: int | None = None
    cells: Cells = ()


@dataclass(frozen=True, slots=True)
class Parsed:
    calls: tuple[Call, ...] = ()
    refusals: tuple[str, ...] = ()
    """Why each other call was refused. They quote no cell."""


class Refused(ValueError):
    """A call that does not have exactly one meaning."""


def parse_edits(output: str) -> Parsed:
    """The calls in a model's output, outside its reasoning."""
    if not _TAG.search(output):
        return Parsed()
    calls: list[Call] = []
    refusals: list[str] = []
    for block in _blocks(split_whole(output).text):
        at = 0
        while opening := _CALL.search(block, at):
            if len(calls) + len(refusals) >= MOST_CALLS:
                return Parsed(tuple(calls), (*refusals, f"a reply may make {MOST_CALLS} edits"))
            verb: Verb = opening[1].lower()  # type: ignore[assignment]
            reader = _Reader(block, opening.end())
            try:
                calls.append(_call(verb, reader.arguments()))
            except Refused as refusal:
                refusals.append(f"{verb}Row {refusal}")
            at = reader.at
    return Parsed(tuple(calls), tuple(refusals))


def number_in(text: str) -> int | None:
    plain = unicodedata.normalize("NFKC", text).strip()
    return int(plain) if re.fullmatch(r"-?[0-9]{1,9}", plain) else None


def _blocks(text: str) -> Iterator[str]:
    """One that is not closed runs to the next tag, or to the end."""
    parts = _TAG.split(text)
    yield from (body for slash, body in zip(parts[1::2], parts[2::2], strict=True) if not slash)


def _call(verb: Verb, arguments: list[str | Cells]) -> Call:
    cells: Cells = ()
    if verb != "delete":
        if not arguments or isinstance(last := arguments.pop(), str) or not last:
            raise Refused("has no cells")
        cells = last
    places = [argument for argument in arguments if isinstance(argument, str)]
    if len(places) < len(arguments) or len(places) > (1 if verb == "insert" else 2):
        raise Refused("has too many arguments")
    if not places or not places[0]:
        raise Refused("names no table")
    if verb == "insert":
        return Call(verb, places[0], None, cells)
    row = number_in(places[1]) if len(places) == 2 else None
    if row is None:
        raise Refused("has no row number")
    if row < 0:
        raise Refused("has a negative row number")
    return Call(verb, places[0], row, cells)


class _Reader:
    """Reads one call's arguments. It only moves forward, even when it refuses."""

    def __init__(self, text: str, at: int) -> None:
        self._text, self.at = text, at

    def arguments(self) -> list[str | Cells]:
        found: list[str | Cells] = []
        while not self._take(_END):
            found.append(self._cells() if self._take(_OPEN) else self._word())
            if not self._take(_COMMA) and not self._sees(_END):
                raise Refused("is not closed")
        return found

    def _cells(self) -> Cells:
        cells = []
        while not self._take(_SHUT):
            column = self._word()
            if not self._take(_COLON):
                raise Refused("has a cell without a column")
            cells.append((column, self._value()))
            if not self._take(_COMMA) and not self._sees(_SHUT):
                raise Refused("is not closed")
        return tuple(cells)

    def _word(self) -> str:
        return self._quoted(None) if self._sees("".join(_CLOSERS)) else self._bare(_BARE)

    def _value(self) -> str:
        if self._sees("".join(_CLOSERS)):
            return self._quoted(_AFTER_A_CELL)
        value = self._bare(_BARE_VALUE)
        return "" if value in ("null", "undefined") else value

    def _bare(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self._text, self.at)
        assert match  # It may be empty.
        self.at = match.end()
        return match[0].strip()

    def _quoted(self, followed_by: re.Pattern[str] | None) -> str:
        text, start = self._text, self.at + 1
        marks = re.compile(rf"\\.|[{_CLOSERS[text[self.at]]}]|\n(?=[ \t]{{0,9}}\w{{6}}Row\()")
        for mark in marks.finditer(text, start):
            if mark[0] == "\n":  # The next call: a lost quote must not swallow it.
                self.at = mark.end()
                raise Refused("has a quote that is not closed")
            if len(mark[0]) == 1 and (not followed_by or followed_by.match(text, mark.end())):
                self.at = mark.end()
                return _ESCAPE.sub(r"\1", text[start : mark.start()])
        self.at = len(text)
        raise Refused("has a quote that is not closed")

    def _sees(self, characters: str) -> bool:
        self._bare(_SPACE)
        return self.at < len(self._text) and self._text[self.at] in characters

    def _take(self, characters: str) -> bool:
        seen = self._sees(characters)
        self.at += seen
        return seen
