"""Searching a chat. Turns come through `find`, and the recall route through `search_chat`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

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

T = TypeVar("T")
HitT = TypeVar("HitT", bound=search.Hit)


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


async def find(
    indexes: Indexes,
    play: Play,
    text: str,
    limit: int,
    before: int,
    *,
    context: str = "",
    diary: bool = False,
    seconds: float | None = None,
) -> Found:
    """The best passages before a position."""

    def look(index: ChatIndex, path: KeptPath, query: Query, vectors: QueryVectors | None) -> Found:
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

    return await _ask(indexes, play, text, before, look, context=context, seconds=seconds)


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
    end = play.tip.position + 1

    def look(
        index: ChatIndex, path: KeptPath, asked: Query, vectors: QueryVectors | None
    ) -> list[Hit]:
        corrections = path.corrections(pins.COLLECTION)
        barred = sum(correction.deleted for correction in corrections.values())
        hits = index.messages.search(asked, vectors, limit + barred, end)
        return [
            Hit(hit.id, item["text"], item["speaker"], item["time"], hit.score)
            for hit, item in _with_messages(hits, play, path, corrections)
            if not item["barred"]
        ][:limit]

    return await _ask(indexes, play, query, end, look, by_meaning=by_meaning)


async def _ask(
    indexes: Indexes,
    play: Play,
    text: str,
    before: int,
    look: Callable[[ChatIndex, KeptPath, Query, QueryVectors | None], T],
    *,
    context: str = "",
    by_meaning: bool = True,
    seconds: float | None = None,
) -> T:
    """The query is embedded between two transactions, so that neither waits for the model."""

    def begin(index: ChatIndex, path: KeptPath) -> Query | T:
        query = index.messages.query(text, context, before)
        return query if by_meaning and index.has_vectors else look(index, path, query, None)

    begun = await indexes.use(play, begin, seconds)
    if not isinstance(begun, Query):
        return begun
    vectors = await indexes.embed(begun)
    return await indexes.use(play, lambda index, path: look(index, path, begun, vectors), seconds)


def _with_messages(
    hits: list[HitT], play: Play, path: KeptPath, corrections: dict[str, Correction]
) -> list[tuple[HitT, Item]]:
    # The index was checked in this very transaction, so its hits are on the path.
    texts = messages.by_ids(path.db, play.chat.id, list({hit.id for hit in hits}))
    return _paired(hits, pins.as_items(texts.values(), corrections, ()))


def _paired(hits: list[HitT], items: list[Item]) -> list[tuple[HitT, Item]]:
    by_id = {item["id"]: item for item in items}
    return [(hit, by_id[hit.id]) for hit in hits if hit.id in by_id]
