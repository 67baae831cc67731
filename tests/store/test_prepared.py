"""Reads that run on the driver give what SQLAlchemy's own execution gives."""

import pytest
import sqlalchemy as sa

from greenroom.errors import StoreError
from greenroom.store import chats, tables
from greenroom.store.prepared import Prepared
from tests.support import on_both_databases


@on_both_databases
async def test_values_of_every_type_are_converted_both_ways(room, chat, model):
    model.expect("act", "Well met.")
    await chat.send("Hello, 100%?")
    store = room.setup.services.store

    for table in (tables.chats, tables.messages, tables.records, tables.turns):
        query = sa.select(table).filter_by(owner=sa.bindparam("owner")).limit(9)
        usual = await store.read(lambda db, q=query: db.execute(q, {"owner": room.owner}).all())
        prepared = await store.glance(Prepared(query).all, owner=f"{room.owner}\0")
        assert usual
        assert [repr(tuple(row)) for row in prepared] == [repr(tuple(row)) for row in usual]


@on_both_databases
async def test_a_read_that_the_database_refuses_is_a_store_error(room):
    missing = Prepared(sa.select(sa.table("missing", sa.column("id")).c.id))
    with pytest.raises(StoreError, match="missing"):
        await room.setup.services.store.glance(missing.all)


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
@pytest.mark.parametrize("way", ["read", "peek"])
async def test_a_read_outlives_a_connection_that_was_closed_meanwhile(
    room, chat, database_url, way
):
    import psycopg

    with psycopg.connect(database_url, autocommit=True) as other:
        others = (
            "FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
        other.execute(f"SELECT pg_terminate_backend(pid, 5000) {others}")

    read = getattr(room.setup.services.store, way)
    assert (await read(chats.get, room.owner, chat.id)).id == chat.id
