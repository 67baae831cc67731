"""Users and their keys. The server's owner has no row here."""

import time
from dataclasses import asdict, dataclass, field, fields

import sqlalchemy as sa

from greenroom.store.database import insert_new
from greenroom.store.tables import calls, keys, metadata, users

OWNER = "owner"
SEPARATOR = ":"
"""Between a service's name and its name for an end user. No other id holds it."""
ERASED = "(erased)"
_MINUTE = 60


@dataclass(frozen=True, slots=True)
class User:
    id: str
    tier: str
    is_service: bool = False
    """It holds no data, and acts for end users of its own."""
    created: float = field(default_factory=time.time)


@dataclass(frozen=True, slots=True)
class Key:
    id: str
    user: str
    label: str
    ending: str
    """The secret's last characters, to tell keys apart by."""
    created: float


_USERS = sa.select(users.c.owner, users.c.tier, users.c.is_service, users.c.created)
_BY_ID = _USERS.where(users.c.owner == sa.bindparam("id"))
_BY_DIGEST = _USERS.join(keys, keys.c.owner == users.c.owner).where(
    keys.c.digest == sa.bindparam("digest")
)
_KEYS = sa.select(keys.c.id, keys.c.owner, keys.c.label, keys.c.ending, keys.c.created)
_MINUTE_IS_OVER = users.c.minute_began <= sa.bindparam("minute_ago")
_COUNT_TURN = (
    sa.update(users)
    .where(users.c.owner == sa.bindparam("id"))
    .values(
        minute_began=sa.case((_MINUTE_IS_OVER, sa.bindparam("now")), else_=users.c.minute_began),
        minute_turns=sa.case((_MINUTE_IS_OVER, 1), else_=users.c.minute_turns + 1),
    )
    .returning(users.c.minute_turns, users.c.minute_began)
)


def service_of(user_id: str) -> str | None:
    service, separator, _ = user_id.partition(SEPARATOR)
    return service if separator else None


def add(db: sa.Connection, user: User) -> User:
    """Gives the user who has that id now, who may have been there before."""
    row = {part.name: getattr(user, part.name) for part in fields(user) if part.name != "id"}
    own = {"owner": user.id, "service": service_of(user.id), "minute_began": 0, "minute_turns": 0}
    insert_new(db, users, [row | own])
    return find(db, user.id) or user


def find(db: sa.Connection, user_id: str) -> User | None:
    row = db.execute(_BY_ID, {"id": user_id}).first()
    return User(*row) if row else None


def by_key(db: sa.Connection, digest: str) -> User | None:
    row = db.execute(_BY_DIGEST, {"digest": digest}).first()
    return User(*row) if row else None


def page(
    db: sa.Connection, service: str | None, limit: int | None, after: str | None
) -> list[User]:
    """By id: one service's end users, or everybody."""
    query = _USERS if service is None else _USERS.where(users.c.service == service)
    if after is not None:
        query = query.where(users.c.owner > after)
    return [User(*row) for row in db.execute(query.order_by(users.c.owner).limit(limit))]


def set_tier(db: sa.Connection, user_id: str, tier: str) -> None:
    db.execute(sa.update(users).filter_by(owner=user_id).values(tier=tier))


def count_turn(db: sa.Connection, user_id: str) -> tuple[int, float]:
    """The turns asked for in the user's current minute, and the seconds left of it."""
    now = time.time()
    row = db.execute(_COUNT_TURN, {"id": user_id, "now": now, "minute_ago": now - _MINUTE}).first()
    return (row.minute_turns, row.minute_began + _MINUTE - now) if row else (0, 0)


def add_key(db: sa.Connection, key: Key, digest: str) -> None:
    row = asdict(key)
    db.execute(sa.insert(keys), {"owner": row.pop("user"), **row, "digest": digest})


def holder_of(db: sa.Connection, key_id: str) -> str | None:
    holder: str | None = db.scalar(sa.select(keys.c.owner).filter_by(id=key_id))
    return holder


def keys_of(db: sa.Connection, user_id: str) -> list[Key]:
    query = _KEYS.filter_by(owner=user_id)
    return [Key(*row) for row in db.execute(query.order_by(keys.c.id))]


def delete_keys(db: sa.Connection, /, **equal: str) -> bool:
    return db.execute(sa.delete(keys).filter_by(**equal)).rowcount > 0


def erase(db: sa.Connection, user_id: str) -> None:
    """What was spent stays in the ledger, so that bills add up, but nothing says by whom."""
    service = service_of(user_id)
    nobody = f"{service}{SEPARATOR}{ERASED}" if service else ERASED
    nameless = {"owner": nobody, "chat_id": None, "turn_id": None}
    db.execute(sa.update(calls).filter_by(owner=user_id).values(nameless))
    # A later service of the same name must not be shown this one's bills.
    db.execute(sa.update(calls).filter_by(service=user_id).values(**nameless, service=None))
    for name in ("chats", "items", "users"):  # All other rows are parts of these.
        db.execute(sa.delete(metadata.tables[name]).filter_by(owner=user_id))
