"""The table as it stands on the kept path: its record, and the edits of the replies since."""

import re
from dataclasses import dataclass, field

import sqlalchemy as sa
from pydantic import TypeAdapter, ValidationError

from greenroom.memory.settings import TableSettings
from greenroom.memory.table.rows import Table, View, apply, resolve
from greenroom.memory.table.syntax import Parsed, parse_edits
from greenroom.models.splitter import split_whole
from greenroom.prompt.layout import FENCE
from greenroom.slots.play import Play
from greenroom.store.path import KeptPath
from greenroom.store.prepared import Prepared
from greenroom.store.tables import kept, messages
from greenroom.transcript.corrections import Correction, Item, overlay
from greenroom.transcript.messages import Message
from greenroom.transcript.records import Change, Record

KIND = "memory_table"
SEEN = "memory_table_seen"
COLLECTION = "table"
DAMAGED = "A stored version of the memory table is damaged, so the one before it is used."

_PAGE = 1_000
_UNSAVED_MESSAGES = 64
# Most chats have no edits, and every turn asks.
_REPLIES_WITH_EDITS = Prepared(
    sa.select(kept.c.position, messages.c.id, messages.c.text, messages.c.raw)
    .join(messages, (messages.c.chat_id == kept.c.chat_id) & (messages.c.id == kept.c.message_id))
    .where(
        kept.c.chat_id == sa.bindparam("chat"),
        kept.c.position.between(sa.bindparam("first"), sa.bindparam("last")),
        messages.c.role == "assistant",
        ~messages.c.hidden,
        messages.c.raw.icontains("<tableEdit") | messages.c.text.icontains("<tableEdit"),
    )
    .order_by(kept.c.position)
)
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
    """A page of the messages after the record. Their edits are in `table`."""
    moved: bool = False
    """Edits were applied on top of the record."""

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


def read_table(
    path: KeptPath,
    play: Play,
    settings: TableSettings,
    *,
    paged: bool = False,
    corrections: dict[str, Correction] | None = None,
) -> Standing:
    """Applies the newest replies after the record or, if `paged`, the next page of them."""
    if corrections is None:
        corrections = path.corrections(COLLECTION)
    standing = Standing(Table(rows=()), corrections)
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
    first, last = standing.saved_through + 1, play.tip.position if play.tip else -1
    if paged:
        standing.pending = path.messages(first, limit=_PAGE)
        last = standing.pending[-1].position if standing.pending else -1
    else:
        first = max(first, last - _UNSAVED_MESSAGES)
    span = {"chat": play.chat.id, "first": first, "last": last}
    for position, reply_id, text, raw in _REPLIES_WITH_EDITS.all(path.db, **span):
        parsed = edits_of(text, raw)
        refusals = list(parsed.refusals)
        if parsed.calls:
            view = _seen_by(path, position)
            view = standing.table.view() if view is None else view
            source = (position, position)
            edits, refused = resolve(
                parsed.calls, settings.sheets, view, source, stamp(position, reply_id)
            )
            standing.table = apply(standing.table, edits, standing.corrections)
            standing.moved |= bool(edits)
            refusals += refused
        if refusals:
            refused_in = {"refused_at": position, "refusals": tuple(refusals)}
            standing.table = standing.table.model_copy(update=refused_in)
    return standing


def stamp(position: int, message_id: str) -> str:
    """Rows are named after their message, so every reader names them alike, and in order."""
    return f"{position:07}-{message_id[-8:]}"


def edits_of(text: str, raw: str) -> Parsed:
    """Those in the raw output, as long as the text is still the text that came with them."""
    parsed = parse_edits(raw)
    if parsed == Parsed():
        return parse_edits(text)
    if raw_is_current(text, raw):
        return parsed
    own = parse_edits(text)
    return own if own.calls else Parsed((), ("the reply was edited after its edits were written",))


def raw_is_current(text: str, raw: str) -> bool:
    """Whether the reply's text is still what its raw output reads as."""
    prose = split_whole(raw, FENCE, "tableEdit").text
    shown = "".join(text.split())
    before, found, after = "".join(prose.split()).partition(shown or " ")
    return bool(found and _SPEAKER_LABEL.fullmatch(before) and _CUT_AT_A_LABEL.fullmatch(after))


def _seen_by(path: KeptPath, position: int) -> View | None:
    for record in path.pieces(SEEN, position, position):
        try:
            return _VIEW.validate_python(record.data)
        except ValidationError:
            return {}  # Its row numbers mean nothing now, so they are refused.
    return None
