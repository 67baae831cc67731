import asyncio
import os
import sqlite3
from contextlib import closing

import pytest

from greenroom import Greenroom
from greenroom.errors import Conflict, InvalidFile, NotFound, StoreError
from greenroom.store import copying
from tests.conftest import LIA
from tests.operations.support import changed, command, on_postgresql
from tests.serving import serving
from tests.support import connect, on_both_databases, play, texts
from tests.users.test_every_route import rows_of
from tests.users.world import Parrot, furnish, new_user


@on_both_databases
async def test_a_backup_made_during_play_is_one_whole_moment(settings, room, chat, model, tmp_path):
    await play(chat, model, "Before.", "Yes.")
    model.always("act", "More.")
    file = tmp_path / "backups" / "one.db"
    saving = asyncio.create_task(asyncio.to_thread(copying.backup, settings.database, file))
    while not saving.done():
        await chat.send(f"During, at {(await chat.info()).length}.")
    await saving

    elsewhere = changed(settings, home=tmp_path / "elsewhere", database_url=None)
    copying.restore(file, elsewhere.database)

    assert os.name == "nt" or file.stat().st_mode & 0o077 == 0
    assert [path.name for path in file.parent.iterdir()] == ["one.db"]
    async with Greenroom(elsewhere, model=model) as restored:
        copy = await restored.chat(chat.id)
        kept = await texts(copy)
        assert len(kept) == (await copy.info()).length >= 3
        assert kept == (await texts(chat))[: len(kept)]
        assert (await copy.send("After.")).text == "More."


async def test_restoring_never_overwrites(settings, model, tmp_path):
    file, home = tmp_path / "backup.db", settings.home
    async with Greenroom(settings, model=model) as room:
        await room.characters.create(LIA)
        assert "1 library items" in await command("backup", file, home=home)
        await room.characters.create(LIA)
        with pytest.raises(Conflict, match="exists already"):
            copying.backup(settings.database, file)
        assert "in use" in await command("restore", file, "--replace", status=1, home=home)
    with pytest.raises(Conflict, match="--replace"):
        copying.restore(file, settings.database)

    told = await command("restore", file, "--replace", home=home)

    [aside] = home.glob("greenroom-before-restore-*.db")
    assert str(aside) in told
    for database, items in ((aside, 2), (settings.database, 1)):
        with closing(sqlite3.connect(database)) as db:
            assert db.execute("SELECT count(*) FROM items").fetchone() == (items,)


async def test_a_file_that_is_no_whole_backup_is_refused(settings, model, tmp_path):
    async with Greenroom(settings, model=model) as room:
        await room.characters.create(LIA)
    copying.backup(settings.database, whole := tmp_path / "whole.db")
    with closing(sqlite3.connect(other := tmp_path / "other.db")) as db:
        db.execute("CREATE TABLE recipes (name)")
    before, bad = settings.database.read_bytes(), tmp_path / "bad.db"

    for content in (b"", b"Not a database. " * 99, whole.read_bytes()[:30_000], other.read_bytes()):
        bad.write_bytes(content)
        with pytest.raises(InvalidFile):
            copying.restore(bad, settings.database, replace=True)
    with pytest.raises(NotFound):
        copying.restore(tmp_path / "missing.db", settings.database, replace=True)

    assert settings.database.read_bytes() == before


@on_postgresql
async def test_a_home_moves_to_postgresql_whole_and_only_to_an_empty_one(settings, database_url):
    local = changed(settings, database_url=None)
    async with Greenroom(local, model=Parrot()) as room, serving(room) as http:
        alice = await new_user(http, "alice")
        ids = await furnish(alice, "北塔")
        await alice("POST", f"chats/{ids['chat']}/wait")
        refusal = await command("move-to-postgres", database_url, status=1, home=local.home)
        assert "Stop Greenroom first" in refusal

    assert "verified" in await command("move-to-postgres", database_url, home=local.home)

    assert rows_of(settings, "alice") == rows_of(local, "alice")
    with pytest.raises(Conflict, match="empty database"):
        copying.move(local.database, database_url)
    async with Greenroom(settings, model=Parrot()) as room, serving(room) as http:
        await alice.at(http)("POST", f"chats/{ids['chat']}/turns", {"text": "Still here?"})


@on_postgresql
async def test_a_copy_that_does_not_read_back_the_same_is_not_kept(settings, model, tmp_path):
    local = changed(settings, database_url=None)
    async with Greenroom(local, model=model) as room, Greenroom(settings, model=model):
        await room.characters.create(LIA)
    copying.backup(local.database, file := tmp_path / "backup.db")
    with connect(settings) as db:
        db.exec_driver_sql("ALTER TABLE items ALTER created TYPE real")
        db.commit()

    with pytest.raises(StoreError, match="items did not read back"):
        copying.restore(file, settings.database)

    assert rows_of(settings, "owner")["items"] == []
