"""Procrastinate's queue, which lives in the same PostgreSQL database as the chats.

It is imported on use: it is an optional dependency, and a lone server never needs it.
"""

from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import sqlalchemy as sa

from greenroom.errors import SetupError
from greenroom.store.migrations import take_turns
from greenroom.store.tables import chats

QUEUE = "greenroom"
PLAN, WORK = "plan", "work"

_JOBS = sa.table("procrastinate_jobs", sa.column("args", sa.JSON), sa.column("status"))
_CHAT, _WAITED, _CHORE = (_JOBS.c.args[key].as_string() for key in ("chat", "waited", "chore"))
_STATUS = sa.cast(_JOBS.c.status, sa.Text)
_OPEN = _STATUS.in_(["todo", "doing"])
_INSTALLED = sa.text("SELECT to_regclass('procrastinate_jobs') IS NOT NULL")
_VERSION = sa.text("SELECT obj_description('procrastinate_jobs'::regclass)")
_ALIVE = sa.text(
    "SELECT count(*) FROM procrastinate_workers "
    "WHERE last_heartbeat > now() - make_interval(secs => :seconds)"
)


@dataclass(frozen=True, slots=True)
class Errand:
    """A job's arguments. It never holds text: a job looks at the chat as it is by then."""

    owner: str
    chat: str
    chore: str | None = None
    """The chore to work off. With none, the job finds out which chores have work."""
    retry: bool = False
    """Chores that failed are tried again."""
    waited: int | None = None
    """The revision that somebody waits for, whose newest reply therefore counts at once."""


def install(db: sa.Connection) -> None:
    """Makes or upgrades Procrastinate's tables. Their comment names the last migration in them."""
    try:
        from procrastinate.schema import SchemaManager
    except ImportError:
        raise SetupError(
            'Workers need Procrastinate: run pip install ".[postgres]" in Greenroom\'s folder.'
        ) from None

    take_turns(db)
    steps = sorted(Path(SchemaManager.get_migrations_path()).glob("*.sql"))
    if not db.scalar(_INSTALLED):
        scripts: list[str] = [SchemaManager.get_schema()]
    elif (version := db.scalar(_VERSION)) is None:
        raise SetupError(
            "Another application keeps its Procrastinate jobs in this database. Give Greenroom "
            "a database or a schema of its own."
        )
    else:
        scripts = [step.read_text("utf-8") for step in steps if step.name > version]
    if scripts:
        for script in [*scripts, f"COMMENT ON TABLE procrastinate_jobs IS '{steps[-1].name}'"]:
            db.exec_driver_sql(script, execution_options={"no_parameters": True})


def send(db: sa.Connection, errand: Errand, delay: float = 0) -> None:
    """Outside a transaction. One that is waiting already is not sent again."""
    from procrastinate import SyncPsycopgConnector
    from procrastinate.exceptions import AlreadyEnqueued, ConnectorException
    from procrastinate.jobs import Job
    from procrastinate.manager import JobManager

    job = Job(
        queue=QUEUE,
        task_name=WORK if errand.chore else PLAN,
        task_kwargs=asdict(errand),
        lock=errand.chore and f"{errand.chat}:{errand.chore}",
        queueing_lock=f"{errand.chat}:{errand.chore}:{errand.retry}:{errand.waited}",
        scheduled_at=datetime.now(UTC) + timedelta(seconds=delay) if delay else None,
    )
    try:
        with suppress(AlreadyEnqueued):
            manager = JobManager(SyncPsycopgConnector())
            manager.defer_job(job, connection=db.connection.driver_connection)
    except ConnectorException as error:
        db.invalidate()  # It may be broken, and SQLAlchemy has not seen the error.
        raise sa.exc.OperationalError(None, None, error, connection_invalidated=True) from None


def live_workers(db: sa.Connection, seconds: float) -> int:
    """Those that have been heard from within so many seconds."""
    ours = db.scalar(_INSTALLED) and db.scalar(_VERSION)
    return int(db.scalar(_ALIVE, {"seconds": seconds})) if ours else 0


def any_waited_for(db: sa.Connection, chat_id: str, revision: int) -> bool:
    wanted = (_OPEN, chat_id == _CHAT, str(revision) == _WAITED)
    return bool(db.scalar(sa.select(sa.exists().where(*wanted))))


def chores_in_progress(db: sa.Connection, chat_id: str) -> list[str]:
    query = sa.select(_CHORE).where(_STATUS == "doing", chat_id == _CHAT, _CHORE.is_not(None))
    return sorted(db.scalars(query))


def forgotten(db: sa.Connection, idle_since: float, failed_too: bool) -> list[tuple[str, str]]:
    """The owner and id of each chat that is behind, with no job to see to it."""
    query = sa.select(chats.c.owner, chats.c.id).where(
        chats.c.behind,
        chats.c.started,
        chats.c.updated < idle_since,
        ~sa.exists().where(_OPEN, chats.c.id == _CHAT),
    )
    if not failed_too:
        query = query.where(sa.cast(chats.c.failures, sa.Text) == "{}")
    return [(row.owner, row.id) for row in db.execute(query)]
