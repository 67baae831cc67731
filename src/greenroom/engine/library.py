"""One user's characters, worldbooks, personas and presets."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from greenroom.cards.card import Card, Persona
from greenroom.engine.validation import validated
from greenroom.errors import Conflict, Forbidden, NotFound, TooLarge
from greenroom.prompt.authored import Preset
from greenroom.store import chats, items, sharing
from greenroom.store.database import Store
from greenroom.store.items import Item
from greenroom.worldbook import stored
from greenroom.worldbook.book import MAX_ENTRIES, Book, Entry

AVATAR = ""
"""Its path among an item's files. No file of an archive can have it."""


class Shelf[T: BaseModel]:
    kind: str
    holds: type[T]

    def __init__(self, store: Store, owner: str) -> None:
        self._store, self._owner = store, owner

    async def list(self, *, limit: int | None = None, after: str | None = None) -> list[Item]:
        """One's own and those shared with one, oldest first. `after` is the last id seen."""
        return await self._store.read(
            items.matching, self._owner, self.kind, limit=limit, after=after, with_shared=True
        )

    async def own(self) -> Sequence[Item]:
        return await self._store.read(items.matching, self._owner, self.kind)

    async def item(self, item_id: str) -> Item:
        return await self._store.read(self.find, item_id)

    async def get(self, item_id: str) -> T:
        return await self._store.read(lambda db: self.read(db, self.find(db, item_id)))

    async def create(self, value: T) -> Item:
        return await self._store.write(self.add, value)

    async def change(
        self, item_id: str, fields: Mapping[str, Any], *, version: int | None = None
    ) -> Item:
        """Sets some fields. With `version`, it is refused if the item has changed since."""

        def write(db: sa.Connection) -> Item:
            item = self.find(db, item_id, lock=True)
            if version not in (None, item.version):
                raise Conflict(
                    f"This {self.kind} is now at version {item.version}, not {version}. Read it "
                    "again and repeat the change."
                )
            self._change(db, item, fields)
            return self.find(db, item_id)

        return await self._store.write(write)

    async def delete(self, item_id: str) -> None:
        await self._store.write(lambda db: self._delete(db, self.find(db, item_id, lock=True)))
        await self._store.scrub()

    def find(self, db: sa.Connection, item_id: str, *, lock: bool = False) -> Item:
        """With `lock`, it is about to be changed, so it must be one's own."""
        item = items.get(db, self._owner, self.kind, item_id, lock=lock)
        return check_mine(item) if lock else item

    def where(self, db: sa.Connection, **equal: Any) -> Item | None:
        """The newest item with those values."""
        found = items.matching(db, self._owner, self.kind, **equal)
        return found[-1] if found else None

    def read(self, db: sa.Connection, item: Item) -> T:
        return self.read_for_play(db, check_mine(item))

    def read_for_play(self, db: sa.Connection, item: Item) -> T:
        """Even a shared one, so what it gives must not be shown."""
        return self.holds.model_validate_json(items.data(db, item.id))

    def add(self, db: sa.Connection, value: T, digest: str | None = None) -> Item:
        return items.create(db, self._owner, self.kind, _name(value), _json(value), digest=digest)

    def add_once(self, db: sa.Connection, value: T, digest: str) -> tuple[Item, bool]:
        """The item that was made from the file with that digest, and whether it is new."""
        known = self.where(db, digest=digest)
        return known or self.add(db, value, digest), known is None

    def _change(self, db: sa.Connection, item: Item, fields: Mapping[str, Any]) -> None:
        value = validated(self.holds, {**dict(self.read(db, item)), **fields})
        items.update(db, item, name=_name(value), data=_json(value))

    def _delete(self, db: sa.Connection, item: Item) -> None:
        items.delete(db, item)


class Shareable[T: BaseModel](Shelf[T]):
    async def share(self, item_id: str, shared: bool = True) -> Item:
        """Others may then list it and play it. Taken back, it stays as it was in their chats."""

        def write(db: sa.Connection) -> Item:
            item = self.find(db, item_id, lock=True)
            if shared:
                sharing.share(db, self._owner, item)
            else:
                self._take_back(db, item)
            return self.find(db, item_id)

        return await self._store.write(write)

    def _delete(self, db: sa.Connection, item: Item) -> None:
        self._take_back(db, item)
        super()._delete(db, item)

    def _take_back(self, db: sa.Connection, item: Item) -> None:
        sharing.take_back(db, self._owner, item)
        if item.shared:
            sharing.drop_unused_copies(db)


class WithDefault[T: BaseModel](Shelf[T]):
    async def make_default(self, item_id: str | None) -> None:
        """New chats start with it."""

        def write(db: sa.Connection) -> None:
            items.make_default(db, self._owner, self.kind, item_id and self.find(db, item_id).id)

        await self._store.write(write)


class WithAvatar[T: BaseModel](Shelf[T]):
    async def avatar(self, item_id: str) -> bytes | None:
        """A PNG."""
        return await self._store.read(
            lambda db: items.read_files(db, self.find(db, item_id).id, AVATAR).get(AVATAR)
        )

    async def set_avatar(self, item_id: str, png: bytes) -> None:
        def write(db: sa.Connection) -> None:
            item = self.find(db, item_id, lock=True)
            items.put_files(db, self._owner, item.id, {AVATAR: png})
            items.update(db, item)

        await self._store.write(write)


