"""Books in the store: a row for each entry, so that editing one does not rewrite the rest."""

import threading
from collections import OrderedDict
from collections.abc import Sequence

import sqlalchemy as sa
from pydantic import TypeAdapter

from greenroom.store import items
from greenroom.store.database import Store
from greenroom.store.items import Item
from greenroom.worldbook.book import Book, Entry
from greenroom.worldbook.index import BookIndex

KIND = "worldbook"
_ENTRIES = TypeAdapter(tuple[Entry, ...])
_MOST_ENTRIES_CACHED = 300_000


def header_json(book: Book) -> str:
    return book.model_dump_json(exclude={"entries"}, exclude_defaults=True)


def entry_json(entry: Entry) -> str:
    return entry.model_dump_json(exclude_defaults=True)


def write_entries(db: sa.Connection, owner: str, book_id: str, book: Book) -> None:
    items.replace_entries(db, owner, book_id, ((e.uid, entry_json(e)) for e in book.entries))


def create_book(db: sa.Connection, owner: str, book: Book, digest: str | None = None) -> Item:
    item = items.create(db, owner, KIND, book.name, header_json(book), digest=digest)
    write_entries(db, owner, item.id, book)
    return item


def parse_entries(rows: Sequence[str]) -> tuple[Entry, ...]:
    return _ENTRIES.validate_json(f"[{','.join(rows)}]")


def read_book(db: sa.Connection, book_id: str) -> Book:
    header = Book.model_validate_json(items.data(db, book_id))
    return header.model_copy(update={"entries": parse_entries(items.read_entries(db, book_id))})


class BookIndexes:
    """A cache, checked against each book's version, so an edit applies from the next turn."""

    def __init__(self) -> None:
        self._cached: OrderedDict[str, tuple[int, BookIndex]] = OrderedDict()
        self._building = threading.Lock()

    async def of(self, store: Store, books: Sequence[Item]) -> dict[str, BookIndex]:
        found = {}
        for book in books:
            found[book.id] = self._current(book) or await store.read(self._build, book)
        return found

    def _current(self, book: Item) -> BookIndex | None:
        version, index = self._cached.get(book.id, (0, None))
        return index if version >= book.version else None

    def _build(self, db: sa.Connection, book: Item) -> BookIndex:
        with self._building:
            index = self._current(book) or BookIndex(read_book(db, book.id))
            self._cached[book.id] = book.version, index
            self._cached.move_to_end(book.id)
            sizes = [len(cached.book.entries) + 100 for _, cached in self._cached.values()]
            while sum(sizes) > _MOST_ENTRIES_CACHED:
                self._cached.popitem(last=False)
                sizes.pop(0)
            return index
