"""Turns: who is speaking now, what a repeated request gets, and the receipts."""

import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import sqlalchemy as sa

from greenroom.store.chats import ChatRow
from greenroom.store.database import insert_new
from greenroom.store.prepared import Prepared
from greenroom.store.tables import DerivedJson, prompt_texts, turns

TurnStatus = Literal["running", "done", "failed"]


@dataclass(slots=True, kw_only=True)
class TurnRow:
    chat_id: str
    id: str
    owner: str
    request_key: str | None
    request_digest: str
    input_id: str | None
    """The message that it answers."""
    status: TurnStatus = "running"
    reply_id: str | None = None
    stop: bool = False
    heartbeat: float = field(default_factory=time.time)


@dataclass(frozen=True, slots=True)
class PromptText:
    digest: str
    text: str
    covers: tuple[int, int] | None


_FIELDS = [part.name for part in fields(TurnRow)]
_IN_CHAT = turns.c.chat_id == sa.bindparam("chat")
_THE_TURN = (_IN_CHAT, turns.c.id == sa.bindparam("turn"))
_BY_ID = Prepared(sa.select(*turns.c[*_FIELDS]).where(*_THE_TURN))
_BY_KEY = sa.select(*turns.c[*_FIELDS]).where(_IN_CHAT, turns.c.request_key == sa.bindparam("key"))
_INSERT = sa.insert(turns)
_UPDATE = sa.update(turns).where(*_THE_TURN)


def create(db: sa.Connection, turn: TurnRow) -> None:
    db.execute(_INSERT, {name: getattr(turn, name) for name in _FIELDS})


def find(db: sa.Connection, chat_id: str, turn_id: str | None) -> TurnRow | None:
    row = _BY_ID.first(db, chat=chat_id, turn=turn_id) if turn_id else None
    return TurnRow(**dict(zip(_FIELDS, row, strict=True))) if row else None


def by_key(db: sa.Connection, chat_id: str, key: str) -> TurnRow | None:
    row = db.execute(_BY_KEY, {"chat": chat_id, "key": key}).first()
    return TurnRow(**row._asdict()) if row else None


def update(db: sa.Connection, chat_id: str, turn_id: str, **values: Any) -> None:
    db.execute(_UPDATE, {"chat": chat_id, "turn": turn_id, **values})


def receipt(db: sa.Connection, chat_id: str, turn_id: str) -> Any:
    """None where there is none yet, or it is not JSON."""
    query = sa.select(sa.type_coerce(sa.cast(turns.c.receipt, sa.Text), DerivedJson)).where(
        *_THE_TURN
    )
    return db.scalar(query, {"chat": chat_id, "turn": turn_id})


def add_warning(db: sa.Connection, chat_id: str, turn_id: str, warning: str) -> None:
    stored = receipt(db, chat_id, turn_id)
    match stored:
        case {"warnings": list(known)} if warning not in known:
            update(db, chat_id, turn_id, receipt={**stored, "warnings": [*known, warning]})


def save_texts(db: sa.Connection, chat: ChatRow, texts: Iterable[PromptText]) -> None:
    rows = []
    for text in texts:
        first, last = text.covers or (None, None)
        rows.append(
            {"chat_id": chat.id, "owner": chat.owner, "digest": text.digest, "text": text.text}
            | {"first": first, "last": last}
        )
    insert_new(db, prompt_texts, rows)


def texts(db: sa.Connection, chat_id: str, digests: Collection[str]) -> dict[str, str]:
    query = sa.select(prompt_texts.c.digest, prompt_texts.c.text).where(
        prompt_texts.c.chat_id == chat_id, prompt_texts.c.digest.in_(digests)
    )
    return {row.digest: row.text for row in db.execute(query)}
