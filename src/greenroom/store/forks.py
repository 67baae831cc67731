"""Copying the path to a message, with all that was derived on it, into a new chat."""

import time
from dataclasses import replace

import sqlalchemy as sa

from greenroom.store import changes, chats, messages, tables
from greenroom.store.chats import ChatRow
from greenroom.store.tables import kept
from greenroom.transcript.ids import new_id
from greenroom.transcript.messages import Message


def fork(db: sa.Connection, source: ChatRow, at: Message | None, title: str) -> ChatRow:
    """Messages keep their ids, so records that name them stay true in the copy."""
    chat = replace(
        source,
        id=new_id(),
        title=title,
        leaf_id=at.id if at else None,
        turn_id=None,
        started=False,
        behind=True,
        backfill_confirmed=False,
        failures={},
        forked_from=source.id,
        digest=None,
        external_id=None,
        created=time.time(),
        updated=time.time(),
    )
    chats.create(db, chat)

    def copy(table: sa.Table, *conditions: sa.ColumnElement[bool]) -> None:
        own = {"chat_id": sa.literal(chat.id), "turn_id": sa.null()}
        columns = [own.get(column.name, column) for column in table.c]
        rows = sa.select(*columns).where(table.c.chat_id == source.id, *conditions)
        db.execute(sa.insert(table).from_select(list(table.c), rows))

    def on_new_path(message_id: sa.Column[str], position: sa.Column[int]) -> sa.Exists:
        return sa.exists().where(
            kept.c.chat_id == chat.id, kept.c.position == position, kept.c.message_id == message_id
        )

    line = messages.climb(db, source.id, at.id) if at else []
    if line and messages.is_kept(db, source.id, line[0].id, line[0].position):
        copy(kept, kept.c.position <= line.pop(0).position)
    if line:
        row = {"chat_id": chat.id, "owner": chat.owner}
        steps = [{**row, "position": node.position, "message_id": node.id} for node in line]
        db.execute(sa.insert(kept), steps)
    copy(tables.messages, on_new_path(tables.messages.c.id, tables.messages.c.position))
    copy(tables.records, on_new_path(tables.records.c.anchor_id, tables.records.c.last))
    copy(tables.changes, on_new_path(tables.changes.c.via_id, tables.changes.c.via_position))
    hung = tables.corrections.c
    copy(tables.corrections, hung.anchor_id.is_(None) | on_new_path(hung.anchor_id, hung.position))
    copy(tables.chat_content)
    copy(tables.chat_headers)
    chats.update(
        db,
        chat,
        length=messages.count(db, chat.id, 0, messages.END),
        backlog_through=min(source.backlog_through, at.position if at else -1),
        started=changes.holds_deleted_text(db, chat.id),  # Its purge must not wait for a turn.
    )
    return chat
