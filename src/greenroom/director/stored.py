"""The director's running record: reading it with the player's corrections, and writing the next."""

from dataclasses import dataclass
from typing import Literal

from pydantic import ValidationError

from greenroom.director.planner import Consultation
from greenroom.director.state import MAX_NAME, Scene, State, Value
from greenroom.director.stores import Json, Snapshot
from greenroom.director.view import FIELDS, View
from greenroom.errors import Conflict
from greenroom.slots.play import Play
from greenroom.store.path import KeptPath
from greenroom.transcript.messages import Message
from greenroom.transcript.records import Record, running

KIND = "director"

Reason = Literal["first turn", "schedule", "steering", "cue", "rest", "seed", "summary", "repair"]

_MOST_DAMAGED_RECORDS_PASSED = 3


class Run(Value):
    reason: Reason
    method: str
    consultations: tuple[Consultation, ...] = ()
    """Those of the last run that had a planner."""
    calls: int = 0
    tokens: int = 0
    faults: tuple[str, ...] = ()
    """What went wrong without stopping the run. Neither this nor `notes` holds text of the chat."""
    notes: tuple[str, ...] = ()


class Stored(Value):
    state: State
    run: Run | None = None
    unplanned_turns: int = 0
    stopped_short: bool = False
    """More was new than one call holds, so the rest is due at once."""
    steering_seen: tuple[str, ...] = ()
    awaits_summary: bool = False
    """It was seeded from recent messages alone, since there was no summary yet."""

    def as_json(self) -> Json:
        return self.model_dump(mode="json", exclude_defaults=True)


@dataclass(frozen=True, slots=True)
class Reading:
    record: Record | None
    """The newest that is sound."""
    damaged: tuple[Record, ...]
    """Newer ones that cannot be read, newest first."""
    stored: Stored
    view: View

    @property
    def stale(self) -> bool:
        return bool(self.record and self.record.changes)

    @property
    def shown(self) -> View:
        """While it is stale, only what the player added."""
        if not self.stale:
            return self.view
        return self.view.of(State(scene=Scene(id="withheld"), outcomes=self.view.state.outcomes))

    def current_at(self, position: int) -> Record | None:
        """What a record at that position takes the place of."""
        return next((r for r in (*self.damaged, self.record) if r and r.last <= position), None)


def leads(play: Play) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name[:MAX_NAME] for name in (play.card.speaker, play.persona.name)))


async def read(play: Play, steering_turns: int) -> Reading:
    def query(path: KeptPath) -> Reading:
        stored = Stored(state=State(scene=Scene(present=leads(play))))
        damaged: list[Record] = []
        record = path.latest(KIND)
        while record:
            try:
                stored = Stored.model_validate(record.data)
                break
            except ValidationError:
                damaged.append(record)
                more = len(damaged) < _MOST_DAMAGED_RECORDS_PASSED
                record = path.latest(KIND, record.last - 1) if more else None
        corrections = path.corrections_in(FIELDS)
        old = _old_steering(path, play, steering_turns) if corrections["steering"] else frozenset()
        return Reading(record, tuple(damaged), stored, View(stored.state, corrections, old))

    return await play.read(query)


def _old_steering(path: KeptPath, play: Play, turns: int) -> frozenset[str]:
    """Steering hangs on a message, so the old is what was visible that many turns ago."""
    said = [m for m in path.recent(limit=4 * (turns + 2)) if m.role == "user"]
    if len(said) <= turns:
        return frozenset()
    then = said[-turns - 2] if len(said) > turns + 1 else None
    return frozenset(KeptPath(path.db, play.chat.id, then).corrections("steering"))


class RecordStore:
    """The record on one reply, as a store under compare-and-swap. A revision is a record's id."""

    def __init__(self, play: Play, anchor: Message, replaces: Record | None) -> None:
        self._play, self._anchor, self._replaces = play, anchor, replaces
        self.revision = replaces.id if replaces else ""

    async def get(self) -> Snapshot:
        record = await self._play.read(lambda path: path.latest(KIND, self._anchor.position))
        return Snapshot(record.data, record.id) if record else Snapshot({}, "")

    async def put(self, value: Json, expected_revision: str) -> str:
        record = running(KIND, self._anchor, value, replaces=self._replaces)
        if expected_revision != self.revision or not await self._play.save(record):
            raise Conflict(
                "The state or the text changed while the director was at work, so its update was "
                "dropped. It catches up after the next turn."
            )
        return record.id
