"""Searching a chat. Turns and the recall route both come through `find`."""

from dataclasses import dataclass

from greenroom import search
from greenroom.errors import InvalidInput
from greenroom.memory.diary import entries
from greenroom.memory.recall import pins
from greenroom.memory.recall.chat_index import ChatIndex
from greenroom.memory.recall.indexes import Indexes
from greenroom.search import Query, QueryVectors
from greenroom.slots.play import Play
from greenroom.store import messages
from greenroom.store.path import KeptPath
from greenroom.transcript.corrections import Item

MOST_HITS = 1_000
_DIARY_HITS = 2
_EMBEDDER_SECONDS = 5


@dataclass(frozen=True, slots=True)
class Hit:
    message: str
    text: str
    speaker: str
    time: float
    """Seconds since the epoch."""
    score: float
    """Comparable only within one search."""


@dataclass(frozen=True, slots=True)
class Found:
    messages: list[tuple[search.Hit, Item]]
    diary: list[tuple[search.Hit, Item]]
    by_meaning: bool


async def find(
    indexes: Indexes,
    play: Play,
    text: str,
    limit: int,
    before: int,
    *,
    context: str = "",
    by_meaning: bool = True,
    diary: bool = False,
    seconds: float | None = None,
) -> Found:
    """The best before a position. Messages that the player barred come on top of `limit`."""

    def begin(index: ChatIndex, path: KeptPath) -> Query | Found:
        query = index.messages.query(text, context, before)
        return query if by_meaning and index.has_vectors else look(index, path, query, None)

    def look(index: ChatIndex, path: KeptPath, query: Query, vectors: QueryVectors | None) -> Found:
        corrections = path.corrections(pins.COLLECTION)
        barred = sum(correction.deleted for correction in corrections.values())
        hits = index.messages.search(query, vectors, limit + barred, before)
        # The index was checked in this very transaction, so its hits are on the path.
        texts = messages.by_ids(path.db, play.chat.id, [hit.id for hit in hits])
        items = pins.as_items(texts.values(), corrections, ())
        found = Found(_paired(hits, items), [], vectors is not None)
        if diary and (hits := index.diary(path).search(query, vectors, _DIARY_HITS, before)):
            own = path.corrections(entries.COLLECTION)
            found.diary.extend(_paired(hits, entries.by_ids(path, [hit.id for hit in hits], own)))
        return found

    begun = await indexes.use(play, begin, seconds)
    if isinstance(begun, Found):
        return begun
    vectors = await indexes.embed(begun)
    return await indexes.use(play, lambda index, path: look(index, path, begun, vectors), seconds)


async def search_chat(
    indexes: Indexes, play: Play, query: str, limit: int, *, by_meaning: bool
) -> list[Hit]:
    if not 1 <= limit <= MOST_HITS:
        raise InvalidInput(f"`limit` must be from 1 to {MOST_HITS:,}.")
    if play.tip is None or not query.strip():
        return []
    loading = by_meaning and indexes.embedder is not None and not indexes.embedder.ready
    if loading and await indexes.use(play, lambda index, _: index.has_vectors):
        await indexes.embedder_ready(_EMBEDDER_SECONDS)
    found = await find(indexes, play, query, limit, play.tip.position + 1, by_meaning=by_meaning)
    return [
        Hit(hit.id, item["text"], item["speaker"], item["time"], hit.score)
        for hit, item in found.messages
        if not item["barred"]
    ][:limit]


def _paired(hits: list[search.Hit], items: list[Item]) -> list[tuple[search.Hit, Item]]:
    by_id = {item["id"]: item for item in items}
    return [(hit, by_id[hit.id]) for hit in hits if hit.id in by_id]
