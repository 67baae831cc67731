"""Brings a database to this version's schema. Released migrations are never changed."""

import threading
from pathlib import Path

import sqlalchemy as sa

from greenroom.errors import StoreError

_HERE = Path(__file__).parent
_POSTGRESQL_LOCK = 0x6772_6E72
_ONE_UPGRADE_AT_A_TIME = threading.Lock()  # Alembic keeps its connection in a global.


def take_turns(db: sa.Connection) -> None:
    """For servers that start together, until the transaction ends. SQLite's write lock does it."""
    if db.dialect.name == "postgresql":
        db.exec_driver_sql("SET LOCAL lock_timeout = 0")  # Another's migration may be long.
        db.execute(sa.select(sa.func.pg_advisory_xact_lock(_POSTGRESQL_LOCK)))


def migrate(db: sa.Connection) -> None:
    take_turns(db)
    known = sorted(path.name[:4] for path in (_HERE / "versions").glob("[0-9]*.py"))
    current = None
    if sa.inspect(db).has_table("alembic_version"):
        current = db.scalar(sa.text("SELECT version_num FROM alembic_version"))
    if current == known[-1]:
        return
    if current is not None and current not in known:
        raise StoreError(
            f"This database has format {current}, from a newer Greenroom than this one "
            f"(format {known[-1]}). Upgrade Greenroom to open it."
        )

    # Alembic is slow to import, and most starts have no use for it.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(_HERE).replace("%", "%%"))
    with _ONE_UPGRADE_AT_A_TIME:
        command.upgrade(config, "head")
