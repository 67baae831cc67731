"""Every database that an earlier version wrote opens, reads and plays on."""

import lzma
import sqlite3
from contextlib import closing

import pytest

from greenroom.engine.store_check import check_store
from greenroom.store.tables import metadata
from tests.store.stored_database import FOLDER, engine_in

STORED = sorted(FOLDER.glob("*.db.xz"))
KINDS = {
    *("window", "variables", "lore_timers", "checkpoint", "chapter", "roll_up_1", "director"),
    *("diary", "search", "memory_table", "memory_table_seen", "memory_shadow", "memory_claim"),
    *("story", "story_words", "story_candidate"),
}


def unpacked(file, home):
    (home / "greenroom.db").write_bytes(lzma.decompress(file.read_bytes()))
    return closing(sqlite3.connect(home / "greenroom.db"))


def test_the_newest_has_every_table_and_every_kind_of_record(tmp_path):
    with unpacked(STORED[-1], tmp_path) as db:
        empty = [t for t in metadata.tables if not db.execute(f"SELECT 1 FROM {t}").fetchone()]
        kinds = {kind for (kind,) in db.execute("SELECT kind FROM records")}
    assert (empty, KINDS - kinds) == ([], set())


@pytest.mark.parametrize("file", STORED, ids=lambda file: file.name)
async def test_a_stored_database_opens_reads_and_plays_on(file, tmp_path):
    with unpacked(file, tmp_path) as db:
        owners = dict(db.execute("SELECT id, owner FROM chats"))
        kept = db.execute(
            "SELECT kept.chat_id, text FROM kept JOIN messages ON messages.id = message_id"
            " AND messages.chat_id = kept.chat_id ORDER BY kept.position"
        ).fetchall()

    async with engine_in(tmp_path) as room:
        report = await check_store(room.setup)
        assert (report.chats, report.findings) == (len(owners), [])
        for shelf in (room.characters, room.worldbooks, room.personas, room.presets, room.stories):
            assert [await shelf.get(item.id) for item in await shelf.own()]
        assert await room.users.keys("guest") and await room.ledger()

        [brisk] = [info for info in await room.chats() if info.title == "brisk"]
        chat = await room.chat(brisk.id)
        for collection in ("summaries", "diary", "table", "commitments", "steering"):
            assert await chat.derived(collection).items(), collection
        assert (await chat.recall("北塔"))[0].text == "北塔的门开了。"
        assert (await chat.receipt(text=True)).prompt
        assert (await chat.regenerate(key="again")).message.id == brisk.leaf
        assert room.models.providers["actor"].requests == []

        for chat_id, owner in owners.items():
            chat = await (room if owner == room.owner else await room.for_user(owner)).chat(chat_id)
            before = [text for of, text in kept if of == chat_id]
            assert [message.text for message in await chat.messages()] == before
            assert not [part for part in (await chat.state()).values() if "error" in part]

            result = await chat.send("I wait by the gate.")

            assert [m.text for m in await chat.messages()][:-2] == before
            assert not [w for w in result.receipt.warnings if "damaged" in w or "without" in w]
            assert (await chat.wait()).failures == {}
        assert (await check_store(room.setup)).findings == []
