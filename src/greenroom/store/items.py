"""The library's rows: characters, books, personas and presets, with their entries and files."""

import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

import sqlalchemy as sa

from greenroom.errors import NotFound
from greenroom.store.prepared import Prepared
from greenroom.store.tables import entries, files, items
from greenroom.store.users import OWNER, service_of
from greenroom.transcript.ids import new_id


@dataclass(frozen=True, slots=True)
class Item:
    """What a listing shows. `version` rises with every change."""

    id: str
    kind: str
    name: str
    version: int
    is_default: bool
    book_id: str | None
    """A character's own worldbook."""
    created: float
    updated: float
    shared: bool = False
    mine: bool = True
    """False where another user shares it: it can be played, but not read or changed."""


NOBODY = ""
"""The owner of the copy that chats go on with once a shared item is taken back."""
_EVERYBODY = "*"

_STORED = [part.name for part in fields(Item) if part.name not in ("shared", "mine")]
_OWNED = items.c.owner == sa.bindparam("viewer")
_SHARED = items.c.audience.in_([sa.literal(_EVERYBODY), sa.bindparam("circle")])
_ITEMS: sa.Select[*tuple[Any, ...]] = sa.select(
    *items.c[*_STORED], items.c.audience.is_not(None), _OWNED.label("mine")
)
_ANY_BY_IDS = _ITEMS.where(items.c.id.in_(sa.bindparam("ids", expanding=True)))
_BY_IDS = _ANY_BY_IDS.where(_OWNED | _SHARED | (items.c.owner == NOBODY))
_DATA = Prepared(sa.select(items.c.data).where(items.c.id == sa.bindparam("id")))


def audience_of(author: str) -> str:
    """The owner shares with everybody, an end user within the service, others with their like."""
    return _EVERYBODY if author == OWNER else service_of(author) or ""


def _as(viewer: str) -> dict[str, str]:
    return {"viewer": viewer, "circle": service_of(viewer) or ""}


def create(
    db: sa.Connection,
    owner: str,
    kind: str,
    name: str,
    data: str,
    *,
    digest: str | None = None,
    book_id: str | None = None,
) -> Item:
    now = time.time()
    item = Item(new_id(), kind, name, 1, False, book_id, now, now)
    row = {name: getattr(item, name) for name in _STORED}
    db.execute(sa.insert(items), {**row, "owner": owner, "data": data, "digest": digest})
    return item


def by_ids(
    db: sa.Connection, owner: str, ids: Collection[str], *, anyones: bool = False
) -> dict[str, Item]:
    """Those that a chat of `owner` may use."""
    query = _ANY_BY_IDS if anyones else _BY_IDS
    rows = db.execute(query, {**_as(owner), "ids": list(ids)}) if ids else ()
    return {row.id: Item(*row) for row in rows}


def get(db: sa.Connection, owner: str, kind: str, item_id: str, *, lock: bool = False) -> Item:
    """One's own, or one that is shared with one."""
    query = _ITEMS.where(_OWNED | _SHARED).filter_by(id=item_id, kind=kind)
    row = db.execute(query.with_for_update() if lock else query, _as(owner)).first()
    if row is None:
        raise NotFound(f"There is no {kind} {item_id!r}. List them to find its id.")
    return Item(*row)


def matching(
    db: sa.Connection,
    /,
    owner: str,
    kind: str,
    *,
    limit: int | None = None,
    after: str | None = None,
    with_shared: bool = False,
    **equal: Any,
) -> list[Item]:
    """Oldest first."""
    query = _ITEMS.where(_OWNED | _SHARED if with_shared else _OWNED)
    query = query.filter_by(kind=kind, **equal).order_by(items.c.id).limit(limit)
    if after is not None:
        query = query.where(items.c.id > after)
    return [Item(*row) for row in db.execute(query, _as(owner))]


def data(db: sa.Connection, item_id: str) -> str:
    [[stored]] = _DATA.all(db, id=item_id)
    return str(stored)


def update(db: sa.Connection, item: Item, **values: Any) -> None:
    changed = {"version": items.c.version + 1, "updated": time.time(), **values}
    db.execute(sa.update(items).filter_by(id=item.id).values(changed))


def make_default(db: sa.Connection, owner: str, kind: str, item_id: str | None) -> None:
    chosen = items.c.id == item_id if item_id else sa.false()
    db.execute(sa.update(items).filter_by(owner=owner, kind=kind).values(is_default=chosen))


def delete(db: sa.Connection, item: Item) -> None:
    db.execute(sa.delete(items).filter_by(id=item.id))


def put_files(db: sa.Connection, owner: str, item_id: str, contents: Mapping[str, bytes]) -> None:
    for path, content in contents.items():
        db.execute(sa.delete(files).filter_by(item_id=item_id, path=path))
        db.execute(
            sa.insert(files), {"owner": owner, "item_id": item_id, "path": path, "data": content}
        )


def read_files(db: sa.Connection, item_id: str, path: str | None = None) -> dict[str, bytes]:
    query = sa.select(files.c.path, files.c.data).filter_by(item_id=item_id)
    rows = db.execute(query if path is None else query.filter_by(path=path))
    return {row.path: row.data for row in rows}


def replace_entries(
    db: sa.Connection, owner: str, book_id: str, new: Iterable[tuple[int, str]]
) -> None:
    """Each entry is its uid and its JSON."""
    db.execute(sa.delete(entries).filter_by(book_id=book_id))
    rows = [
        {"owner": owner, "book_id": book_id, "ordinal": ordinal, "uid": uid, "data": entry}
        for ordinal, (uid, entry) in enumerate(new)
    ]
    if rows:
        db.execute(sa.insert(entries), rows)


def put_entry(db: sa.Connection, owner: str, book_id: str, uid: int, entry: str) -> None:
    replace = sa.update(entries).filter_by(book_id=book_id, uid=uid).values(data=entry)
    if not db.execute(replace).rowcount:
        last = db.scalar(sa.select(sa.func.max(entries.c.ordinal)).filter_by(book_id=book_id))
        row = {"owner": owner, "book_id": book_id, "uid": uid, "data": entry}
        db.execute(sa.insert(entries), {**row, "ordinal": 0 if last is None else last + 1})


def delete_entry(db: sa.Connection, book_id: str, uid: int) -> bool:
    return db.execute(sa.delete(entries).filter_by(book_id=book_id, uid=uid)).rowcount > 0


def read_entries(
    db: sa.Connection,
    book_id: str,
    *,
    uid: int | None = None,
    offset: int = 0,
    limit: int | None = None,
) -> list[str]:
    query = sa.select(entries.c.data).filter_by(book_id=book_id)
    if uid is not None:
        query = query.filter_by(uid=uid)
    return list(db.scalars(query.order_by(entries.c.ordinal).offset(offset).limit(limit)).all())


def count_entries(db: sa.Connection, book_id: str) -> int:
    return db.scalar(sa.select(sa.func.count()).where(entries.c.book_id == book_id)) or 0


def unused_uid(db: sa.Connection, book_id: str) -> int:
    last = db.scalar(sa.select(sa.func.max(entries.c.uid)).filter_by(book_id=book_id))
    return 0 if last is None else int(last) + 1
