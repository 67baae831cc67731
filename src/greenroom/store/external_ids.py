"""Chats and messages, by the ids that a caller has for them."""

from collections.abc import Collection

import sqlalchemy as sa

from greenroom.store.chats import ChatRow
from greenroom.store.tables import chats, messages

_CHAT = sa.select(chats).where(
    chats.c.owner == sa.bindparam("owner"), chats.c.external_id == sa.bindparam("name")
)
_PAIRS = sa.select(messages.c.external_id, messages.c.id).where(
    messages.c.chat_id == sa.bindparam("chat"), messages.c.external_id.is_not(None)
)


def chat(db: sa.Connection, owner: str, name: str, *, lock: bool = False) -> ChatRow | None:
    query = _CHAT.with_for_update() if lock else _CHAT
    row = db.execute(query, {"owner": owner, "name": name}).first()
    return ChatRow(**row._asdict()) if row else None


def message_ids(db: sa.Connection, chat_id: str, names: Collection[str]) -> dict[str, str]:
    """Our ids, by the caller's."""
    rows = db.execute(_PAIRS.where(messages.c.external_id.in_(names)), {"chat": chat_id})
    return {row.external_id: row.id for row in rows}


def named(db: sa.Connection, chat_id: str, ids: Collection[str]) -> set[str]:
    """Those of our messages that the caller has an id for."""
    return {row.id for row in db.execute(_PAIRS.where(messages.c.id.in_(ids)), {"chat": chat_id})}
