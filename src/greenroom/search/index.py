"""One chat's searchable past, in memory."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from greenroom.errors import InvalidInput
from greenroom.search.arrays import with_room
from greenroom.search.postings import Postings
from greenroom.search.query import Query
from greenroom.search.ranking import Hit, relevance, score
from greenroom.search.signals import Candidates, Measurement
from greenroom.search.terms import HEADER_BYTES, SHAPE, terms_are_current, terms_of
from greenroom.search.timeline import FACTS, Timeline
from greenroom.search.vectors import QueryVectors, VectorTable


@dataclass(slots=True)
class Document:
    """A message or a diary entry, in the form in which it is stored."""

    id: str
    position: int
    """A diary entry takes the position of the last message that it covers."""
    speaker: str
    time: float
    """Seconds since the epoch; 0 where unknown."""
    terms: bytes
    """From `encode_terms`."""
    vectors: bytes | None = None
    """From `Embedder.embed_documents`."""


class SearchIndex:
    """Holds no text. Use it from one thread at a time.

    Each document gets the next *slot*, and dropping one only marks its slot dead.
    """

    def __init__(self, documents: Iterable[Document] = (), *, embedder: str | None = None) -> None:
        """Vectors from any embedder but the one with this id count as missing."""
        self._ids: list[str] = []
        self._slot_of: dict[str, int] = {}
        self._alive = np.zeros(0, bool)
        self._facts = np.zeros(0, FACTS)
        self._speakers: dict[str, int] = {}
        self._speaker_terms: list[set[int]] = []
        self._postings = Postings()
        self._vectors = VectorTable(embedder)
        self._timeline: tuple[int | None, Timeline] | None = None
        self.extend(documents)
        self._postings.settle(self._alive[: len(self._ids)])

    def __len__(self) -> int:
        return len(self._slot_of)

    def __contains__(self, id: str) -> bool:
        return id in self._slot_of

    def append(self, document: Document) -> None:
        self.extend([document])

    def replace(self, document: Document) -> None:
        """For an edit. The old text's vectors go with it."""
        self.extend([document])

    def extend(self, documents: Iterable[Document]) -> None:
        """Documents may come in any order. One with a known id replaces the old one."""
        added = list({document.id: document for document in documents}.values())
        terms = [document.terms for document in added]
        if not all(map(terms_are_current, terms)):
            raise InvalidInput("Stored search terms are in another format: encode the text again.")
        ids = [document.id for document in added]
        for id in self._slot_of.keys() & ids:
            self.remove(id)
        slots = range(len(self._ids), len(self._ids) + len(added))
        self._ids += ids
        self._slot_of.update(zip(ids, slots, strict=True))
        self._alive = with_room(self._alive, slots.stop)
        self._alive[slots.start : slots.stop] = True
        self._facts = with_room(self._facts, slots.stop)
        facts = self._facts[slots.start : slots.stop]
        facts["position"] = [document.position for document in added]
        facts["time"] = [document.time for document in added]
        facts["speaker"] = [self._speaker(document.speaker) for document in added]
        headers = np.frombuffer(b"".join([blob[:HEADER_BYTES] for blob in terms]), "<f4")
        facts["shape"] = headers.reshape(-1, HEADER_BYTES // 4)[:, -len(SHAPE) :]
        self._postings.add(slots.start, terms)
        self._vectors.attach(slots, [document.vectors for document in added])
        self._timeline = None

    def remove(self, id: str) -> None:
        if (slot := self._slot_of.pop(id, None)) is not None:
            self._alive[slot] = False
            self._timeline = None

    def truncate(self, position: int) -> None:
        """Drops every document at `position` or later, as a swipe or a rewind does."""
        for slot in np.flatnonzero(self._alive & (self._facts["position"] >= position)).tolist():
            self.remove(self._ids[slot])

    def attach(self, vectors: Mapping[str, bytes]) -> None:
        """Adds vectors by document id. Those of documents dropped meanwhile are ignored."""
        known = [id for id in vectors if id in self._slot_of]
        self._vectors.attach([self._slot_of[id] for id in known], [vectors[id] for id in known])

    def unembedded(self, limit: int | None = None) -> list[str]:
        """The ids that this index's embedder has not seen, newest first."""
        slots = np.flatnonzero(self._alive)
        slots = slots[~self._vectors.done(slots)]
        newest_first = slots[np.argsort(self._facts["position"][slots], kind="stable")[::-1]]
        return [self._ids[slot] for slot in newest_first[:limit].tolist()]

    def query(self, text: str, context: str = "", before_position: int | None = None) -> Query:
        """A query that knows this chat's main speakers, which makes its vectors better."""
        timeline, names = self._visible(before_position), list(self._speakers)
        main = timeline.main_speakers() if timeline else []
        return Query(text, context, tuple(names[speaker] for speaker in main))

    def search(
        self,
        query: Query,
        vectors: QueryVectors | None = None,
        limit: int = 10,
        before_position: int | None = None,
    ) -> list[Hit]:
        """The best documents first."""
        found = self.candidates(query, vectors, limit, before_position)
        if not found.signals:
            return []
        scores = score(found.signals, found.allusive, found.plain)
        relevant = relevance(found.signals)
        best = np.argsort(-scores, kind="stable")[: max(limit, 0)]
        positions = self._facts["position"]
        return [
            Hit(
                self._ids[slot],
                int(positions[slot]),
                float(scores[row]),
                bool(relevant[row]),
                found.term_weights,
            )
            for row, slot in zip(best.tolist(), found.slots[best].tolist(), strict=True)
        ]

    def candidates(
        self,
        query: Query,
        vectors: QueryVectors | None = None,
        limit: int = 10,
        before_position: int | None = None,
    ) -> Candidates:
        """What `search` ranks, with every signal: for fitting weights and explaining a rank."""
        timeline = self._visible(before_position)
        if timeline is None:
            return Candidates(np.zeros(0, int), {}, {})
        if vectors is not None and not self._vectors.comparable(vectors):
            vectors = None
        self._postings.settle(self._alive[: len(self._ids)])
        measurement = Measurement(query, timeline, self._postings, self._speaker_terms)
        return measurement.candidates(self._vectors, vectors, limit)

    def _visible(self, before_position: int | None) -> Timeline | None:
        if self._timeline is None or self._timeline[0] != before_position:
            visible = self._alive
            if before_position is not None:
                visible = visible & (self._facts["position"] < before_position)
            if not visible.any():
                return None
            self._timeline = before_position, Timeline.of(self._facts, np.flatnonzero(visible))
        return self._timeline[1]

    def _speaker(self, name: str) -> int:
        if name not in self._speakers:
            self._speakers[name] = len(self._speakers)
            self._speaker_terms.append(set(terms_of(name)))
        return self._speakers[name]
