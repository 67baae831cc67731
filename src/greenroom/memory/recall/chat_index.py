"""One chat's search index in memory. It is a cache, checked against the store on every use."""

import threading
from bisect import bisect_left, insort

import sqlalchemy as sa

from greenroom.memory.diary import entries
from greenroom.memory.recall import stored
from greenroom.search import Document, SearchIndex, encode_terms
from greenroom.store import chats, messages, tables
from greenroom.store.path import KeptPath
from greenroom.store.prepared import Prepared

PAGE = 1_000
_NEWEST_CHECKED = 32
_DEAD_SLOTS_ALLOWED = 5_000
_DIARY_RECORDS = Prepared(
    sa.select(sa.func.count())
    .select_from(tables.records)
    .where(tables.records.c.chat_id == sa.bindparam("chat"), tables.records.c.kind == entries.KIND)
)


class ChatIndex:
    """Hold `lock` from before a transaction's first read, so that it never sees an older chat."""

    def __init__(self, owner: str, chat_id: str, embedder: str | None) -> None:
        self._owner, self._chat_id = owner, chat_id
        self._embedder, self._tag = embedder, stored.tag(embedder)
        self.lock = threading.Lock()
        self._clear()

    def _clear(self) -> None:
        self.messages = SearchIndex(embedder=self._embedder)
        self.unsaved: set[int] = set()
        self.unembedded: set[int] = set()
        """Positions. Those in `unsaved` are here too."""
        self._ids: dict[int, str] = {}
        self._positions: list[int] = []
        self._edits = self._slots = 0
        self._diary = SearchIndex(embedder=self._embedder)
        self._diary_texts: dict[str, str] = {}
        self._diary_version: object = None

    def __len__(self) -> int:
        return len(self._positions)

    @property
    def has_vectors(self) -> bool:
        return self._embedder is not None and len(self.unembedded) < len(self)

    def follow(self, db: sa.Connection) -> bool:
        """Takes up what has changed, and a page of what is new. True once nothing is left."""
        chat = chats.get(db, self._owner, self._chat_id)
        # A reply that is still streaming changes without notice.
        tip = messages.find(db, chat.id, chat.leaf_id)
        if tip and tip.incomplete:
            tip = messages.find(db, chat.id, tip.parent)
        path, end = KeptPath(db, chat.id, tip), tip.position if tip else -1
        if self._slots > 2 * len(self) + _DEAD_SLOTS_ALLOWED:
            self._clear()
        changed = self._positions and chat.edits != self._edits
        edited = set(path.edited_since(self._edits)) if changed else set()
        for position in edited:
            self._drop(position)
        self._drop_what_is_not_kept(db, end)
        first = self._positions[-1] + 1 if self._positions else 0
        for position in edited:
            if position < first:
                self._load(path, position, position)
        self._edits = chat.edits
        self._take_up_vectors(path, first - 1)
        loaded = 0
        while first <= end and loaded < PAGE:
            loaded += self._load(path, first, first + PAGE - 1)
            first += PAGE
        return first > end

    def absorb(self, path: KeptPath, first: int, last: int) -> None:
        """Takes note of the records that have been saved in a span since it was loaded."""
        vectors = {}
        for record in path.pieces(stored.KIND, first, last):
            if record.last in self.unembedded and (found := stored.from_record(record, self._tag)):
                self.unsaved.discard(record.last)
                if found.vectors:
                    vectors[record.anchor] = found.vectors
                    self.unembedded.discard(record.last)
        if vectors:
            self.messages.attach(vectors)

    def diary(self, path: KeptPath) -> SearchIndex:
        """The entries on that path, as the player has corrected them."""
        newest = path.latest(entries.KIND)
        if newest is None:
            return SearchIndex()
        corrections = path.corrections(entries.COLLECTION)
        count = _DIARY_RECORDS.first(path.db, chat=self._chat_id)
        version = (newest.id, count, self._edits, corrections)
        if version != self._diary_version:
            records = {entries.item_id(record): record for record in path.pieces(entries.KIND)}
            items = {item["id"]: item for item in entries.as_items(records.values(), corrections)}
            for gone in self._diary_texts.keys() - items.keys():
                self._diary.remove(gone)
            self._diary.extend(
                Document(
                    id_,
                    item["last"],
                    "",
                    item["time"],
                    encode_terms(item["text"]),
                    None if item.get("corrected") else records[id_].blob,
                )
                for id_, item in items.items()
                if self._diary_texts.get(id_) != item["text"]
            )
            self._diary_texts = {id_: item["text"] for id_, item in items.items()}
            self._diary_version = version
        return self._diary

    def _drop(self, position: int) -> None:
        if (message := self._ids.pop(position, None)) is not None:
            self.messages.remove(message)
            del self._positions[bisect_left(self._positions, position)]
            self.unsaved.discard(position)
            self.unembedded.discard(position)

    def _drop_what_is_not_kept(self, db: sa.Connection, end: int) -> None:
        """Two paths share a beginning and nothing after it, so a bisection finds the parting."""

        def is_gone(position: int) -> bool:
            kept = messages.is_kept(db, self._chat_id, self._ids[position], position)
            return position > end or not kept

        if self._positions and is_gone(self._positions[-1]):
            parting = bisect_left(self._positions, True, key=is_gone)
            for position in reversed(self._positions[parting:]):
                self._drop(position)

    def _take_up_vectors(self, path: KeptPath, through: int) -> None:
        """Another process may be doing the embedding. It goes newest first, so look at the ends."""
        if self._embedder is None or not self.unembedded:
            return
        oldest, recent = min(self.unembedded), through - _NEWEST_CHECKED
        self.absorb(path, max(oldest, recent), through)
        if oldest < recent:
            self.absorb(path, oldest, oldest)
            if oldest not in self.unembedded:
                for page in sorted({position // PAGE * PAGE for position in self.unembedded}):
                    self.absorb(path, page, page + PAGE - 1)

    def _load(self, path: KeptPath, first: int, last: int) -> int:
        saved = [stored.from_record(r, self._tag) for r in path.pieces(stored.KIND, first, last)]
        documents = {found.position: found for found in saved if found}
        if not documents or len(documents) < path.count(first, last):
            for message in path.messages(first, last):
                if message.position not in documents:
                    documents[message.position] = stored.document_of(message)
                    self.unsaved.add(message.position)
        in_order = [documents[position] for position in sorted(documents)]
        for document in in_order:
            self._ids[document.position] = document.id
            insort(self._positions, document.position)
            if document.vectors is None:
                self.unembedded.add(document.position)
        if in_order:
            self.messages.extend(in_order)
        self._slots += len(in_order)
        return len(in_order)
