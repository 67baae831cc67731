"""One chat's searchable past, in memory."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from greenroom.errors import InvalidInput
from greenroom.search.allusions import AllusionMeasurement, Allusions
from greenroom.search.arrays import ranges, with_room
from greenroom.search.catalogue import Catalogue
from greenroom.search.encoding import decode, terms_are_current
from greenroom.search.matching import Matches
from greenroom.search.query import Query
from greenroom.search.questions import Candidates, QuestionMeasurement
from greenroom.search.ranking import (
    Hit,
    Passage,
    lift,
    score_allusions,
    score_messages,
    worth_recalling,
)
from greenroom.search.terms import is_small_talk, terms_of
from greenroom.search.timeline import FACTS, Timeline
from greenroom.search.vectors import PassageVectors, QueryVectors

_ANSWERS = 8
_WITH_SETTING = 3
_SETTING_TOKENS = 60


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
        self._catalogue = Catalogue()
        self._vectors = PassageVectors(embedder)
        self._timeline: tuple[int | None, Timeline] | None = None
        self.extend(documents)
        self._catalogue.settle(self._alive)

    def __len__(self) -> int:
        return len(self._slot_of)

    def append(self, document: Document) -> None:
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
        decoded = decode(terms)
        facts["shape"], facts["passages"] = decoded.headers["shape"], decoded.headers["passages"]
        ends = self._catalogue.size + np.cumsum(facts["passages"])
        facts["first_passage"] = ends - facts["passages"]
        self._catalogue.add(slots, decoded)
        self.attach({document.id: document.vectors for document in added if document.vectors})
        if self._timeline and added:
            # A turn adds messages after those that it searches, which leaves the timeline as it is.
            before, timeline = self._timeline
            seen = before is None or facts["position"].min() < before
            if seen or len(timeline.places) < len(self._facts):
                self._timeline = None

    def remove(self, id: str) -> None:
        if (slot := self._slot_of.pop(id, None)) is not None:
            self._alive[slot] = False
            self._timeline = None

    def attach(self, vectors: Mapping[str, bytes]) -> None:
        """Adds vectors by document id. Those of documents dropped meanwhile are ignored."""
        known = [id for id in vectors if id in self._slot_of]
        slots = [self._slot_of[id] for id in known]
        facts, blobs = self._facts[slots], [vectors[id] for id in known]
        self._vectors.attach(facts["first_passage"], facts["passages"], blobs)

    def query(self, text: str, context: str = "", before_position: int | None = None) -> Query:
        """A query that knows this chat's speakers and what is unusual in it, for embedding."""
        timeline, names = self._visible(before_position), list(self._speakers)
        main = timeline.main_speakers if timeline else []
        return self._in_focus(Query(text, context, tuple(names[speaker] for speaker in main)))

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
        scores = score_messages(found.signals, found.plain)
        best = np.argsort(-scores, kind="stable")[: max(limit, 0)]
        return [
            Hit(self._ids[slot], int(self._facts["position"][slot]), score)
            for slot, score in zip(found.slots[best].tolist(), scores[best].tolist(), strict=True)
        ]

    def passages_for(
        self,
        query: Query,
        vectors: QueryVectors | None = None,
        limit: int = 40,
        before_position: int | None = None,
    ) -> list[Passage]:
        """The sentences that a player's message may refer to, best first: for small talk, none.

        Where the message is a short question, `search`'s best hits are among the first.
        """
        asked = query.is_question and self._in_focus(query).focus
        hits = self.search(query, vectors, _ANSWERS, before_position) if asked else []
        answers = [self._slot_of[hit.id] for hit in hits]
        found = self.allusions(query, vectors, before_position, answers)
        if not found.signals:
            return []
        scores = score_allusions(found.signals).max(axis=1)
        slots = self._catalogue.slots[found.passages]
        lift(scores, slots, answers)
        facts = self._facts[slots]
        wordings = self._catalogue.records["wording"][found.passages]
        said = facts["speaker"].astype(np.int64) << 32 | wordings
        best = worth_recalling(found.signals, scores, said)
        columns = (slots, facts["position"], scores, found.passages - facts["first_passage"])
        rows = zip(*(column[best[: max(limit, 0)]].tolist() for column in columns), strict=True)
        return [
            Passage(
                self._ids[slot], position, score, number, _SETTING_TOKENS * (rank < _WITH_SETTING)
            )
            for rank, (slot, position, score, number) in enumerate(rows)
        ]

    def candidates(
        self,
        query: Query,
        vectors: QueryVectors | None = None,
        limit: int = 10,
        before_position: int | None = None,
    ) -> Candidates:
        """What `search` ranks, with every signal: for fitting weights and explaining a rank."""
        if (timeline := self._visible(before_position)) is None:
            return Candidates(np.zeros(0, int), {})
        matches = self._matches(query, timeline)
        measurement = QuestionMeasurement(
            query, timeline, self._catalogue, matches, self._speaker_terms
        )
        return measurement.candidates(self._vectors, self._comparable(vectors), limit)

    def allusions(
        self,
        query: Query,
        vectors: QueryVectors | None = None,
        before_position: int | None = None,
        slots: Sequence[int] = (),
    ) -> Allusions:
        """The same for `passages_for`. All passages of the documents in `slots` are included."""
        if not self._in_focus(query).focus or (timeline := self._visible(before_position)) is None:
            return Allusions(np.zeros(0, int), [], {})
        facts = self._facts[list(slots)]
        also = ranges(facts["first_passage"], facts["passages"])
        matches = self._matches(query, timeline)
        measurement = AllusionMeasurement(query, timeline, self._catalogue, matches)
        return measurement.candidates(self._vectors, self._comparable(vectors), also)

    def _in_focus(self, query: Query) -> Query:
        if query.focus is None:
            self._catalogue.settle(self._alive)
            names = {term for name in query.speakers for term in terms_of(name)}
            parts = query.part_terms
            order = np.argsort(-self._catalogue.novelty_of(parts).sum(axis=1), kind="stable")
            query.focus = tuple(
                n for n in order.tolist() if not is_small_talk(set(parts[n]) - names)
            )
        return query

    def _matches(self, query: Query, timeline: Timeline) -> Matches:
        self._catalogue.settle(self._alive)
        # A minor character's name stays a search term, like any other name.
        main = [self._speaker_terms[speaker] for speaker in timeline.main_speakers]
        return Matches.find(query, set().union(*main), self._catalogue, timeline)

    def _comparable(self, vectors: QueryVectors | None) -> QueryVectors | None:
        return vectors if vectors is not None and self._vectors.comparable(vectors) else None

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
