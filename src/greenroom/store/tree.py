"""Changing the message tree. The caller holds the chat's lock."""

import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from greenroom.store import changes, chats, corrections, messages, records, tables
from greenroom.store.chats import ChatRow
from greenroom.store.tables import kept
from greenroom.transcript.ids import new_id
from greenroom.transcript.messages import Message, NewMessage, Swipes

_INSERT_MESSAGE = sa.insert(tables.messages)
_INSERT_KEPT = sa.insert(kept)
_DROP_KEPT_AFTER = sa.delete(kept).where(
    kept.c.chat_id == sa.bindparam("chat"), kept.c.position > sa.bindparam("after")
)
_THE_MESSAGE = (tables.messages.c.chat_id == sa.bindparam("chat")) & (
    tables.messages.c.id == sa.bindparam("message")
)
_UPDATE_MESSAGE = sa.update(tables.messages).where(_THE_MESSAGE)
_BATCH = 2_000
_LONG_BRANCH = 100


def add(
    db: sa.Connection,
    chat: ChatRow,
    parent: Message | None,
    new: NewMessage,
    *,
    keep: bool = True,
    turn_id: str | None = None,
) -> Message:
    """Adds a child of `parent`. With `keep` it becomes the leaf; the parent must then be kept."""
    position = parent.position + 1 if parent else 0
    row = _row(chat, parent.id if parent else None, position, chat.numbered, new, turn_id)
    db.execute(_INSERT_MESSAGE, row)
    if keep:
        # What is played after a rewind into an import is no part of its backlog.
        backlog = min(chat.backlog_through, position - 1)
        counts = {"numbered": chat.numbered + 1, "backlog_through": backlog}
        _keep(db, chat, position - 1, [(position, row["id"])], row["id"], **counts)
    else:
        chats.update(db, chat, numbered=chat.numbered + 1)
    return Message(
        row["id"], row["parent_id"], position, new.role, new.name, new.text,
        new.hidden, new.status, row["created"],
    )  # fmt: skip


def extend(db: sa.Connection, chat: ChatRow, places: Iterable[Swipes]) -> None:
    """Adds many messages after the leaf."""
    leaf = messages.find(db, chat.id, chat.leaf_id)
    start, parent, number = leaf.position + 1 if leaf else 0, chat.leaf_id, chat.numbered
    rows: list[dict[str, Any]] = []
    steps = []
    for position, place in enumerate(places, start):
        if len(rows) >= _BATCH:
            db.execute(_INSERT_MESSAGE, rows)
            rows = []
        options = [
            _row(chat, parent, position, number + offset, option, None)
            for offset, option in enumerate(place.options)
        ]
        rows += options
        number += len(options)
        parent = options[place.kept]["id"]
        steps.append((position, parent))
    if rows:
        db.execute(_INSERT_MESSAGE, rows)
        _keep(db, chat, start - 1, steps, parent, numbered=number)


def select(db: sa.Connection, chat: ChatRow, message: Message | None) -> int:
    """Makes `message` the leaf, and returns the first position that may now be different."""
    line = messages.climb(db, chat.id, message.id) if message else []
    shared = -1
    if line and messages.is_kept(db, chat.id, line[0].id, line[0].position):
        shared = line.pop(0).position
    steps = [(node.position, node.id) for node in line]
    # A long branch that comes back may never have been caught up on, like an import.
    backlog = steps[-1][0] if len(steps) > _LONG_BRANCH and chat.digest else chat.backlog_through
    _keep(db, chat, shared, steps, message.id if message else None, backlog_through=backlog)
    return shared + 1


def newest_leaf(db: sa.Connection, chat: ChatRow, message: Message) -> Message:
    """Where the story had got to after `message`: its most recently added descendant."""
    below = messages.family(chat.id, message.id)
    leaf = db.execute(sa.select(below.c.id).order_by(below.c.number.desc()).limit(1)).scalar_one()
    return messages.get(db, chat.id, leaf)


