"""Reading the message tree."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from greenroom.errors import NotFound
from greenroom.store.prepared import Prepared
from greenroom.store.tables import kept, messages
from greenroom.transcript.messages import Message, NewMessage, Swipes

END = 2**31 - 1
"""Past every position."""

_FIELDS = ("id", "parent_id", "position", "role", "name", "text", "hidden", "status", "created")
_COLUMNS = tuple(messages.c[name] for name in _FIELDS)
_IN_CHAT = messages.c.chat_id == sa.bindparam("chat")
_KEPT_MESSAGES = kept.join(
    messages, (messages.c.chat_id == kept.c.chat_id) & (messages.c.id == kept.c.message_id)
)
_BY_ID = Prepared(sa.select(*_COLUMNS).where(_IN_CHAT, messages.c.id == sa.bindparam("id")))
_BY_IDS = sa.select(*_COLUMNS).where(_IN_CHAT, messages.c.id.in_(sa.bindparam("ids")))
_IN_SPAN = (
    kept.c.chat_id == sa.bindparam("chat"),
    kept.c.position.between(sa.bindparam("first"), sa.bindparam("last")),
)
_SPAN = sa.select(*_COLUMNS).select_from(_KEPT_MESSAGES).where(*_IN_SPAN)
_OLDEST_FIRST = Prepared(_SPAN.order_by(kept.c.position).limit(sa.bindparam("limit")))
_NEWEST_FIRST = Prepared(_SPAN.order_by(kept.c.position.desc()).limit(sa.bindparam("limit")))
_COUNT = Prepared(sa.select(sa.func.count()).select_from(kept).where(*_IN_SPAN))
_SIBLINGS = sa.select(*_COLUMNS).where(_IN_CHAT).order_by(messages.c.number)
_CHILDREN = Prepared(_SIBLINGS.where(messages.c.parent_id == sa.bindparam("parent")))
_ROOTS = Prepared(_SIBLINGS.where(messages.c.parent_id.is_(None)))
_KEPT_AT = Prepared(
    sa.select(kept.c.message_id).where(
        kept.c.chat_id == sa.bindparam("chat"), kept.c.position == sa.bindparam("position")
    )
)


@dataclass(frozen=True, slots=True)
class Details:
    """What a reader sees of a message beyond its text."""

    reasoning: str
    raw: str
    turn: str | None
    swipes: tuple[str, ...]
    """The ids of its alternatives, its own among them, oldest first."""


def find(db: sa.Connection, chat_id: str, message_id: str | None) -> Message | None:
    row = _BY_ID.first(db, chat=chat_id, id=message_id) if message_id else None
    return Message(*row) if row else None


def get(db: sa.Connection, chat_id: str, message_id: str) -> Message:
    message = find(db, chat_id, message_id)
    if message is None:
        raise NotFound(f"This chat has no message {message_id!r}. List its messages for their ids.")
    return message


def by_ids(db: sa.Connection, chat_id: str, ids: Collection[str]) -> dict[str, Message]:
    rows = db.execute(_BY_IDS, {"chat": chat_id, "ids": list(ids)}).all() if ids else ()
    return {row.id: Message(*row) for row in rows}


def is_kept(db: sa.Connection, chat_id: str, message_id: str, position: int) -> bool:
    row = _KEPT_AT.first(db, chat=chat_id, position=position)
    return row is not None and row[0] == message_id


def newest(
    db: sa.Connection, chat_id: str, limit: int, first: int = 0, last: int = END
) -> list[Message]:
    """The end of that span of the kept path, oldest first."""
    rows = _NEWEST_FIRST.all(db, chat=chat_id, first=first, last=last, limit=limit)
    return [Message(*row) for row in reversed(rows)]


def oldest(
    db: sa.Connection, chat_id: str, limit: int, first: int = 0, last: int = END
) -> list[Message]:
    rows = _OLDEST_FIRST.all(db, chat=chat_id, first=first, last=last, limit=limit)
    return [Message(*row) for row in rows]


def by_player(db: sa.Connection, chat_id: str, back: int) -> Message | None:
    """One of the player's kept messages, counting the newest as 1."""
    query = _NEWEST_FIRST.query.where(messages.c.role == "user").offset(min(back, END) - 1)
    row = db.execute(query, {"chat": chat_id, "first": 0, "last": END, "limit": 1}).first()
    return Message(*row) if row else None


def count(db: sa.Connection, chat_id: str, first: int, last: int) -> int:
    [[found]] = _COUNT.all(db, chat=chat_id, first=first, last=last)
    return int(found)


