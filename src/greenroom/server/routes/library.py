"""Characters, worldbooks, personas and presets."""

import asyncio
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Response, UploadFile
from pydantic import BaseModel, Field, create_model

from greenroom.engine.exporting import CardFormat, CardSpec
from greenroom.engine.importing import ImportResult
from greenroom.engine.library import (
    Characters,
    Personas,
    Presets,
    Shareable,
    Shelf,
    WithAvatar,
    WithDefault,
    Worldbooks,
)
from greenroom.engine.room import Greenroom
from greenroom.engine.stories import Stories
from greenroom.errors import NotFound
from greenroom.formats import as_avatar
from greenroom.server.dependencies import Body, Limit, Room, download
from greenroom.store.items import Item
from greenroom.transcript.messages import MAX_MESSAGE_CHARACTERS
from greenroom.worldbook.book import MAX_ENTRIES, MAX_UID, Entry
from greenroom.worldbook.report import LoreReport

router = APIRouter(tags=["library"])

Uid = Annotated[int, Path(ge=0, le=MAX_UID)]


class BookChoice(Body):
    book: str | None


class DefaultChoice(Body):
    id: str | None


class UseByDefault(Body):
    on: bool


class Sharing(Body):
    shared: bool


class EntryPage(BaseModel):
    entries: tuple[Entry, ...]


class Trial(Body):
    text: str = Field(max_length=MAX_MESSAGE_CHARACTERS)
    entry: int | None = None
    """An entry to explain, whether or not it fires."""


@router.post("/import")
async def import_file(room: Room, file: UploadFile, character: str | None = None) -> ImportResult:
    """A card, lorebook, preset, story or chat log, known by its content."""
    return await room.import_bytes(await file.read(), file.filename or "file", character=character)


@router.post("/import/sample")
async def import_sample(room: Room) -> ImportResult:
    return await room.import_sample()


def add_shelf(plural: str, kind: type[Shelf[Any]], shelf: Callable[[Greenroom], Any]) -> None:
    """The same five routes for each kind of item."""
    value, one = kind.holds, f"/{plural}/{{item_id}}"
    listing: dict[str, Any] = {plural: (list[Item], ...), "next": (str | None, ...)}
    page = create_model(f"{value.__name__}Page", **listing)
    unless_shared: Any = value | None
    whole = create_model(f"Stored{value.__name__}", item=(Item, ...), value=(unless_shared, ...))

    @router.get(f"/{plural}", response_model=page, name=f"list {plural}")
    async def list_items(room: Room, limit: Limit = 1_000, after: str | None = None) -> Any:
        found = await shelf(room).list(limit=limit + 1, after=after)
        return {plural: found[:limit], "next": found[limit - 1].id if len(found) > limit else None}

    @router.post(f"/{plural}", status_code=201, name=f"create {kind.kind}")
    async def create(room: Room, body: value) -> Item:  # type: ignore[valid-type]
        item: Item = await shelf(room).create(body)
        return item

    @router.get(one, response_model=whole, name=f"read {kind.kind}")
    async def read(room: Room, item_id: str) -> Any:
        """`value` is null where it is another user's, shared with you."""
        item = await shelf(room).item(item_id)
        return {
            "item": asdict(item),
            "value": await shelf(room).get(item_id) if item.mine else None,
        }

    @router.patch(one, name=f"change {kind.kind}")
    async def change(
        room: Room, item_id: str, fields: dict[str, Any], version: int | None = None
    ) -> Item:
        """Takes any of its fields. With `version`, it is refused if the item has changed since."""
        item: Item = await shelf(room).change(item_id, fields, version=version)
        return item

    @router.delete(one, status_code=204, name=f"delete {kind.kind}")
    async def delete(room: Room, item_id: str) -> None:
        await shelf(room).delete(item_id)

    if issubclass(kind, WithDefault):

        @router.put(f"/{plural}/default", status_code=204, name=f"choose the default {kind.kind}")
        async def make_default(room: Room, body: DefaultChoice) -> None:
            await shelf(room).make_default(body.id)

    if issubclass(kind, Shareable):

        @router.put(f"{one}/sharing", name=f"share a {kind.kind}")
        async def share(room: Room, item_id: str, body: Sharing) -> Item:
            """Others may list it and play it. Taken back, it stays as it was in their chats."""
            item: Item = await shelf(room).share(item_id, body.shared)
            return item

    if issubclass(kind, WithAvatar):
        _add_avatar(f"{one}/avatar", kind.kind, shelf)