def edit(db: sa.Connection, chat: ChatRow, message: Message, **values: Any) -> Message:
    """Changes a message in place. What was derived from its old text goes, or becomes stale."""
    edited = replace(message, **{k: v for k, v in values.items() if k in Message.__slots__})
    if (edited.text, edited.hidden) != (message.text, message.hidden):
        records.drop_over(db, chat, message)
        changes.note_edit(db, chat, message)
        _touch(db, chat, revision=chat.revision + (message.id == chat.leaf_id))
    amend(db, chat, message.id, **values)
    return edited


def amend(db: sa.Connection, chat: ChatRow, message_id: str, **values: Any) -> None:
    """Writes to a message that nothing has read yet, such as a reply that is still streaming."""
    db.execute(_UPDATE_MESSAGE, {"chat": chat.id, "message": message_id, **values})


def delete(db: sa.Connection, chat: ChatRow, message: Message) -> None:
    """Removes one message and every copy of its text. What followed it moves up."""
    children = messages.children(db, chat.id, message.id)
    records.drop_over(db, chat, message)
    corrections.drop_on(db, chat, message)
    changes.note_delete(db, chat, message, children)
    if not records.any_running_after(db, chat.id, message.position):
        changes.purge_unread(db, chat.id, message)
    elif not chat.started:
        chats.update(db, chat, started=True)  # The purge must not wait until it is played.
    texts = tables.prompt_texts
    db.execute(
        sa.delete(texts).where(
            texts.c.chat_id == chat.id,
            texts.c.first <= message.position,
            texts.c.last >= message.position,
        )
    )
    if message.id == chat.leaf_id:
        swipes = messages.children(db, chat.id, message.parent)
        others = [
            other for other in swipes if other.id != message.id and other.role == message.role
        ]
        select(db, chat, others[-1] if others else messages.find(db, chat.id, message.parent))
    elif db.execute(
        sa.delete(kept).filter_by(chat_id=chat.id, position=message.position, message_id=message.id)
    ).rowcount:
        _touch(db, chat, length=chat.length - 1)
    for child in children:
        amend(db, chat, child.id, parent_id=message.parent)
    db.execute(
        sa.delete(tables.messages).where(_THE_MESSAGE), {"chat": chat.id, "message": message.id}
    )


def _row(
    chat: ChatRow, parent: str | None, position: int, number: int, new: NewMessage, turn: str | None
) -> dict[str, Any]:
    return {
        "chat_id": chat.id,
        "owner": chat.owner,
        "id": new_id(),
        "parent_id": parent,
        "position": position,
        "number": number,
        "role": new.role,
        "name": new.name,
        "text": new.text,
        "hidden": new.hidden,
        "status": new.status,
        "created": time.time() if new.created is None else new.created,
        "turn_id": turn,
        "external_id": new.external_id,
        "reasoning": new.reasoning,
        "raw": new.raw,
        "extra": dict(new.extra),
    }


def _keep(
    db: sa.Connection,
    chat: ChatRow,
    after: int,
    steps: list[tuple[int, Any]],
    leaf: str | None,
    **values: Any,
) -> None:
    """Replaces the kept path beyond position `after`."""
    dropped = db.execute(_DROP_KEPT_AFTER, {"chat": chat.id, "after": after}).rowcount
    if steps:
        row = {"chat_id": chat.id, "owner": chat.owner}
        db.execute(_INSERT_KEPT, [{**row, "position": at, "message_id": id_} for at, id_ in steps])
    _touch(
        db,
        chat,
        leaf_id=leaf,
        length=chat.length - dropped + len(steps),
        revision=chat.revision + 1,
        **values,
    )


def _touch(db: sa.Connection, chat: ChatRow, **values: Any) -> None:
    chats.update(db, chat, behind=True, updated=time.time(), **values)
