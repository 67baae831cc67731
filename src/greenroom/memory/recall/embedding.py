"""The chore that stores each message's terms and vectors, newest first."""

import asyncio
from collections.abc import Collection

from greenroom.errors import SetupError
from greenroom.memory.recall import stored
from greenroom.memory.recall.chat_index import ChatIndex
from greenroom.memory.recall.indexes import Indexes
from greenroom.search import Embedder
from greenroom.slots.module import Job, Quote
from greenroom.slots.play import Play
from greenroom.store.path import KeptPath
from greenroom.transcript.messages import Message

_EMBEDDED_AT_ONCE = 64
_SAVED_AT_ONCE = 500
_TOKENS_A_MESSAGE = 150
_STILL_LOADING = "The embedder is still loading, so memory is searched by words alone for now."

Batch = tuple[list[Message], dict[str, str]]
"""Messages, and the ids of the records that they already have."""


class IndexKeeper:
    name, priority = "search index", 4

    def __init__(self, indexes: Indexes) -> None:
        self._indexes = indexes

    async def next_job(self, play: Play) -> Job | None:
        if play.tip is None:
            return None
        indexes, embedder, end = self._indexes, self._indexes.embedder, play.tip.position
        # An endpoint may charge, so a backlog is sent to it only once that is confirmed.
        free = embedder is None or embedder.local or play.chat.backfill_confirmed
        after = -1 if free else play.chat.backlog_through

        def plan(index: ChatIndex, path: KeptPath) -> tuple[Batch, bool] | None:
            # Terms come first where embedding will take long, so that a restart is quick.
            if embedder and embedder.ready and len(index.unsaved) <= 2 * _SAVED_AT_ONCE:
                batch = _batch(path, index.unembedded, after, end, _EMBEDDED_AT_ONCE)
                if batch[0]:
                    return batch, True
            batch = _batch(path, index.unsaved, -1, end, _SAVED_AT_ONCE)
            return (batch, False) if batch[0] else None

        def is_behind(index: ChatIndex, path: KeptPath) -> bool:
            return any(after < position <= end for position in index.unembedded)

        lacking = embedder is not None and not embedder.ready and await indexes.use(play, is_behind)
        if lacking:
            lacking = not await indexes.embedder_ready()
        if planned := await indexes.use(play, plan):
            batch, embeds = planned
            return self._job(play, batch, embedder if embeds else None)
        if embedder and lacking:
            raise SetupError(embedder.problem or _STILL_LOADING)
        return None

    async def backlog(self, play: Play) -> Quote:
        embedder = self._indexes.embedder
        if embedder is None or embedder.local:
            return Quote()
        through = play.chat.backlog_through
        count = await self._indexes.use(
            play, lambda index, _: sum(position <= through for position in index.unembedded)
        )
        return Quote(-(-count // _EMBEDDED_AT_ONCE), count * _TOKENS_A_MESSAGE)

    def _job(self, play: Play, batch: Batch, embedder: Embedder | None) -> Job:
        messages, existing = batch
        first, last = messages[0].position, messages[-1].position

        async def run() -> None:
            vectors: Collection[bytes | None] = [None] * len(messages)
            if embedder:
                vectors = await embedder.embed_documents([m.text for m in messages], play.meter)
            made_by = embedder.id if embedder else None
            pairs = zip(messages, vectors, strict=True)
            records = await asyncio.to_thread(
                lambda: [stored.to_record(message, blob, made_by) for message, blob in pairs]
            )
            for record in records:
                record.replaces = existing.get(record.anchor)
            await play.save(*records)
            await self._indexes.use(play, lambda index, path: index.absorb(path, first, last))

        key = f"{messages[-1].id}:{play.chat.edits}:{embedder is not None}"
        return Job(key, run, last, calls_model=embedder is not None and not embedder.local)


def _batch(path: KeptPath, wanted: set[int], after: int, end: int, size: int) -> Batch:
    last = max((position for position in wanted if after < position <= end), default=None)
    if last is None:
        return [], {}
    first = min(wanted.intersection(range(max(last - size, after) + 1, last + 1)))
    messages = [message for message in path.messages(first, last) if message.position in wanted]
    return messages, {r.anchor: r.id for r in path.pieces(stored.KIND, first, last)}