def _add_avatar(path: str, kind: str, shelf: Callable[[Greenroom], Any]) -> None:
    @router.get(path, name=f"read a {kind}'s avatar", response_class=Response)
    async def avatar(room: Room, item_id: str) -> Response:
        if (png := await shelf(room).avatar(item_id)) is None:
            raise NotFound(f"This {kind} has no picture. PUT one here.")
        return Response(png, media_type="image/png")

    @router.put(path, status_code=204, name=f"set a {kind}'s avatar")
    async def set_avatar(room: Room, item_id: str, file: UploadFile) -> None:
        await shelf(room).set_avatar(item_id, await asyncio.to_thread(as_avatar, await file.read()))


add_shelf("characters", Characters, lambda room: room.characters)
add_shelf("worldbooks", Worldbooks, lambda room: room.worldbooks)
add_shelf("personas", Personas, lambda room: room.personas)
add_shelf("presets", Presets, lambda room: room.presets)
add_shelf("stories", Stories, lambda room: room.stories)


@router.put("/characters/{item_id}/book")
async def set_book(room: Room, item_id: str, body: BookChoice) -> Item:
    """The book that every chat with this character uses."""
    return await room.characters.set_book(item_id, body.book)


@router.get("/characters/{item_id}/export")
async def export_character(
    room: Room, item_id: str, format: CardFormat = "png", spec: CardSpec = "v3"
) -> Response:
    return download(await room.export_character(item_id, format, spec))


@router.put("/worldbooks/{item_id}/default")
async def use_by_default(room: Room, item_id: str, body: UseByDefault) -> Item:
    """A new chat with any character starts with it, unless that chat names its own books."""
    return await room.worldbooks.use_by_default(item_id, body.on)


@router.get("/worldbooks/{item_id}/export")
async def export_worldbook(room: Room, item_id: str) -> Response:
    """In SillyTavern's format."""
    return download(await room.export_worldbook(item_id))


@router.post("/worldbooks/{item_id}/try")
async def try_worldbook(room: Room, item_id: str, body: Trial) -> LoreReport:
    """What this one book would fire for a message, and why."""
    return await room.try_worldbook(item_id, body.text, entry=body.entry)


@router.get("/worldbooks/{item_id}/entries")
async def entries(
    room: Room,
    item_id: str,
    offset: Annotated[int, Query(ge=0, le=MAX_ENTRIES)] = 0,
    limit: Limit = 100,
) -> EntryPage:
    return EntryPage(entries=await room.worldbooks.entries(item_id, offset=offset, limit=limit))


@router.post("/worldbooks/{item_id}/entries", status_code=201)
async def add_entry(room: Room, item_id: str, fields: dict[str, Any]) -> Entry:
    """Takes an entry's fields. It is given an unused uid."""
    return await room.worldbooks.add_entry(item_id, fields)


@router.get("/worldbooks/{item_id}/entries/{uid}")
async def entry(room: Room, item_id: str, uid: Uid) -> Entry:
    return await room.worldbooks.entry(item_id, uid)


@router.patch("/worldbooks/{item_id}/entries/{uid}")
async def change_entry(room: Room, item_id: str, uid: Uid, fields: dict[str, Any]) -> Entry:
    """Takes any of its fields. The change applies from the next turn."""
    return await room.worldbooks.change_entry(item_id, uid, fields)


@router.delete("/worldbooks/{item_id}/entries/{uid}", status_code=204)
async def delete_entry(room: Room, item_id: str, uid: Uid) -> None:
    await room.worldbooks.delete_entry(item_id, uid)
