"""Every model call, for whoever pays for it."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass

import sqlalchemy as sa

from greenroom.models.response import Call
from greenroom.store.tables import calls
from greenroom.transcript.ids import new_id


@dataclass(frozen=True, slots=True)
class LedgerLine:
    id: str
    user: str
    chat: str | None
    turn: str | None
    purpose: str
    model: str
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    estimated: bool
    started: float
    seconds: float
    first_token_seconds: float | None
    error: str | None


_LINES = sa.select(calls.c.id, calls.c.owner, *list(calls.c)[2:])
_INSERT = sa.insert(calls)


def add(
    db: sa.Connection, owner: str, chat_id: str | None, turn_id: str | None, made: Iterable[Call]
) -> list[LedgerLine]:
    rows = [
        {
            "id": new_id(),
            "owner": owner,
            "chat_id": chat_id,
            "turn_id": turn_id,
            "purpose": call.purpose,
            "model": call.model,
            **asdict(call.usage),
            "started": call.started,
            "seconds": call.seconds,
            "first_token_seconds": call.first_token_seconds,
            "error": call.error,
        }
        for call in made
    ]
    if rows:
        db.execute(_INSERT, rows)
    return [LedgerLine(*(row[column.name] for column in _LINES.selected_columns)) for row in rows]


def of_turn(db: sa.Connection, chat_id: str, turn_id: str) -> list[LedgerLine]:
    query = _LINES.where(calls.c.chat_id == chat_id, calls.c.turn_id == turn_id)
    return [LedgerLine(*row) for row in db.execute(query.order_by(calls.c.started))]


def page(
    db: sa.Connection, owner: str, limit: int, before: str | None, chat_id: str | None
) -> list[LedgerLine]:
    """Newest first."""
    query = _LINES.where(calls.c.owner == owner)
    if before is not None:
        query = query.where(calls.c.id < before)
    if chat_id is not None:
        query = query.where(calls.c.chat_id == chat_id)
    return [LedgerLine(*row) for row in db.execute(query.order_by(calls.c.id.desc()).limit(limit))]


@dataclass(frozen=True, slots=True)
class Spent:
    purpose: str
    model: str
    calls: int
    input_tokens: int
    output_tokens: int
    cached_tokens: int


def totals(db: sa.Connection, chat_id: str) -> list[Spent]:
    tokens = calls.c["input_tokens", "output_tokens", "cached_tokens"]
    group = (calls.c.purpose, calls.c.model)
    query = sa.select(*group, sa.func.count(), *(sa.func.sum(column) for column in tokens))
    rows = db.execute(query.where(calls.c.chat_id == chat_id).group_by(*group).order_by(*group))
    return [Spent(purpose, model, *map(int, counts)) for purpose, model, *counts in rows]


def tokens_since(db: sa.Connection, owner: str, since: float) -> int:
    total = sa.func.sum(calls.c.input_tokens + calls.c.output_tokens)
    query = sa.select(total).where(calls.c.owner == owner, calls.c.started >= since)
    return int(db.scalar(query) or 0)
