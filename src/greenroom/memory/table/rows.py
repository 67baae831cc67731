"""The table's rules. Values in, values out."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict

from greenroom.memory.settings import Sheet
from greenroom.memory.table.syntax import Call, Refused, number_in
from greenroom.memory.words import words
from greenroom.transcript.records import Change

MOST_ROWS = 300
MOST_CELL_CHARACTERS = 1_000
_MOST_WORDS_IN_A_TOUCH_UP = 4

View = Mapping[str, Sequence[str]]
"""The table as a model saw it: by sheet, the ids of the rows in order."""
Span = tuple[int, int]


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Cell(_Value):
    text: str
    source: Span
    """The positions of the text that it was written from."""


class Row(_Value):
    id: str
    sheet: str
    cells: dict[str, Cell]


class Table(_Value):
    rows: tuple[Row, ...]
    """The least recently changed first."""
    read_through: int = -1
    """The position up to which the helper has written edits."""
    refused_at: int = -1
    refusals: tuple[str, ...] = ()
    """Why edits were refused, for the newest reply that had any refused."""

    def view(self) -> View:
        view: dict[str, list[str]] = {}
        for row in sorted(self.rows, key=lambda row: row.id):
            view.setdefault(row.sheet, []).append(row.id)
        return view


@dataclass(frozen=True, slots=True)
class Edit:
    """A call, with its row as an id, so that it means the same on any version of the table."""

    row: str
    sheet: str
    cells: dict[str, Cell] | None
    """None deletes the row."""
    inserts: bool


def resolve(
    calls: Iterable[Call], sheets: Sequence[Sheet], view: View, source: Span, stamp: str
) -> tuple[list[Edit], list[str]]:
    """The edits, and the reasons for those refused. New rows are named after `stamp`."""
    edits, refusals = [], []
    for number, call in enumerate(calls):
        try:
            sheet = sheets[_index(call.table, [sheet.name for sheet in sheets], "table")]
            cells = None if call.verb == "delete" else _cells(call, sheet, source)
            seen = view.get(sheet.name, ())
            if call.row is not None and not 0 <= call.row < len(seen):
                raise Refused(f"names row {call.row} of {sheet.name}, which was not there")
            row = f"{stamp}-{number:02}" if call.row is None else seen[call.row]
            edits.append(Edit(row, sheet.name, cells, call.row is None))
        except Refused as refusal:
            refusals.append(f"{call.verb}Row {refusal}")
    return edits, refusals


def apply(table: Table, edits: Iterable[Edit], protected: Collection[str]) -> Table:
    """A model cannot delete a `protected` row, which is one that the player has touched."""
    rows = {row.id: row for row in table.rows}
    for edit in edits:
        if edit.cells is None:
            if edit.row not in protected:
                rows.pop(edit.row, None)
        elif edit.inserts:
            new = Row(id=edit.row, sheet=edit.sheet, cells=_filled(edit.cells))
            if new.cells and not any(_says_the_same(new, row) for row in rows.values()):
                rows[new.id] = new
        elif old := rows.pop(edit.row, None):
            rows[old.id] = old.model_copy(update={"cells": _filled(old.cells | edit.cells)})
    while len(rows) > MOST_ROWS and (spare := [r for r in rows.values() if r.id not in protected]):
        [(fullest, _)] = Counter(row.sheet for row in spare).most_common(1)
        del rows[next(row.id for row in spare if row.sheet == fullest)]
    return table.model_copy(update={"rows": tuple(rows.values())})


def withdraw(table: Table, changes: Sequence[Change]) -> Table:
    """Empties the cells that came from text which is gone, whatever a repair then says."""
    rows = table.rows
    for change in changes:
        old, new = words(change.old or ""), words(change.new or "")
        rewritten = change.new is None or len(old ^ new) > _MOST_WORDS_IN_A_TOUCH_UP
        rows = tuple(_without(row, change, old - new, rewritten) for row in rows)
    return table.model_copy(update={"rows": rows})


def _without(row: Row, change: Change, removed: set[int], rewritten: bool) -> Row:
    def is_gone(cell: Cell) -> bool:
        first, last = cell.source
        if not first <= change.position <= last:
            return False
        # Once purged, deleted text can no longer say which cells were its own.
        purged = change.old is None and change.new is None
        return purged or (rewritten and first == last) or bool(words(cell.text) & removed)

    return row.model_copy(update={"cells": {n: c for n, c in row.cells.items() if not is_gone(c)}})


def _cells(call: Call, sheet: Sheet, source: Span) -> dict[str, Cell]:
    cells: dict[str, Cell] = {}
    for written, text in call.cells:
        column = sheet.columns[_index(written, sheet.columns, "column")]
        if column in cells and cells[column].text != text:
            raise Refused(f"gives {column} two values")
        if len(text) > MOST_CELL_CHARACTERS:
            raise Refused(f"has a cell of over {MOST_CELL_CHARACTERS:,} characters")
        cells[column] = Cell(text=text, source=source)
    return cells


def _index(written: str, names: Sequence[str], what: str) -> int:
    index = number_in(written)
    if index is None:
        folded = written.strip().casefold()
        index = next((at for at, name in enumerate(names) if name.casefold() == folded), -1)
    if not 0 <= index < len(names):
        raise Refused(f"names an unknown {what}")
    return index


def _filled(cells: dict[str, Cell]) -> dict[str, Cell]:
    return {column: cell for column, cell in cells.items() if cell.text}


def _says_the_same(new: Row, row: Row) -> bool:
    return new.sheet == row.sheet and all(
        column in row.cells and row.cells[column].text == cell.text
        for column, cell in new.cells.items()
    )
