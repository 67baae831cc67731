"""Firing the entries that opted in when a message is close to them in meaning."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from greenroom.cards.code import strip_code
from greenroom.errors import GreenroomError, SetupError
from greenroom.search import Embedder, Query
from greenroom.search.vectors import VectorTable
from greenroom.slots.module import Job, Quote
from greenroom.slots.play import Play
from greenroom.worldbook.activation import Books
from greenroom.worldbook.book import LoreSettings
from greenroom.worldbook.index import BookIndex
from greenroom.worldbook.scan import EntryId
from greenroom.worldbook.stored import BookIndexes

_BATCH = 16
_CANDIDATES = 48
_SECONDS_A_TURN_WAITS = 0.3
_SECONDS_A_WAIT_WAITS = 90
_MOST_TEXTS_CACHED = 100_000


@dataclass
class _Embedded:
    uids: list[int]
    table: VectorTable
    filling: "asyncio.Task[None] | None" = field(default=None, repr=False)
    done: int = 0


class Meanings:
    """Vectors are made in the background and held by text, so an edit embeds only its entry."""

    name, priority = "lore_vectors", 4

    def __init__(self, embedder: Embedder | None, indexes: BookIndexes) -> None:
        self._embedder, self._indexes = embedder, indexes
        self._books: WeakKeyDictionary[BookIndex, _Embedded] = WeakKeyDictionary()
        self._by_text: dict[str, bytes] = {}

    async def hits(
        self, books: Books, text: str, settings: LoreSettings, warnings: list[str]
    ) -> list[EntryId]:
        wanted = {id_: found for id_, book in books.items() if (found := self._of(book)).uids}
        if not wanted or self._embedder is None:
            return []
        filling = [book.filling for book in wanted.values() if book.filling]
        if filling and self._embedder.ready:
            await asyncio.wait(filling, timeout=_SECONDS_A_TURN_WAITS)
        if any(book.done < len(book.uids) for book in wanted.values()):
            warnings.append("Some lore is not embedded yet, so it was matched by its keys alone.")
        query = await self._embedder.embed_query(Query(text))
        close = []
        for id_, book in wanted.items():
            if query and book.table.comparable(query):
                slots = np.unique(book.table.nearest(query, np.ones(book.done, bool), _CANDIDATES))
                cosines = book.table.compare(query, slots)[0].max(axis=1)
                close += [
                    (cosine, (id_, book.uids[n])) for n, cosine in zip(slots, cosines, strict=True)
                ]
        best = sorted(close, reverse=True)[: settings.semantic_hits]
        return [entry for cosine, entry in best if cosine >= settings.semantic_threshold]

    async def next_job(self, play: Play) -> Job | None:
        books = await self._indexes.of(play.store, play.books)
        for id_, book in books.items():
            if filling := self._of(book).filling:
                return Job(id_, partial(self._wait_for, filling), last=-1, calls_model=False)
        return None

    async def backlog(self, play: Play) -> Quote:
        return Quote()

    def close(self) -> None:
        for book in self._books.values():
            if book.filling:
                book.filling.cancel()

    def _of(self, index: BookIndex) -> _Embedded:
        embedder = self._embedder
        if (book := self._books.get(index)) is None:
            uids = [entry.uid for entry in index.book.entries if entry.semantic and entry.enabled]
            book = self._books[index] = _Embedded(
                uids, VectorTable(embedder.id if embedder else None)
            )
        if embedder and book.filling is None and book.done < len(book.uids):
            book.filling = asyncio.create_task(self._fill(embedder, index, book))
        return book

    async def _fill(self, embedder: Embedder, index: BookIndex, book: _Embedded) -> None:
        if len(self._by_text) > _MOST_TEXTS_CACHED:
            self._by_text.clear()
        with suppress(GreenroomError):  # The embedder keeps the reason, and `_wait_for` gives it.
            while uids := book.uids[book.done : book.done + _BATCH]:
                texts = [strip_code(index.entry(uid).content) for uid in uids]
                if new := [text for text in texts if text not in self._by_text]:
                    self._by_text.update(zip(new, await embedder.embed_documents(new), strict=True))
                slots = range(book.done, book.done + len(uids))
                book.table.attach(slots, [self._by_text.get(text) for text in texts])
                book.done += len(uids)
        book.filling = None

    async def _wait_for(self, filling: "asyncio.Task[None]") -> None:
        await asyncio.wait([filling], timeout=_SECONDS_A_WAIT_WAITS)
        if self._embedder and not self._embedder.ready:
            raise SetupError(self._embedder.problem or "The embedder is still being downloaded.")
