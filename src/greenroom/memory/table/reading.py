"""The table as it stands on the kept path: its record, and the edits of the replies since."""

import re
from dataclasses import dataclass, field

from pydantic import TypeAdapter, ValidationError

from greenroom.memory.settings import TableSettings
from greenroom.memory.table.rows import Table, View, apply, resolve
from greenroom.memory.table.syntax import Parsed, parse_edits
from greenroom.models.splitter import Splitter
from greenroom.prompt.layout import FENCE
from greenroom.store.path import KeptPath
from greenroom.transcript.corrections import Correction, Item, overlay
from greenroom.transcript.messages import Message
from greenroom.transcript.records import Change, Record

KIND = "memory_table"
SEEN = "memory_table_seen"
COLLECTION = "table"
DAMAGED = "A stored version of the memory table is damaged, so the one before it is used."

_VIEW: TypeAdapter[View] = TypeAdapter(View)
_SPEAKER_LABEL = re.compile(r"(?:.{1,80}[:：]\**)?")
_CUT_AT_A_LABEL = re.compile(r"(?:\**[^:：]{1,40}\**[:：].*)?")


@dataclass(slots=True)
class Standing:
    table: Table
    corrections: dict[str, Correction]
    saved_through: int = -1
    changes: tuple[Change, ...] = ()
    """Edits to older text that the table has not been repaired for."""
    damaged: Record | None = None
    pending: list[Message] = field(default_factory=list)
    """The messages after the record. Their edits are in `table`."""
    moved: bool = False
    """Those edits changed something."""

    @property
    def stale(self) -> bool:
        return bool(self.changes) and bool(self.table.rows)

    def items(self, table: Table | None = None) -> list[Item]:
        """A stale table is withheld, all but the rows that the player wrote."""
        rows = [
            row
            for row in (table or self.table).rows
            if table or not self.stale or self._is_rewritten(row.id)
        ]
        items = (
            {"id": row.id, "table": row.sheet, "cells": {n: c.text for n, c in row.cells.items()}}
            for row in rows
        )
        return [item for item in overlay(items, self.corrections) if item["cells"]]

    def _is_rewritten(self, row: str) -> bool:
        return row in self.corrections and "cells" in self.corrections[row].fields


def read_table(path: KeptPath, settings: TableSettings, limit: int, *, newest: bool) -> Standing:
    """Applies up to `limit` messages after the record: the next ones, or the `newest`."""
    standing = Standing(Table(rows=()), path.corrections(COLLECTION))
    record = path.latest(KIND)
    while record:
        try:
            standing.table = Table.model_validate(record.data)
        except ValidationError:
            standing.damaged = standing.damaged or record
            record = path.latest(KIND, record.last - 1)
        else:
            standing.saved_through = record.last
            standing.changes = record.changes if standing.table.rows else ()
            break
    first = standing.saved_through + 1
    standing.pending = (
        path.recent(limit=limit, first=first) if newest else path.messages(first, limit=limit)
    )
    replies = [message for message in standing.pending if message.role == "assistant"]
    for reply, details in zip(replies, path.details(replies), strict=True):
        parsed = edits_of(reply, details.raw)
        refusals = list(parsed.refusals)
        if parsed.calls:
            view = _seen_by(path, reply)
            view = standing.table.view() if view is None else view
            source = (reply.position, reply.position)
            edits, refused = resolve(parsed.calls, settings.sheets, view, source, stamp(reply))
            standing.table = apply(standing.table, edits, standing.corrections)
            standing.moved |= bool(edits)
            refusals += refused
        if refusals:
            refused_in = {"refused_at": reply.position, "refusals": tuple(refusals)}
            standing.table = standing.table.model_copy(update=refused_in)
    return standing


def stamp(message: Message) -> str:
    """Rows are named after their message, so every reader names them alike, and in order."""
    return f"{message.position:07}-{message.id[-8:]}"


def edits_of(reply: Message, raw: str) -> Parsed:
    """Those in the raw output, as long as the text is still the text that came with them."""
    parsed = parse_edits(raw)
    if parsed == Parsed():
        return parse_edits(reply.text)
    if raw_is_current(reply, raw):
        return parsed
    own = parse_edits(reply.text)
    return own if own.calls else Parsed((), ("the reply was edited after its edits were written",))


def raw_is_current(reply: Message, raw: str) -> bool:
    """Whether the reply's text is still what its raw output reads as."""
    splitter = Splitter((FENCE, "tableEdit"))
    splitter.feed(raw)
    splitter.flush()
    kept = "".join(reply.text.split())
    before, found, after = "".join(splitter.text.split()).partition(kept or " ")
    return bool(found and _SPEAKER_LABEL.fullmatch(before) and _CUT_AT_A_LABEL.fullmatch(after))


def _seen_by(path: KeptPath, reply: Message) -> View | None:
    for record in path.pieces(SEEN, reply.position, reply.position):
        try:
            return _VIEW.validate_python(record.data)
        except ValidationError:
            return {}  # Its row numbers mean nothing now, so they are refused.
    return None
