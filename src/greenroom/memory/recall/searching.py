"""Searching a chat. A turn calls `ask` and then `find`, and the recall route `search_chat`."""

import asyncio
from dataclasses import dataclass, replace

from greenroom import search
from greenroom.errors import InvalidInput
from greenroom.memory.diary import entries
from greenroom.memory.recall import pins
from greenroom.memory.recall.chat_index import ChatIndex
from greenroom.memory.recall.indexes import Indexes
from greenroom.search import Passage, Query, QueryVectors
from greenroom.slots.play import Play
from greenroom.store import messages
from greenroom.store.path import KeptPath
from greenroom.transcript.corrections import Correction, Item

MOST_HITS = 1_000
_DIARY_HITS = 2
_EMBEDDER_SECONDS = 5
_REWRITTEN_TOKENS = 200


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
    messages: list[tuple[Passage, Item]]
    diary: list[tuple[Passage, Item]]
    by_meaning: bool


@dataclass(frozen=True, slots=True)
class Asked:
    """A search that has begun. Its query is embedded meanwhile, outside any transaction."""

    query: Query
    before: int
    vectors: asyncio.Task[QueryVectors | None] | None


async def ask(
    indexes: Indexes,
    play: Play,
    text: str,
    before: int,
    *,
    context: str = "",
    by_meaning: bool = True,
    seconds: float | None = None,
    earlier: Asked | None = None,
) -> Asked:
    """About what lies before a position. `earlier` asked the same, perhaps about less."""
    if earlier and earlier.before == before:
        return earlier

    def begin(index: ChatIndex, _: KeptPath) -> tuple[Query, bool]:
        return index.messages.query(text, context, before), index.has_vectors

    query, has_vectors = await indexes.use(play, begin, seconds)
    if not (by_meaning and has_vectors):
        return Asked(query, before, None)
    if earlier and earlier.vectors and earlier.query.spoken_parts == query.spoken_parts:
        return Asked(query, before, earlier.vectors)
    embedding = asyncio.create_task(indexes.embed(play, query))
    await asyncio.sleep(0)  # So that it is under way while the caller goes on.
    return Asked(query, before, embedding)


async def find(
    indexes: Indexes,
    play: Play,
    asked: Asked,
    limit: int,
    *,
    diary: bool = False,
    seconds: float | None = None,
) -> Found:
    """The best passages."""
    query, before = asked.query, asked.before
    vectors = await asked.vectors if asked.vectors else None

    def look(index: ChatIndex, path: KeptPath) -> Found:
        corrections = path.corrections(pins.COLLECTION)
        passages = [
            # The index knows the message's sentences, not those of the player's rewrite.
            replace(passage, number=0, tokens=_REWRITTEN_TOKENS)
            if passage.id in corrections and "text" in corrections[passage.id].fields
            else passage
            for passage in index.messages.passages_for(query, vectors, limit, before)
        ]
        found = Found(_with_messages(passages, play, path, corrections), [], vectors is not None)
        if diary and query.focus:
            passages = index.diary(path).passages_for(query, vectors, _DIARY_HITS, before)
            if ids := {passage.id for passage in passages}:
                own = path.corrections(entries.COLLECTION)
                found.diary.extend(_paired(passages, entries.by_ids(path, list(ids), own)))
        return found

    return await indexes.use(play, look, seconds)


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
    asked = await ask(indexes, play, query, play.tip.position + 1, by_meaning=by_meaning)
    vectors = await asked.vectors if asked.vectors else None

    def look(index: ChatIndex, path: KeptPath) -> list[Hit]:
        corrections = path.corrections(pins.COLLECTION)
        barred = sum(correction.deleted for correction in corrections.values())
        hits = index.messages.search(asked.query, vectors, limit + barred, asked.before)
        return [
            Hit(hit.id, item["text"], item["speaker"], item["time"], hit.score)
            for hit, item in _with_messages(hits, play, path, corrections)
            if not item["barred"]
        ][:limit]

    return await indexes.use(play, look)


def _with_messages[HitT: search.Hit](
    hits: list[HitT], play: Play, path: KeptPath, corrections: dict[str, Correction]
) -> list[tuple[HitT, Item]]:
    # The index was checked in this very transaction, so its hits are on the path.
    texts = messages.by_ids(path.db, play.chat.id, list({hit.id for hit in hits}))
    return _paired(hits, pins.as_items(texts.values(), corrections, ()))


def _paired[HitT: search.Hit](hits: list[HitT], items: list[Item]) -> list[tuple[HitT, Item]]:
    by_id = {item["id"]: item for item in items}
    return [(hit, by_id[hit.id]) for hit in hits if hit.id in by_id]
