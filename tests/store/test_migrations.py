import asyncio

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from greenroom import Greenroom
from greenroom.errors import SetupError, StoreError
from greenroom.store.tables import metadata
from tests.support import connect, on_both_databases


@on_both_databases
async def test_migrations_build_the_schema_that_the_code_uses(room, settings):
    with connect(settings) as db:
        assert compare_metadata(MigrationContext.configure(db), metadata) == []


@on_both_databases
async def test_engines_that_start_together_both_open_the_store(settings, model):
    async def start():
        async with Greenroom(settings, model=model) as room:
            return await room.chats()

    assert await asyncio.gather(start(), start()) == [[], []]


@on_both_databases
async def test_a_store_from_a_newer_version_is_refused_untouched(room, settings, model):
    with connect(settings) as db:
        db.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
        db.commit()
    with pytest.raises(StoreError, match="newer Greenroom"):
        async with Greenroom(settings, model=model):
            pass


async def test_a_file_that_is_no_database_is_named_as_the_cause(settings, model):
    settings.home.mkdir()
    (settings.home / "greenroom.db").write_text("not a database, but long enough to be read")
    with pytest.raises(StoreError, match="not a database"):
        async with Greenroom(settings, model=model):
            pass


def test_a_database_url_of_another_kind_is_refused_without_repeating_it(settings, model):
    wrong = type(settings)(home=settings.home, database_url="mysql://me:hunter2@127.0.0.1/db")
    with pytest.raises(SetupError, match="postgresql://") as refused:
        Greenroom(wrong, model=model)
    assert "hunter2" not in str(refused.value)
