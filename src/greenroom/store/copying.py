"""Copying a whole store: a backup, a restore, and the move from SQLite to PostgreSQL."""

import hashlib
import os
import sqlite3
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from greenroom.errors import Conflict, InvalidFile, NotFound, StoreError
from greenroom.store.database import engine_for, refusal
from greenroom.store.migrations import migrate
from greenroom.store.tables import files, items, metadata

Location = Path | str
"""A SQLite file, or PostgreSQL's URL."""
Counts = dict[str, int]
"""Rows by table."""

_ROWS_AT_ONCE = 500
_FILES_AT_ONCE = 4


def backup(source: Location, target: Path) -> Counts:
    """One moment of the store, as a SQLite file. Play goes on meanwhile."""
    if target.exists():
        raise Conflict(f"{target} exists already. Choose another name, or remove it.")
    with _scratch_beside(target) as draft:
        if isinstance(source, Path):
            _snapshot(source, draft)
        else:
            _copy(source, draft)
        counts = _checked(draft, "The backup")
        with closing(sqlite3.connect(draft)) as db:
            db.execute("PRAGMA journal_mode=DELETE")  # So that it opens on a read-only disk.
        draft.replace(target)
    return counts


def restore(source: Path, target: Location, *, replace: bool = False) -> tuple[Counts, Path | None]:
    """With `replace`, a SQLite store that holds data is set aside. It gives the place."""
    if not isinstance(target, Path):
        with _scratch_beside(Path(tempfile.gettempdir(), source.name)) as draft:
            _snapshot(source, draft)
            _checked(draft, str(source))
            return _copy(draft, target), None
    with _scratch_beside(target) as draft:
        _snapshot(source, draft)
        counts = _checked(draft, str(source))
        # A log that a crash left behind would be played into the restored file.
        in_the_way = target.exists() or Path(f"{target}-wal").exists()
        aside = _make_way(target, replace) if in_the_way else None
        draft.replace(target)
    return counts, aside


def move(source: Path, target: str) -> Counts:
    """The SQLite file stays as it is."""
    _check_exists(source)
    _check_unused(source)
    _checked(source, str(source))
    return _copy(source, target)


def _copy(source: Location, target: Location) -> Counts:
    """In one transaction, which commits only if every row reads back as it was."""
    with _transaction(source, "read") as old, _transaction(target, "write") as new:
        migrate(new)
        if any(_counts(new).values()):
            raise Conflict(
                "That database holds Greenroom's data already, so nothing was copied. Give the "
                "URL of an empty database."
            )
        for table in metadata.sorted_tables:
            sent = 0
            for batch in _batches(old, table):
                new.execute(sa.insert(table), [row._asdict() for row in batch])
                sent += _checksum(batch)
            if sent != sum(_checksum(batch) for batch in _batches(new, table)):
                raise StoreError(
                    f"The copy of {table.name} did not read back the same, so nothing was kept. "
                    "Check that the database's encoding is UTF8."
                )
        return _counts(new)


def _batches(db: sa.Connection, table: sa.Table) -> Iterator[list[sa.Row[Any]]]:
    query = sa.select(table)
    if table is items:  # Books before the characters that refer to them.
        query = query.order_by(items.c.book_id.is_not(None))
    size = _FILES_AT_ONCE if table is files else _ROWS_AT_ONCE
    for batch in db.execute(query.execution_options(yield_per=size)).partitions():
        yield list(batch)


def _checksum(rows: Iterable[sa.Row[Any]]) -> int:
    """A sum, since the two databases give their rows in different orders."""
    return sum(int.from_bytes(hashlib.sha256(ascii(tuple(r)).encode()).digest()) for r in rows)


def _counts(db: sa.Connection) -> Counts:
    count = sa.select(sa.func.count())
    return {name: db.scalar(count.select_from(t)) or 0 for name, t in metadata.tables.items()}


def _snapshot(source: Path, target: Path) -> None:
    _check_exists(source)
    try:
        with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
            old.backup(new)  # In one step, so that writers neither wait nor make it start again.
    except sqlite3.Error as error:
        raise InvalidFile(
            f"{source} cannot be copied: {error}. Check that it is Greenroom's database or a "
            "backup of one, and that the disk has room."
        ) from None


def _checked(file: Path, name: str) -> Counts:
    """Also brings it to this version's format."""
    with _transaction(file, "write") as db:
        ours = {"alembic_version", "chats", "kept"} <= set(sa.inspect(db).get_table_names())
        if not ours or db.scalar(sa.text("PRAGMA integrity_check")) != "ok":
            raise InvalidFile(f"{name} is damaged, or is not Greenroom's. Use another backup.")
        migrate(db)
        return _counts(db)


def _make_way(database: Path, replace: bool) -> Path | None:
    _check_unused(database)
    if _is_empty(database):
        return None
    if not replace:
        raise Conflict(
            f"{database} holds data already, so nothing was restored. With --replace it is set "
            "aside under another name; or restore into another GREENROOM_HOME."
        )
    aside = database.with_stem(f"{database.stem}-before-restore-{time.time_ns() // 10**6}")
    for suffix in ("", "-wal", "-shm"):
        if (part := Path(f"{database}{suffix}")).exists():
            part.rename(f"{aside}{suffix}")
    return aside


def _is_empty(database: Path) -> bool:
    try:
        with _transaction(database, "read") as db:
            return not any(_counts(db).values())
    except StoreError:
        return False  # Damaged, so something may yet be saved from it.


def _check_exists(file: Path) -> None:
    if not file.is_file():
        raise NotFound(f"There is no {file}. Check the path, or GREENROOM_HOME.")


def _check_unused(database: Path) -> None:
    """Whoever has a WAL database open holds a lock on it, even while idle."""
    try:
        with closing(sqlite3.connect(database, timeout=0)) as db:
            db.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise Conflict(f"{database} is in use. Stop Greenroom first.") from None


@contextmanager
def _transaction(location: Location, kind: str) -> Iterator[sa.Connection]:
    engine = engine_for(location)
    if isinstance(location, Path):
        begin = "BEGIN" if kind == "read" else "BEGIN IMMEDIATE"
    else:
        begin = "BEGIN ISOLATION LEVEL REPEATABLE READ" if kind == "read" else "BEGIN"
    try:
        with engine.begin() as db:
            db.exec_driver_sql(begin).close()
            yield db
    except sa.exc.DBAPIError as error:
        raise refusal(error) from None
    finally:
        engine.dispose()


@contextmanager
def _scratch_beside(target: Path) -> Iterator[Path]:
    """A file that only this user can read, on the same disk so that it can be renamed."""
    try:
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".greenroom-", dir=target.parent) as folder:
            draft = Path(folder, "draft.db")
            os.close(os.open(draft, os.O_CREAT, 0o600))
            yield draft
    except OSError as error:
        raise StoreError(
            f"Cannot write {target}: {error.strerror}. Choose another place."
        ) from None
