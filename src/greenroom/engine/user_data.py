"""All of one user's data: writing it out, and erasing it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import IO, TYPE_CHECKING, Any
from zipfile import ZIP_DEFLATED, ZipFile

import sqlalchemy as sa
from pydantic_core import to_json

from greenroom.engine.chat import Chat
from greenroom.engine.exporting import ExportedFile
from greenroom.errors import InvalidInput, NotFound
from greenroom.store import items, sharing, tables, users

if TYPE_CHECKING:
    from greenroom.engine.room import Greenroom

_PAGE = 5_000
_SHAREABLE = ("character", "worldbook")


async def export(room: Greenroom, target: IO[bytes]) -> None:
    """A zip, made a file at a time. Its cards, books, stories and chats can be imported."""
    with ZipFile(target, "w", ZIP_DEFLATED) as archive:
        async for name, data in _files(room):
            await asyncio.to_thread(archive.writestr, name, data)


async def erase(room: Greenroom) -> None:
    """If it is cut short, doing it again finishes it."""
    store, user = room.setup.services.store, room.owner
    await store.write(users.delete_keys, owner=user)
    for info in await room.chats(limit=None):
        with suppress(NotFound):  # One by one, so that outside memory services forget them too.
            await (await room.chat(info.id)).delete()

    def write(db: sa.Connection) -> None:
        for kind in _SHAREABLE:
            for item in items.matching(db, user, kind):
                sharing.take_back(db, user, item)
        users.erase(db, user)
        sharing.drop_unused_copies(db)

    await store.write(write)
    await store.scrub()


async def _files(room: Greenroom) -> AsyncIterator[tuple[str, bytes]]:
    keys = await room.setup.services.store.read(users.keys_of, room.owner)
    yield "user.json", _json({"user": room.user, "keys": keys})
    for item in await room.characters.own():
        yield _named("characters", item.id, await room.export_character(item.id, "charx"))
    for item in await room.worldbooks.own():
        yield _named("worldbooks", item.id, await room.export_worldbook(item.id))
    for item in await room.stories.own():
        yield _named("stories", item.id, await room.export_story(item.id))
    for item in await room.personas.own():
        yield f"personas/{item.id}/persona.json", _json(await room.personas.get(item.id))
        if picture := await room.personas.avatar(item.id):
            yield f"personas/{item.id}/avatar.png", picture
    for item in await room.presets.own():
        yield f"presets/{item.id}/preset.json", _json(await room.presets.get(item.id))
    for info in await room.chats(limit=None):
        with suppress(NotFound):  # Deleted meanwhile.
            async for file in _chat_files(room, await room.chat(info.id)):
                yield file
    number, before = 1, None
    while lines := await room.ledger(limit=_PAGE, before=before):
        yield f"ledger/{number:04}.jsonl", b"".join(to_json(line) + b"\n" for line in lines)
        number, before = number + 1, lines[-1].id


async def _chat_files(room: Greenroom, chat: Chat) -> AsyncIterator[tuple[str, bytes]]:
    yield _named("chats", chat.id, await chat.export())
    yield f"chats/{chat.id}/details/chat.json", _json(await chat.info())
    written = await room.setup.services.store.read(_written, chat.id)
    for name, rows in written.items():
        yield f"chats/{chat.id}/details/{name}.jsonl", rows
    with suppress(InvalidInput):  # Its scenario is gone, so nothing can read its records.
        yield f"chats/{chat.id}/details/state.json", _json(await chat.state())


def _written(db: sa.Connection, chat_id: str) -> dict[str, bytes]:
    """Every branch, which a chat log has no room for, and the player's corrections."""
    shown = ("id", "parent_id", "role", "name", "text", "hidden", "status", "created")
    queries = {
        "messages": sa.select(*tables.messages.c[shown]).order_by(tables.messages.c.number),
        "corrections": sa.select(*tables.corrections.c["collection", "item_id", "data"]),
    }
    return {
        name: b"".join(
            to_json(row._asdict()) + b"\n" for row in db.execute(query.filter_by(chat_id=chat_id))
        )
        for name, query in queries.items()
    }


def _named(folder: str, id_: str, file: ExportedFile) -> tuple[str, bytes]:
    return f"{folder}/{id_}/{file.name}", file.data


def _json(value: Any) -> bytes:
    return to_json(value, indent=2)
