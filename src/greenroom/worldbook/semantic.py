"""Firing the entries that opted in when a message is close to them in meaning."""

import asyncio
from dataclasses import dataclass, field
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from greenroom.cards.code import strip_code
from greenroom.errors import GreenroomError, SetupError
from greenroom.models.response import Meter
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

_Filling = asyncio.Task[GreenroomError | None]


@dataclass
class _Embedded:
    uids: list[int]
    table: VectorTable
    filling: _Filling | None = field(default=None, repr=False)
    done: int = 0


class Meanings:
    """Vectors are made in the background and held by text, so an edit embeds only its entry."""

    name, priority = "lore_vectors", 4

    def __init__(self, embedder: Embedder | None, indexes: BookIndexes) -> None:
        self._embedder, self._indexes = embedder, indexes
        self._books: WeakKeyDictionary[BookIndex, _Embedded] = WeakKeyDictionary()
        self._by_text: dict[str, bytes] = {}

    async def hits(
        self, books: Books, text: str, settings: LoreSettings, warnings: list[str], meter: Meter
    ) -> list[EntryId]:
        wanted = {
            id_: found for id_, book in books.items() if (found := self._of(book, meter)).uids
        }
        if not wanted or self._embedder is None:
            return []
        filling = [book.filling for book in wanted.values() if book.filling]
        if filling and self._embedder.ready:
            await asyncio.wait(filling, timeout=_SECONDS_A_TURN_WAITS)
        if any(book.done < len(book.uids) for book in wanted.values()):
            warnings.append("Some lore is not embedded yet, so it was matched by its keys alone.")
        query = await self._embedder.embed_query(Query(text), meter)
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
            if filling := self._of(book, play.meter).filling:
                return Job(id_, partial(self._wait_for, filling), last=-1, calls_model=False)
        return None

    async def backlog(self, play: Play) -> Quote:
        return Quote()

    def close(self) -> None:
        for book in self._books.values():
            if book.filling:
                book.filling.cancel()

    def _of(self, index: BookIndex, meter: Meter) -> _Embedded:
        embedder = self._embedder
        if (book := self._books.get(index)) is None:
            uids = [entry.uid for entry in index.book.entries if entry.semantic and entry.enabled]
            book = self._books[index] = _Embedded(
                uids, VectorTable(embedder.id if embedder else None)
            )
        if embedder and book.filling is None and book.done < len(book.uids):
            book.filling = asyncio.create_task(self._fill(embedder, index, book, meter))
        return book

    async def _fill(
        self, embedder: Embedder, index: BookIndex, book: _Embedded, meter: Meter
    ) -> GreenroomError | None:
        """Gives what stopped it, since it may be that nobody waits."""
        if len(self._by_text) > _MOST_TEXTS_CACHED:
            self._by_text.clear()
        try:
            while uids := book.uids[book.done : book.done + _BATCH]:
                texts = [strip_code(index.entry(uid).content) for uid in uids]
                if new := [text for text in texts if text not in self._by_text]:
                    vectors = await embedder.embed_documents(new, meter)
                    self._by_text.update(zip(new, vectors, strict=True))
                slots = range(book.done, book.done + len(uids))
                book.table.attach(slots, [self._by_text.get(text) for text in texts])
                book.done += len(uids)
        except GreenroomError as error:
            return error
        finally:
            book.filling = None
        return None

    async def _wait_for(self, filling: _Filling) -> None:
        await asyncio.wait([filling], timeout=_SECONDS_A_WAIT_WAITS)
        if self._embedder and not self._embedder.ready:
            raise SetupError(self._embedder.problem or "The embedder is still being downloaded.")
        if filling.done() and (error := filling.result()):
            raise error
