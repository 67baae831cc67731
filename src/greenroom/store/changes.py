"""The log of edits, from which a running record learns that it is stale and what changed.

An edit adds one row however long the chat is. No record is touched until it is read.
"""

from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from greenroom.store import chats, messages
from greenroom.store.chats import ChatRow
from greenroom.store.prepared import Prepared
from greenroom.store.tables import changes, kept, records
from greenroom.transcript.messages import Message
from greenroom.transcript.records import Change

_SINCE = (changes.c.chat_id == sa.bindparam("chat"), changes.c.number > sa.bindparam("seen"))
_HELD = (changes.c.deleted, changes.c.old_text.is_not(None))
_ANY_HELD = Prepared(
    sa.select(changes.c.number).where(changes.c.chat_id == sa.bindparam("chat"), *_HELD).limit(1)
)
_POSITIONS = Prepared(sa.select(changes.c.position).where(*_SINCE))
_ON_PATH = Prepared(
    sa.select(*changes.c["message_id", "position", "old_text", "deleted"])
    .join(
        kept,
        (kept.c.chat_id == changes.c.chat_id)
        & (kept.c.position == changes.c.via_position)
        & (kept.c.message_id == changes.c.via_id),
    )
    .where(*_SINCE, changes.c.position <= sa.bindparam("last"))
    .order_by(changes.c.number.desc())
)


def note_edit(db: sa.Connection, chat: ChatRow, message: Message) -> None:
    chats.update(db, chat, edits=chat.edits + 1)
    db.execute(sa.insert(changes), _row(chat, message))


def note_delete(
    db: sa.Connection, chat: ChatRow, message: Message, children: Sequence[Message]
) -> None:
    """A path no longer passes through the message, so its children carry its changes."""
    chats.update(db, chat, edits=chat.edits + 1, behind=True)  # On any branch, a purge is due.
    via_it = (changes.c.chat_id == chat.id, changes.c.via_id == message.id)
    carried = [row._asdict() for row in db.execute(sa.select(changes).where(*via_it))]
    db.execute(sa.delete(changes).where(*via_it))
    rows = [
        {**row, "via_id": child.id, "via_position": child.position, "deleted": True}
        for row in [*carried, _row(chat, message)]
        for child in children
    ]
    if rows:
        db.execute(sa.insert(changes), rows)


def holds_deleted_text(db: sa.Connection, chat_id: str) -> bool:
    return _ANY_HELD.first(db, chat=chat_id) is not None


def purge_deleted(db: sa.Connection, chat_id: str, quoting: Collection[str]) -> bool:
    """Deleted text is held only until the running records that read it have been repaired."""
    if not holds_deleted_text(db, chat_id):
        return False
    held = (changes.c.chat_id == chat_id, *_HELD)
    newest = sa.select(changes.c.via_id, sa.func.max(changes.c.number)).where(*held)
    for via, number in db.execute(newest.group_by(changes.c.via_id)).all():
        # Their older versions were never repaired, and may still quote it. Other branches did not.
        after_it = sa.select(messages.family(chat_id, via).c.id)
        unrepaired = (records.c.seen < number, records.c.anchor_id.in_(after_it))
        of_kinds = (records.c.chat_id == chat_id, records.c.kind.in_(quoting))
        db.execute(sa.delete(records).where(*of_kinds, *unrepaired))
    db.execute(sa.update(changes).where(*held).values(old_text=None))
    return True


def purge_unread(db: sa.Connection, chat_id: str, message: Message) -> None:
    """For a deleted message that no running record has read. Others may still await a repair."""
    its_own = sa.update(changes).filter_by(chat_id=chat_id, message_id=message.id)
    db.execute(its_own.values(old_text=None))


def on_path(db: sa.Connection, chat_id: str, seen: int, last: int) -> tuple[Change, ...]:
    """The net change to each kept message up to `last`, since the chat had `seen` edits."""
    earliest = {row[0]: row for row in _ON_PATH.all(db, chat=chat_id, seen=seen, last=last)}
    if not earliest:
        return ()
    now = messages.by_ids(db, chat_id, earliest)
    found = []
    for message_id, position, old, deleted in earliest.values():
        new = None if deleted else _visible(now[message_id])
        if deleted or new != old:
            found.append(Change(message_id, position, old, new))
    return tuple(sorted(found, key=lambda change: change.position))


def positions_since(db: sa.Connection, chat_id: str, seen: int) -> list[int]:
    """Where anything was edited or deleted, on any branch."""
    return [position for [position] in _POSITIONS.all(db, chat=chat_id, seen=seen)]


def only_edited(db: sa.Connection, chat: ChatRow, seen: int, message_id: str) -> bool:
    """Whether each change since the chat had `seen` edits was an edit of that message."""
    its_own = (*_SINCE, changes.c.message_id == message_id, ~changes.c.deleted)
    count = sa.select(sa.func.count()).where(*its_own)
    return db.scalar(count, {"chat": chat.id, "seen": seen}) == chat.edits - seen


def texts_as_seen(
    db: sa.Connection, chat_id: str, seen: int, ids: Collection[str]
) -> dict[str, Message]:
    """Those messages as they read when the chat had `seen` edits, without the deleted ones."""
    found = messages.by_ids(db, chat_id, ids)
    query = sa.select(changes).where(*_SINCE).order_by(changes.c.number.desc())
    for row in db.execute(query, {"chat": chat_id, "seen": seen}):
        if row.message_id in found and row.old_text is not None:
            found[row.message_id].text = row.old_text
    return found


def _visible(message: Message) -> str | None:
    return None if message.hidden else message.text


def _row(chat: ChatRow, message: Message) -> dict[str, Any]:
    return {
        "chat_id": chat.id,
        "owner": chat.owner,
        "number": chat.edits,
        "via_id": message.id,
        "via_position": message.position,
        "message_id": message.id,
        "position": message.position,
        "deleted": False,
        "old_text": _visible(message),
    }
