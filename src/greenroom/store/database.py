"""Connections, and transactions that each run whole in one thread."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, Concatenate

import sqlalchemy as sa
from pydantic_core import from_json, to_json
from sqlalchemy.dialects import postgresql, sqlite

from greenroom.errors import SetupError, StoreError
from greenroom.store.migrations import migrate
from greenroom.store.prepared import on_driver

type Query[**P, T] = Callable[Concatenate[sa.Connection, P], T]

_THREADS = 4
_LOCK_WAIT_SECONDS = 15
_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON")


class Store:
    """A SQLite file, or a PostgreSQL database given by its URL."""

    def __init__(self, location: Path | str) -> None:
        self._readers = ThreadPoolExecutor(_THREADS, "store")
        self._engine = engine_for(location)
        self._embedded = isinstance(location, Path)
        if isinstance(location, Path):
            # SQLite has one writer, and queueing for a thread beats polling for its lock.
            self._writers = ThreadPoolExecutor(1, "store-writer")
            self._begin_read, self._begin_write = "BEGIN", "BEGIN IMMEDIATE"
        else:
            self._writers = ThreadPoolExecutor(_THREADS, "store-writer")
            self._begin_read = "BEGIN ISOLATION LEVEL REPEATABLE READ"
            # A server that vanishes in a transaction must not keep its chat locked.
            self._begin_write = (
                f"BEGIN; SET LOCAL lock_timeout = '{_LOCK_WAIT_SECONDS}s'; "
                f"SET LOCAL idle_in_transaction_session_timeout = '{4 * _LOCK_WAIT_SECONDS}s'"
            )

    async def migrate(self) -> None:
        await self.write(migrate)

    async def read[**P, T](self, query: Query[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Runs `query` on one snapshot."""
        return await self._run(
            self._readers, self._begin_read, lambda db: query(db, *args, **kwargs)
        )

    async def glance[**P, T](self, query: Query[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """`read`, for a few rows. SQLite gives them in less time than a thread takes to wake."""
        if not self._embedded:
            return await self.read(query, *args, **kwargs)
        return self._transact(self._begin_read, lambda db: query(db, *args, **kwargs))

    async def peek[**P, T](self, query: Query[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """With no transaction, which saves two round trips. `query` must be safe to run twice."""
        return await self._run(self._readers, None, lambda db: query(db, *args, **kwargs))

    async def write[**P, T](self, query: Query[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Commits all of `query` or none of it, even if the caller is cancelled meanwhile."""
        work = self._run(self._writers, self._begin_write, lambda db: query(db, *args, **kwargs))
        return await asyncio.shield(work)

    async def scrub(self) -> None:
        """Clears deleted text out of SQLite's log, where it would linger until overwritten."""
        if self._embedded:
            await self._run(self._writers, "PRAGMA wal_checkpoint(TRUNCATE)", lambda db: None)

    async def close(self) -> None:
        await asyncio.to_thread(self._writers.shutdown)
        await asyncio.to_thread(self._readers.shutdown)
        self._engine.dispose()

    def _run[T](
        self, threads: ThreadPoolExecutor, begin: str | None, work: Callable[[sa.Connection], T]
    ) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(threads, self._transact, begin, work)

    def _transact[T](
        self, begin: str | None, work: Callable[[sa.Connection], T], *, first_try: bool = True
    ) -> T:
        begun = False
        try:
            with self._engine.begin() as db:
                if begin:
                    on_driver(db, begin)
                    begun = True
                return work(db)
        except sa.exc.DBAPIError as error:
            if error.connection_invalidated and first_try and not begun:
                # The database has restarted since the last use.
                return self._transact(begin, work, first_try=False)
            raise refusal(error) from None


def engine_for(location: Path | str) -> sa.Engine:
    """Its transactions must be begun by hand."""
    return _sqlite(location) if isinstance(location, Path) else _postgresql(location)


def refusal(error: sa.exc.DBAPIError) -> StoreError:
    # The driver's first line says what is wrong; later ones may quote the row.
    cause = str(error.orig).partition("\n")[0]
    return StoreError(
        f"The database refused: {cause}. Check that it is reachable, that the disk has room and "
        "that no other program holds it, then try again."
    )


def insert_new(db: sa.Connection, table: sa.Table, rows: list[dict[str, Any]]) -> None:
    """Inserts the rows whose keys are not taken."""
    if rows:
        db.execute(_insert_new(db.dialect.name, table), rows)


@cache
def _insert_new(dialect: str, table: sa.Table) -> sa.Insert:
    insert = sqlite.insert if dialect == "sqlite" else postgresql.insert
    return insert(table).on_conflict_do_nothing()


def _stored_json(text: str | bytes) -> Any:
    try:
        return from_json(text)
    except ValueError, TypeError:
        raise StoreError("A stored value is damaged. Run `greenroom doctor --rebuild`.") from None


def _engine(url: sa.URL, **options: Any) -> sa.Engine:
    return sa.create_engine(
        url,
        json_serializer=lambda value: to_json(value).decode(),
        json_deserializer=_stored_json,
        hide_parameters=True,
        pool_size=2 * _THREADS,
        **options,
    )


def _sqlite(path: Path) -> sa.Engine:
    # The driver's own transaction handling is off: it would not begin one for a read.
    engine = _engine(
        sa.URL.create("sqlite", database=str(path)),
        connect_args={"isolation_level": None, "timeout": _LOCK_WAIT_SECONDS},
        pool_use_lifo=True,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        for pragma in _PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        # SQLite's own knows only ASCII, so a search for "élan" would miss "Élan".
        connection.create_function("lower", 1, lambda text: text and text.lower())

    return engine


def _postgresql(url: str) -> sa.Engine:
    if not url.startswith(("postgres://", "postgresql://", "postgresql+psycopg://")):
        raise SetupError(
            "GREENROOM_DATABASE_URL must look like postgresql://user:password@host/database. "
            "Unset it to use SQLite in the home folder."
        )
    try:
        address = sa.make_url(url).set(drivername="postgresql+psycopg")
        # As with SQLite, transactions are begun by hand.
        patience = {} if "connect_timeout" in address.query else {"connect_timeout": 10}
        return _engine(address, connect_args={"autocommit": True, **patience})
    except ValueError, sa.exc.ArgumentError:
        raise SetupError(
            "GREENROOM_DATABASE_URL cannot be read. Check its port, and percent-encode any "
            "punctuation in its password."
        ) from None
    except ImportError:
        raise SetupError(
            'PostgreSQL needs its driver: run pip install ".[postgres]" in Greenroom\'s folder.'
        ) from None
