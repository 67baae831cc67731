"""Storing what other tools' files hold. Each file is stored whole or not at all."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import sqlalchemy as sa

from greenroom.engine.library import AVATAR
from greenroom.engine.preparing import VARIABLES
from greenroom.engine.setup import ChatSetup
from greenroom.errors import InvalidInput
from greenroom.formats import (
    FolderItem,
    Imported,
    ImportedBook,
    ImportedCard,
    ImportedChat,
    ImportedPersona,
    SillyTavernFolder,
    read_file,
)
from greenroom.prompt.authored import Preset
from greenroom.store import chats, items, messages, records, tree
from greenroom.store.chats import ChatRow
from greenroom.store.items import Item
from greenroom.story.format import read_story
from greenroom.transcript.records import piece

_AGAIN = "This file was imported before, so nothing was added. Delete that copy to import it anew."


@dataclass(frozen=True, slots=True)
class ImportResult:
    kind: Literal["character", "worldbook", "chat", "story", "persona", "preset"]
    id: str
    name: str
    greetings: int = 0
    entries: int = 0
    messages: int = 0
    warnings: tuple[str, ...] = ()
    new: bool = True
    """False where the same file had been imported before."""


@dataclass(frozen=True, slots=True)
class FolderStep:
    """One file of a folder, with either its result or why it was passed over."""

    path: str
    number: int
    total: int
    result: ImportResult | None = None
    error: str | None = None


@dataclass(slots=True)
class _Links:
    """What the files of one folder know each other by."""

    books: dict[str, str] = field(default_factory=dict)
    characters: dict[str, str] = field(default_factory=dict)
    everywhere: set[str] = field(default_factory=set)
    more_books: dict[str, Sequence[str]] = field(default_factory=dict)


class Importer:
    def __init__(self, setup: ChatSetup) -> None:
        self._setup = setup
        self._library, self._owner, self._store = setup.library, setup.owner, setup.services.store

    async def file(self, data: bytes, filename: str, character: str | None) -> ImportResult:
        digest = hashlib.sha256(data).hexdigest()
        if story := await asyncio.to_thread(read_story, data, filename):
            item, new = await self._store.write(self._setup.stories.add_once, story[0], digest)
            warnings = (*(() if new else (_AGAIN,)), *story[1])
            return ImportResult("story", item.id, item.name, warnings=warnings, new=new)
        content = await asyncio.to_thread(read_file, data, filename)
        return await self._store.write(self._save, content, digest, character, _Links())

    async def folder(self, folder: SillyTavernFolder) -> AsyncIterator[FolderStep]:
        links, remaining = _Links(), iter(folder)
        for number in range(1, len(folder) + 1):
            item = await asyncio.to_thread(next, remaining)
            step = FolderStep(item.path, number, len(folder), error=item.error)
            try:
                if item.content:
                    step = replace(step, result=await self._from_folder(item, item.content, links))
            except InvalidInput as error:
                step = replace(step, error=str(error))
            yield step

    async def _from_folder(
        self, item: FolderItem, content: Imported | ImportedPersona, links: _Links
    ) -> ImportResult:
        digest = item.digest or hashlib.sha256(repr(content).encode()).hexdigest()
        character = links.characters.get(item.character or "")
        result = await self._store.write(self._save, content, digest, character, links)
        if result.kind == "worldbook" and isinstance(content, ImportedBook):
            links.books[content.book.name] = result.id
            if item.everywhere:
                links.everywhere.add(content.book.name)
                if result.new:
                    await self._library.worldbooks.use_by_default(result.id)
        elif result.kind == "character":
            links.characters[item.path], links.more_books[result.id] = result.id, item.books
            if own := [name for name in item.books if name not in links.everywhere]:
                note = (
                    f"SillyTavern also uses {', '.join(own)} with it. Its imported chats "
                    "do too; add them to the worldbooks of a new chat."
                )
                result = replace(result, warnings=(*result.warnings, note))
        elif result.kind == "preset" and result.new:
            await self._library.presets.make_default(result.id)
        return result

    def _save(
        self,
        db: sa.Connection,
        content: Imported | ImportedPersona,
        digest: str,
        character: str | None,
        links: _Links,
    ) -> ImportResult:
        if isinstance(content, ImportedCard):
            result = self._card(db, content, digest, links)
        elif isinstance(content, ImportedChat):
            result = self._chat(db, content, digest, character, links)
        elif isinstance(content, ImportedBook):
            item, new = self._library.worldbooks.add_once(db, content.book, digest)
            entries = len(content.book.entries)
            result = ImportResult("worldbook", item.id, item.name, entries=entries, new=new)
        elif isinstance(content, ImportedPersona):
            item, new = self._library.personas.add_once(db, content.persona, digest)
            if new and content.avatar:
                items.put_files(db, self._owner, item.id, {AVATAR: content.avatar})
            if new and content.is_default:
                items.make_default(db, self._owner, item.kind, item.id)
            result = ImportResult("persona", item.id, item.name, new=new)
        else:
            preset = Preset.model_validate(content, from_attributes=True)
            item, new = self._library.presets.add_once(db, preset, digest)
            result = ImportResult("preset", item.id, item.name, new=new)
        again = () if result.new else (_AGAIN,)
        return replace(result, warnings=(*again, *content.warnings, *result.warnings))

    def _card(
        self, db: sa.Connection, content: ImportedCard, digest: str, links: _Links
    ) -> ImportResult:
        item, new = self._library.characters.add_once(db, content.card, digest)
        warnings: list[str] = []
        if new:
            avatar = {AVATAR: content.avatar} if content.avatar else {}
            items.put_files(db, self._owner, item.id, {**content.assets, **avatar})
            if content.book:
                # In a folder, the card holds a copy of a world file, and the file is what is used.
                book = links.books.get(content.book.name)
                book = book or self._library.worldbooks.add_once(db, content.book, digest)[0].id
            else:
                book = self._named_book(db, content.linked_book, links, warnings)
            items.update(db, item, book_id=book, version=item.version)
        return ImportResult(
            "character",
            item.id,
            item.name,
            greetings=len(content.card.greetings),
            entries=len(content.book.entries) if content.book else 0,
            warnings=tuple(warnings),
            new=new,
        )

    def _chat(
        self,
        db: sa.Connection,
        log: ImportedChat,
        digest: str,
        character_id: str | None,
        links: _Links,
    ) -> ImportResult:
        character = self._library.characters.find(db, character_id) if character_id else None
        digest = f"{digest}:{character_id or ''}"
        chat = chats.by_digest(db, self._owner, digest)
        new = chat is None
        warnings: list[str] = []
        if chat is None:
            character = character or self._namesake(db, log.character_name, warnings)
            names = [log.linked_book, *links.more_books.get(character_id or "", ())]
            books = [self._named_book(db, name, links, warnings) for name in names]
            chat = self._new_chat(db, log, digest, character, list(filter(None, books)))
        return ImportResult(
            "chat",
            chat.id,
            log.character_name,
            messages=len(log.messages),
            warnings=tuple(warnings),
            new=new,
        )

    def _new_chat(
        self,
        db: sa.Connection,
        log: ImportedChat,
        digest: str,
        character: Item | None,
        books: list[str],
    ) -> ChatRow:
        persona = self._library.personas.where(db, name=log.user_name)
        kept = (place.options[place.kept] for place in log.messages)
        speakers = {m.name for m in kept if m.role == "assistant" and not m.hidden}
        chosen = {
            "persona": persona.id if persona else {"name": log.user_name},
            "note": log.note,
            "worldbooks": books,
            "name_speakers": len(speakers) > 1,
        }
        chat = ChatRow(
            owner=self._owner,
            title=log.title,
            character_id=character.id if character else None,
            character_name=character.name if character else log.character_name,
            settings=self._setup.first_settings(db, chosen),
            digest=digest,
        )
        chats.create(db, chat, {"extra": dict(log.extra), "note_depth": log.note_depth})
        tree.extend(db, chat, log.messages)
        self._setup.mark_backlog(db, chat)
        if log.variables and (first := messages.oldest(db, chat.id, 1)):
            # On the first message, so that a swipe of the last one does not lose them.
            records.save(db, chat, [piece(VARIABLES, first[0], dict(log.variables))], chat.edits)
        return chat

    def _namesake(self, db: sa.Connection, name: str, warnings: list[str]) -> Item | None:
        found = items.matching(db, self._owner, "character", name=name)
        if len(found) == 1:
            warnings.append(f"The chat was given to {name}, the one character of that name.")
            return found[0]
        warnings.append(
            f"The chat has no card, so the model knows {name} only from its messages. Import the "
            "card, then set the chat's character."
        )
        return None

    def _named_book(
        self, db: sa.Connection, name: str | None, links: _Links, warnings: list[str]
    ) -> str | None:
        if not name or name in links.books:
            return links.books.get(name or "")
        if book := self._library.worldbooks.where(db, name=name):
            return book.id
        warnings.append(f"It uses the worldbook {name!r}, which is not here. Import and attach it.")
        return None
