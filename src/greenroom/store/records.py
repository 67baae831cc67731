"""Anchored records: the one place where derived state follows the kept text."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from greenroom.store import changes, chats, messages
from greenroom.store.chats import ChatRow
from greenroom.store.prepared import Prepared
from greenroom.store.tables import kept, records
from greenroom.transcript.messages import Message
from greenroom.transcript.records import RUNNING, Record

IS_KEPT = sa.exists().where(
    kept.c.chat_id == records.c.chat_id,
    kept.c.position == records.c.last,
    kept.c.message_id == records.c.anchor_id,
)
_OF_KIND = (records.c.chat_id == sa.bindparam("chat"), records.c.kind == sa.bindparam("of_kind"))
_COLUMNS = records.c["kind", "anchor_id", "first", "last", "data", "blob", "id", "seen"]
_KEPT = sa.select(*_COLUMNS).where(
    *_OF_KIND, records.c.last.between(sa.bindparam("start"), sa.bindparam("end")), IS_KEPT
)
_NEWEST_FIRST = Prepared(_KEPT.order_by(records.c.last.desc()).limit(sa.bindparam("limit")))
_OLDEST_FIRST = Prepared(_KEPT.order_by(records.c.last).limit(sa.bindparam("limit")))
_SAME_PLACE = (
    *_OF_KIND,
    records.c.last == sa.bindparam("end"),
    records.c.anchor_id == sa.bindparam("anchor"),
    records.c.first == sa.bindparam("start"),
)
_ID_IN_PLACE = Prepared(sa.select(records.c.id).where(*_SAME_PLACE))
_CLEAR_PLACE = sa.delete(records).where(*_SAME_PLACE)
_INSERT = sa.insert(records)
# Spelt as the partial index spells it, or the database would not use that.
_HAS_SPAN = sa.text("first >= 0 AND first < last")


def latest(db: sa.Connection, chat_id: str, kind: str, last: int) -> Record | None:
    """The newest record of a kind on the kept path, up to position `last`."""
    row = _NEWEST_FIRST.first(db, chat=chat_id, of_kind=kind, start=0, end=last, limit=1)
    if row is None:
        return None
    record, seen = Record(*row[:-1]), row[-1]
    if record.first == RUNNING:
        record.changes = changes.on_path(db, chat_id, seen, record.last)
    return record


def pieces(
    db: sa.Connection, chat_id: str, kind: str, first: int, last: int, limit: int, newest: bool
) -> list[Record]:
    """The kept pieces that end between two positions, oldest first."""
    query = _NEWEST_FIRST if newest else _OLDEST_FIRST
    rows = query.all(db, chat=chat_id, of_kind=kind, start=first, end=last, limit=limit)
    return [Record(*row[:-1]) for row in (reversed(rows) if newest else rows)]


def save(db: sa.Connection, chat: ChatRow, new: Sequence[Record], seen: int) -> bool:
    """Stores all of the records or none. They were made from the chat as it was at `seen` edits.

    None is stored if any text that they read has changed since, or if one has been beaten to its
    place: that is what makes work that runs twice apply once.
    """
    edited = changes.positions_since(db, chat.id, seen) if seen != chat.edits else []
    anchors = {record.anchor for record in new}
    if (
        any(record.first <= position <= record.last for position in edited for record in new)
        or (seen != chat.edits and len(messages.by_ids(db, chat.id, anchors)) < len(anchors))
        or not all(_follows_current(db, chat.id, record) for record in new)
    ):
        return False
    _put(db, chat, new, chat.edits)
    return True


def commit(db: sa.Connection, chat: ChatRow, new: Sequence[Record], seen: int) -> None:
    """A turn's records, over whatever is in their place. They were made at `seen` edits.

    An edit during the turn does what it would have done after it: a piece over it goes, and a
    running record stays, as stale, unless it hangs on that message.
    """
    if seen != chat.edits and new:
        edited = changes.positions_since(db, chat.id, seen)
        present = messages.by_ids(db, chat.id, {record.anchor for record in new})

        def stands(record: Record) -> bool:
            first = record.last if record.first == RUNNING else record.first
            return record.anchor in present and not any(first <= at <= record.last for at in edited)

        new = list(filter(stands, new))
    _put(db, chat, new, seen)


def drop_over(db: sa.Connection, chat: ChatRow, message: Message) -> None:
    """Removes what hangs on a message, and the pieces that span it."""
    in_chat = records.c.chat_id == chat.id
    spanning = sa.select(
        records.c.kind, records.c.anchor_id, records.c.first, records.c.last
    ).where(
        in_chat, _HAS_SPAN, records.c.first <= message.position, records.c.last >= message.position
    )
    doomed = [
        Record(*row)
        for row in db.execute(spanning).all()
        if _descends_from(db, chat.id, row.anchor_id, message)
    ]
    db.execute(sa.delete(records).where(in_chat, records.c.anchor_id == message.id))
    if doomed:
        db.execute(_CLEAR_PLACE, [_place(chat.id, record) for record in doomed])
    # Redoing what was already paid for needs no new consent.
    if refund := sum(record.first <= chat.backlog_through for record in doomed):
        chats.update(db, chat, backfill_calls=chat.backfill_calls + refund)


def any_running_after(db: sa.Connection, chat_id: str, position: int) -> bool:
    after = (records.c.chat_id == chat_id, records.c.first == RUNNING, records.c.last > position)
    return bool(db.scalar(sa.select(sa.exists().where(*after))))


def _put(db: sa.Connection, chat: ChatRow, new: Sequence[Record], seen: int) -> None:
    if new:
        db.execute(_CLEAR_PLACE, [_place(chat.id, record) for record in new])
        db.execute(_INSERT, [_row(chat, record, seen) for record in new])


def _descends_from(db: sa.Connection, chat_id: str, message_id: str, ancestor: Message) -> bool:
    line = messages.climb(db, chat_id, message_id)
    if any(node.id == ancestor.id for node in line):
        return True
    joins_later = line[0].position > ancestor.position and messages.is_kept(
        db, chat_id, line[0].id, line[0].position
    )
    return joins_later and messages.is_kept(db, chat_id, ancestor.id, ancestor.position)


def _follows_current(db: sa.Connection, chat_id: str, record: Record) -> bool:
    if record.first == RUNNING and messages.is_kept(db, chat_id, record.anchor, record.last):
        current = latest(db, chat_id, record.kind, record.last)
        return (current.id if current else None) == record.replaces
    there = _ID_IN_PLACE.first(db, **_place(chat_id, record))
    return there is None or there[0] == record.replaces


def _place(chat_id: str, record: Record) -> dict[str, Any]:
    return {
        "chat": chat_id,
        "of_kind": record.kind,
        "anchor": record.anchor,
        "start": record.first,
        "end": record.last,
    }


def _row(chat: ChatRow, record: Record, seen: int) -> dict[str, Any]:
    return {
        "chat_id": chat.id,
        "owner": chat.owner,
        "kind": record.kind,
        "anchor_id": record.anchor,
        "first": record.first,
        "last": record.last,
        "id": record.id,
        "seen": seen,
        "data": record.data,
        "blob": record.blob,
    }
