"""Every model call, for whoever pays for it."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sa
from prometheus_client import Counter

from greenroom.models.response import Call
from greenroom.store.tables import calls
from greenroom.store.users import service_of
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


_LINES = sa.select(calls.c.id, calls.c.owner, *list(calls.c)[2:-1])
_INSERT = sa.insert(calls)
_DELETE = sa.delete(calls).where(calls.c.id == sa.bindparam("call"))
_CALLS = Counter("greenroom_model_calls", "Requests to a model.", ["purpose", "outcome"])
_TOKENS = Counter("greenroom_model_tokens", "Tokens of those requests.", ["purpose", "kind"])
_SECONDS = Counter("greenroom_model_seconds", "Time spent on those requests.", ["purpose"])


def add(
    db: sa.Connection,
    owner: str,
    chat_id: str | None,
    turn_id: str | None,
    made: Sequence[Call],
    ids: Sequence[str] | None = None,
) -> list[LedgerLine]:
    lines = put(db, owner, chat_id, turn_id, made, ids or [new_id() for _ in made])
    for line in lines:
        _CALLS.labels(line.purpose, line.error or "ok").inc()
        _SECONDS.labels(line.purpose).inc(max(line.seconds, 0))
        for kind in ("input", "output", "cached"):
            _TOKENS.labels(line.purpose, kind).inc(max(getattr(line, f"{kind}_tokens"), 0))
    return lines


def remove(db: sa.Connection, ids: Collection[str]) -> None:
    if ids:
        db.execute(_DELETE, [{"call": id_} for id_ in ids])


def put(
    db: sa.Connection,
    owner: str,
    chat_id: str | None,
    turn_id: str | None,
    made: Sequence[Call],
    ids: Sequence[str],
) -> list[LedgerLine]:
    """Uncounted by the metrics, as an estimate must be that a final line will replace."""
    rows: list[dict[str, Any]] = [
        {
            "id": id_,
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
            "service": service_of(owner),
        }
        for call, id_ in zip(made, ids, strict=False)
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
    return _totals(db, calls.c.chat_id == chat_id)


def _totals(db: sa.Connection, *wanted: sa.ColumnElement[bool]) -> list[Spent]:
    tokens = calls.c["input_tokens", "output_tokens", "cached_tokens"]
    group = (calls.c.purpose, calls.c.model)
    query = sa.select(*group, sa.func.count(), *(sa.func.sum(column) for column in tokens))
    rows = db.execute(query.where(*wanted).group_by(*group).order_by(*group))
    return [Spent(purpose, model, *map(int, counts)) for purpose, model, *counts in rows]


@dataclass(frozen=True, slots=True)
class Period:
    """Calls count when they are first written down, so none is added to a period that is over."""

    since: float | None = None
    until: float | None = None
    user: str | None = None
    service: str | None = None

    def conditions(self) -> list[sa.ColumnElement[bool]]:
        wanted = [
            None if self.since is None else calls.c.id >= _first_id(self.since),
            None if self.until is None else calls.c.id < _first_id(self.until),
            None if self.user is None else calls.c.owner == self.user,
            None if self.service is None else calls.c.service == self.service,
        ]
        return [condition for condition in wanted if condition is not None]


@dataclass(frozen=True, slots=True)
class UserTotal:
    user: str
    spent: list[Spent]


def of_period(
    db: sa.Connection, period: Period, limit: int, before: str | None
) -> list[LedgerLine]:
    """Newest first."""
    query = _LINES.where(*period.conditions())
    if before is not None:
        query = query.where(calls.c.id < before)
    return [LedgerLine(*row) for row in db.execute(query.order_by(calls.c.id.desc()).limit(limit))]


def by_user(db: sa.Connection, period: Period, limit: int, after: str | None) -> list[UserTotal]:
    wanted = period.conditions()
    spenders = sa.select(calls.c.owner).where(*wanted).distinct().order_by(calls.c.owner)
    if after is not None:
        spenders = spenders.where(calls.c.owner > after)
    return [
        UserTotal(user, _totals(db, calls.c.owner == user, *wanted))
        for user in db.scalars(spenders.limit(limit)).all()
    ]


def tokens_since(db: sa.Connection, owner: str | None, since: float) -> int:
    """One user's, or everybody's."""
    total = sa.func.sum(calls.c.input_tokens + calls.c.output_tokens)
    return int(db.scalar(sa.select(total).where(*Period(since, user=owner).conditions())) or 0)


def _first_id(moment: float) -> str:
    """Ids begin with the time, so their indexes serve for periods too."""
    return f"{min(max(int(moment * 1000), 0), 16**11 - 1):011x}"
