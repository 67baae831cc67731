"""The stored summaries: chapters over messages, and roll-ups over the level below.

The store drops those over an edited message. What is left still tiles the story, so a missing
chapter shows as a hole with its old edges, and nothing has to be remembered about it.
"""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from greenroom.store.path import KeptPath
from greenroom.transcript.corrections import Correction
from greenroom.transcript.records import Record

COLLECTION = "summaries"
ROLL_UPS = "roll_up_"
"""The start of their records' kinds."""

_ID = re.compile(r"(\d{1,2})-(\d{1,9})-(\d{1,9})-(\w+)")
_MOST_ROWS = 64
_MOST_PINS = 32


class Span(NamedTuple):
    first: int
    last: int


class Place(NamedTuple):
    """Where a summary stands. One that is made again has the same place, and so the same id."""

    level: int
    first: int
    last: int
    anchor: str

    @classmethod
    def parse(cls, item_id: str) -> Place | None:
        match = _ID.fullmatch(item_id)
        return cls(int(match[1]), int(match[2]), int(match[3]), match[4]) if match else None

    @property
    def id(self) -> str:
        return "-".join(map(str, self))

    def is_under(self, other: Place) -> bool:
        return self.level < other.level and other.first <= self.first and self.last <= other.last


class StoredSummary(BaseModel):
    text: str
    corrections: str
    """The digest of the corrections beneath it when it was written."""


@dataclass(frozen=True, slots=True)
class Summary:
    place: Place
    text: str
    """As the player wants it: empty where they deleted it."""
    pinned: bool = False
    corrected: bool = False


@dataclass(slots=True)
class Tiling:
    """The fewest summaries that tell a span, and what they leave out; both oldest first."""

    summaries: list[Summary] = field(default_factory=list)
    holes: list[Span] = field(default_factory=list)


def kind_of(level: int) -> str:
    return f"{ROLL_UPS}{level}" if level else "chapter"


class Shelf:
    """Reads within one transaction, a bounded number of rows however long the chat is."""

    def __init__(self, path: KeptPath) -> None:
        self.path = path
        self.corrections: dict[Place, Correction] = {
            place: correction
            for item_id, correction in path.corrections(COLLECTION).items()
            if (place := Place.parse(item_id))
        }
        self.damaged = False
        self._unusable: dict[Place, str] = {}

    def tiling(self, span: Span, *, below: int | None = None) -> Tiling:
        """From the top level down, each level fills what those above it left open."""
        found: list[Summary] = []
        gaps = [span] if span.first <= span.last else []
        for level in reversed(range(self.height() if below is None else below)):
            gaps = [left for gap in gaps for left in self._fill(level, gap, found)]
        holes = [gap for gap in sorted(gaps) if self.path.messages(*gap, limit=1)]
        return Tiling(sorted(found, key=lambda summary: summary.place.first), holes)

    def height(self) -> int:
        level = 0
        while self.path.latest(kind_of(level)):
            level += 1
        return level

    def ending_in(self, level: int, span: Span, limit: int = _MOST_ROWS) -> list[Summary]:
        """The oldest of one level."""
        records = self.path.pieces(kind_of(level), *span, limit=limit)
        return [summary for record in records if (summary := self._read(level, record))]

    def at(self, place: Place) -> Summary | None:
        there = self.ending_in(place.level, Span(place.last, place.last))
        return next((summary for summary in there if summary.place == place), None)

    def pinned(self, before: int) -> list[Summary]:
        places = [p for p, c in self.corrections.items() if c.pinned and p.last < before]
        newest = sorted(places, key=lambda place: place.last)[-_MOST_PINS:]
        return [summary for place in newest if (summary := self.at(place))]

    def overruled(self, before: int) -> list[Place]:
        """The roll-ups that the player has rewritten or deleted. They speak for all under them."""
        places = [p for p in self._rewritten() if p.level and p.last < before]
        kept = self.path.by_ids({place.anchor for place in places}) if places else {}
        return [place for place in places if place.anchor in kept]

    def digest_before(self, position: int) -> str:
        return self._digest((p for p in self.corrections if p.last < position), pins=True)

    def known_places(self) -> set[Place]:
        """Where a summary has stood: a correction names it, or a stale or damaged one is there."""
        return {*self._unusable, *self.corrections}

    def record(self, place: Place, text: str) -> Record:
        """To save. It takes the place of a stale or damaged one that this shelf has come across."""
        data = StoredSummary(text=text, corrections=self._digest_under(place)).model_dump()
        record = Record(kind_of(place.level), place.anchor, place.first, place.last, data)
        return replace(record, replaces=self._unusable.get(place))

    def _fill(self, level: int, gap: Span, found: list[Summary]) -> list[Span]:
        records = self.path.pieces(kind_of(level), *gap, limit=_MOST_ROWS, newest=True)
        left, end = [], gap.last
        for record in reversed(records):
            # Branches may have cut the same messages into chapters differently.
            fits = record.first >= gap.first and record.last <= end
            if fits and (summary := self._read(level, record)):
                found.append(summary)
                left.append(Span(record.last + 1, end))
                end = record.first - 1
        # What lies beyond a full page is no hole. It comes into view once this is rolled up.
        if len(records) < _MOST_ROWS or not left:
            left.append(Span(gap.first, end))
        return [span for span in left if span.first <= span.last]

    def _read(self, level: int, record: Record) -> Summary | None:
        place = Place(level, record.first, record.last, record.anchor)
        try:
            stored = StoredSummary.model_validate(record.data)
        except ValidationError:
            stored, self.damaged = None, True
        if stored is None or stored.corrections != self._digest_under(place):
            self._unusable[place] = record.id
            return None
        if (correction := self.corrections.get(place)) is None:
            return Summary(place, stored.text)
        text = "" if correction.deleted else correction.fields.get("text", stored.text)
        return Summary(place, text, correction.pinned, bool(correction.fields))

    def _rewritten(self) -> list[Place]:
        return [place for place, c in self.corrections.items() if c.deleted or c.fields]

    def _digest_under(self, above: Place) -> str:
        return (
            self._digest(p for p in self._rewritten() if p.is_under(above)) if above.level else ""
        )

    def _digest(self, places: Iterable[Place], *, pins: bool = False) -> str:
        chosen = (self.corrections[place] for place in sorted(places))
        marks = [(c.item, c.fields.get("text"), c.deleted, pins and c.pinned) for c in chosen]
        return hashlib.sha256(ascii(marks).encode()).hexdigest()[:16] if marks else ""