def containing(db: sa.Connection, chat_id: str, words: str, limit: int, last: int) -> list[Message]:
    """The newest kept messages that hold `words`, in any letter case; newest first."""
    query = _NEWEST_FIRST.query.where(messages.c.text.icontains(words, autoescape=True))
    rows = db.execute(query, {"chat": chat_id, "first": 0, "last": last, "limit": limit})
    return [Message(*row) for row in rows]


def branch_points(db: sa.Connection, chat_id: str, limit: int) -> list[Message]:
    """The newest messages that have an alternative, on any branch; oldest first."""
    parent = sa.func.coalesce(messages.c.parent_id, "")
    forks = sa.select(parent).where(_IN_CHAT).group_by(messages.c.parent_id)
    query = sa.select(*_COLUMNS).where(_IN_CHAT, parent.in_(forks.having(sa.func.count() > 1)))
    rows = db.execute(query.order_by(messages.c.number.desc()).limit(limit), {"chat": chat_id})
    return [Message(*row) for row in reversed(rows.all())]


def children(db: sa.Connection, chat_id: str, parent: str | None) -> list[Message]:
    rows = (_ROOTS if parent is None else _CHILDREN).all(db, chat=chat_id, parent=parent)
    return [Message(*row) for row in rows]


def family(chat_id: str, message_id: str) -> sa.CTE:
    """The `id` and `number` of a message and of all that descends from it."""
    node = sa.select(messages.c.id, messages.c.number).where(messages.c.chat_id == chat_id)
    start = node.where(messages.c.id == message_id).cte(recursive=True, nesting=True)
    return start.union_all(node.where(messages.c.parent_id == start.c.id))


def climb(db: sa.Connection, chat_id: str, message_id: str) -> list[sa.Row[Any]]:
    """The ids and positions from a message up to where it meets the kept path, root first."""
    node = (messages.c.id, messages.c.parent_id, messages.c.position)
    start = sa.select(*node).where(_IN_CHAT, messages.c.id == message_id).cte(recursive=True)
    on_path = sa.exists().where(
        kept.c.chat_id == sa.bindparam("chat"),
        kept.c.position == start.c.position,
        kept.c.message_id == start.c.id,
    )
    line = start.union_all(
        sa.select(*node).where(_IN_CHAT, messages.c.id == start.c.parent_id, ~on_path)
    )
    return list(db.execute(sa.select(line).order_by(line.c.position), {"chat": chat_id}))


def details(db: sa.Connection, chat_id: str, page: Sequence[Message]) -> list[Details]:
    if not page:
        return []
    columns = messages.c["id", "parent_id", "role", "number", "reasoning", "raw", "turn_id"]
    parents = {message.parent for message in page}
    # Two queries, since an OR over the roots would keep SQLite from using the index.
    conditions: list[sa.ColumnElement[bool]] = [messages.c.parent_id.in_(parents - {None})]
    if None in parents:
        conditions.append(messages.c.parent_id.is_(None))
    rows = {
        row.id: row
        for condition in conditions
        for row in db.execute(sa.select(*columns).where(_IN_CHAT, condition), {"chat": chat_id})
    }
    swipes = defaultdict(list)
    for row in sorted(rows.values(), key=lambda row: row.number):
        swipes[row.parent_id, row.role].append(row.id)
    return [
        Details(row.reasoning, row.raw, row.turn_id, tuple(swipes[row.parent_id, row.role]))
        for row in (rows[message.id] for message in page)
    ]


def with_swipes(db: sa.Connection, chat_id: str) -> list[Swipes]:
    """The whole kept path, each message with its alternatives."""
    alternatives = defaultdict(list)
    rows = {}
    query = sa.select(messages).where(_IN_CHAT).order_by(messages.c.number)
    for row in db.execute(query, {"chat": chat_id}):
        rows[row.id] = row
        alternatives[row.parent_id, row.role].append(row)
    path = sa.select(kept.c.message_id).filter_by(chat_id=chat_id).order_by(kept.c.position)
    places = []
    for message_id in db.scalars(path):
        chosen = rows[message_id]
        options = alternatives[chosen.parent_id, chosen.role]
        places.append(Swipes(tuple(map(_portable, options)), options.index(chosen)))
    return places


def _portable(row: sa.Row[Any]) -> NewMessage:
    return NewMessage(
        role=row.role,
        name=row.name,
        text=row.text,
        hidden=row.hidden,
        status=row.status,
        created=row.created,
        reasoning=row.reasoning,
        raw=row.raw,
        external_id=row.external_id,
        extra=row.extra,
    )
