"""Storing the player's corrections. One that adds an item hangs on a message; the rest do not."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from functools import lru_cache

import sqlalchemy as sa
from pydantic import TypeAdapter, ValidationError

from greenroom.store.chats import ChatRow
from greenroom.store.prepared import Prepared
from greenroom.store.tables import corrections, kept
from greenroom.transcript.corrections import Correction
from greenroom.transcript.messages import Message

_STORED = TypeAdapter(Correction)
_VISIBLE = (
    sa.select(corrections.c.collection, sa.cast(corrections.c.data, sa.Text))
    .where(
        corrections.c.chat_id == sa.bindparam("chat"),
        corrections.c.anchor_id.is_(None)
        | sa.exists().where(
            kept.c.chat_id == corrections.c.chat_id,
            kept.c.position == corrections.c.position,
            kept.c.message_id == corrections.c.anchor_id,
            kept.c.position <= sa.bindparam("last"),
        ),
    )
    .order_by(corrections.c.item_id)
)


@lru_cache(maxsize=64)
def _visible_in(*collections: str) -> Prepared:
    return Prepared(_VISIBLE.where(corrections.c.collection.in_([*map(sa.literal, collections)])))


def visible(db: sa.Connection, chat_id: str, collection: str, last: int) -> dict[str, Correction]:
    return visible_in(db, chat_id, [collection], last)[collection]


def visible_in(
    db: sa.Connection, chat_id: str, collections: Iterable[str], last: int
) -> dict[str, dict[str, Correction]]:
    found: dict[str, dict[str, Correction]] = {name: {} for name in collections}
    for name, stored in _visible_in(*found).all(db, chat=chat_id, last=last):
        with suppress(ValidationError):  # A damaged one must not hide the rest. Doctor reports it.
            correction = _STORED.validate_json(stored)
            found[name][correction.item] = correction
    return found


def put(
    db: sa.Connection,
    chat: ChatRow,
    collection: str,
    correction: Correction,
    anchor: Message | None = None,
) -> None:
    key = {"chat_id": chat.id, "collection": collection, "item_id": correction.item}
    data = asdict(correction)
    if not db.execute(sa.update(corrections).filter_by(**key).values(data=data)).rowcount:
        place = {"anchor_id": anchor.id, "position": anchor.position} if anchor else {}
        db.execute(sa.insert(corrections), {**key, **place, "owner": chat.owner, "data": data})


def remove(db: sa.Connection, chat: ChatRow, collection: str, item: str) -> bool:
    query = sa.delete(corrections).filter_by(chat_id=chat.id, collection=collection, item_id=item)
    return db.execute(query).rowcount > 0


def drop_on(db: sa.Connection, chat: ChatRow, message: Message) -> None:
    """Those that hang on a message, and those that are about it."""
    about = (corrections.c.anchor_id == message.id) | (corrections.c.item_id == message.id)
    db.execute(sa.delete(corrections).where(corrections.c.chat_id == chat.id, about))
