"""Writing what is stored as other tools' files."""

from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa
from pydantic_core import to_json

from greenroom.engine.library import AVATAR, Library
from greenroom.engine.preparing import VARIABLES
from greenroom.formats import safe_filename, write_card, write_chat_jsonl, write_chat_markdown
from greenroom.formats.imported import DEFAULT_NOTE_DEPTH
from greenroom.formats.lorebooks import write_sillytavern
from greenroom.slots.settings import ChatSettings
from greenroom.store import chats, items, messages, records
from greenroom.story.format import Story, write_story

CardFormat = Literal["png", "json", "charx"]
CardSpec = Literal["v2", "v3"]
ChatFormat = Literal["jsonl", "md"]

_MEDIA_TYPES = {
    "png": "image/png",
    "json": "application/json",
    "charx": "application/zip",
    "jsonl": "application/jsonl",
    "md": "text/markdown",
}


@dataclass(frozen=True, slots=True)
class ExportedFile:
    name: str
    """Safe on every system."""
    media_type: str
    data: bytes


def export_character(
    db: sa.Connection, library: Library, item_id: str, format: CardFormat, spec: CardSpec
) -> ExportedFile:
    item = library.characters.find(db, item_id)
    assets = items.read_files(db, item.id)
    books = library.worldbooks
    data = write_card(
        library.characters.read(db, item),
        book=books.read(db, books.find(db, item.book_id)) if item.book_id else None,
        avatar=assets.pop(AVATAR, None),
        assets=assets,
        spec=spec,
        container=format,
    )
    return _file(item.name, format, data)


def export_worldbook(db: sa.Connection, library: Library, item_id: str) -> ExportedFile:
    item = library.worldbooks.find(db, item_id)
    document = write_sillytavern(library.worldbooks.read(db, item))
    return _file(item.name, "json", to_json(document, indent=2))


def export_story(story: Story) -> ExportedFile:
    return _file(story.name, "json", write_story(story))


def export_chat(
    db: sa.Connection, owner: str, chat_id: str, format: ChatFormat, borrowed: bool
) -> ExportedFile:
    chat = chats.get(db, owner, chat_id)
    places = messages.with_swipes(db, chat.id)
    if format == "md":
        return _file(chat.title, format, b"".join(write_chat_markdown(places, title=chat.title)))
    settings = ChatSettings.model_validate(chat.settings)
    header = chats.header(db, chat.id) or {}
    variables = None if borrowed else records.latest(db, chat.id, VARIABLES, messages.END)
    lines = write_chat_jsonl(
        places,
        character_name=chat.character_name,
        user_name=settings.persona.name,
        note=settings.note,
        note_depth=header.get("note_depth", DEFAULT_NOTE_DEPTH),
        variables=variables.data if variables else None,
        extra=header.get("extra"),
    )
    return _file(chat.title, format, b"".join(lines))


def _file(name: str, format: str, data: bytes) -> ExportedFile:
    return ExportedFile(f"{safe_filename(name)}.{format}", _MEDIA_TYPES[format], data)