class Personas(WithDefault[Persona], WithAvatar[Persona]):
    kind, holds = "persona", Persona


class Presets(WithDefault[Preset]):
    kind, holds = "preset", Preset


class Characters(WithAvatar[Card], Shareable[Card]):
    kind, holds = "character", Card

    async def set_book(self, item_id: str, book_id: str | None) -> Item:
        """The book that every chat with this character uses."""

        def write(db: sa.Connection) -> Item:
            item = self.find(db, item_id, lock=True)
            book = book_id and check_mine(items.get(db, self._owner, stored.KIND, book_id)).id
            items.update(db, item, book_id=book or None)
            return self.find(db, item_id)

        return await self._store.write(write)

    def _delete(self, db: sa.Connection, item: Item) -> None:
        """Its book stays in the library."""
        if chats.newest(db, self._owner, 1, None, item.id):
            raise Conflict(f"{item.name} still has chats. Delete those first.")
        super()._delete(db, item)


class Worldbooks(Shareable[Book]):
    kind, holds = stored.KIND, Book

    async def use_by_default(self, book_id: str, on: bool = True) -> Item:
        """A new chat with any character starts with it, unless that chat names its own books."""

        def write(db: sa.Connection) -> Item:
            book = self.find(db, book_id, lock=True)
            items.update(db, book, is_default=on, version=book.version)
            return self.find(db, book_id)

        return await self._store.write(write)

    async def entries(
        self, book_id: str, *, offset: int = 0, limit: int | None = None
    ) -> tuple[Entry, ...]:
        def read(db: sa.Connection) -> tuple[Entry, ...]:
            book = check_mine(self.find(db, book_id))
            rows = items.read_entries(db, book.id, offset=offset, limit=limit)
            return stored.parse_entries(rows)

        return await self._store.read(read)

    async def entry(self, book_id: str, uid: int) -> Entry:
        return await self._store.read(lambda db: self._entry(db, self.find(db, book_id), uid))

    async def add_entry(self, book_id: str, fields: Mapping[str, Any]) -> Entry:
        """It is given an unused uid."""

        def write(db: sa.Connection) -> Entry:
            book = self.find(db, book_id, lock=True)
            if items.count_entries(db, book.id) >= MAX_ENTRIES:
                raise TooLarge(f"A book holds {MAX_ENTRIES:,} entries at most. Start another book.")
            entry = validated(Entry, {**fields, "uid": items.unused_uid(db, book.id)})
            return self._put(db, book, entry)

        return await self._store.write(write)

    async def change_entry(self, book_id: str, uid: int, fields: Mapping[str, Any]) -> Entry:
        def write(db: sa.Connection) -> Entry:
            book = self.find(db, book_id, lock=True)
            before = vars(self._entry(db, book, uid))
            return self._put(db, book, validated(Entry, {**before, **fields, "uid": uid}))

        return await self._store.write(write)

    async def delete_entry(self, book_id: str, uid: int) -> None:
        def write(db: sa.Connection) -> None:
            book = self.find(db, book_id, lock=True)
            if not items.delete_entry(db, book.id, uid):
                raise _no_entry(uid)
            items.update(db, book)

        await self._store.write(write)

    def read_for_play(self, db: sa.Connection, item: Item) -> Book:
        return stored.read_book(db, item.id)

    def add(self, db: sa.Connection, value: Book, digest: str | None = None) -> Item:
        return stored.create_book(db, self._owner, value, digest)

    def _change(self, db: sa.Connection, item: Item, fields: Mapping[str, Any]) -> None:
        header = Book.model_validate_json(items.data(db, item.id))
        book = validated(Book, {**dict(header), **fields})
        items.update(db, item, name=book.name, data=stored.header_json(book))
        if "entries" in fields:
            stored.write_entries(db, self._owner, item.id, book)

    def _delete(self, db: sa.Connection, item: Item) -> None:
        bringers = items.matching(db, self._owner, Characters.kind, book_id=item.id)
        if shared := next((character for character in bringers if character.shared), None):
            raise Conflict(
                f"{shared.name} is shared, and others' chats may use this book through it. Stop "
                "sharing that character, or take the book from it, first."
            )
        super()._delete(db, item)

    def _entry(self, db: sa.Connection, book: Item, uid: int) -> Entry:
        if not (rows := items.read_entries(db, check_mine(book).id, uid=uid)):
            raise _no_entry(uid)
        return stored.parse_entries(rows)[0]

    def _put(self, db: sa.Connection, book: Item, entry: Entry) -> Entry:
        items.put_entry(db, self._owner, book.id, entry.uid, stored.entry_json(entry))
        items.update(db, book)
        return entry


class Library:
    def __init__(self, store: Store, owner: str) -> None:
        self.characters = Characters(store, owner)
        self.worldbooks = Worldbooks(store, owner)
        self.personas = Personas(store, owner)
        self.presets = Presets(store, owner)


def check_mine(item: Item) -> Item:
    if not item.mine:
        raise Forbidden(
            f"This {item.kind} is shared with you to play. Only its author can read or change it."
        )
    return item


def _name(value: BaseModel) -> str:
    return str(value.model_dump(include={"name"})["name"])


def _json(value: BaseModel) -> str:
    return value.model_dump_json(exclude_defaults=True)


def _no_entry(uid: int) -> NotFound:
    return NotFound(f"This book has no entry {uid}. List its entries for their uids.")
