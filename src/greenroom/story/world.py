"""The world's snapshot: all that has changed since the story began. It holds no text of a chat."""

from typing import Literal

from pydantic import Field

from greenroom.story.content import Part
from greenroom.story.evidence import Quote
from greenroom.story.grammar import MINUTES_A_DAY

Verb = Literal[
    "go", "take", "ask", "do", "look", "wait", "talk", "other", "risk", "impossible", "leave"
]


class Intent(Part):
    """What the player is trying to do."""

    verb: Verb
    target: str = ""
    """The id of the place, item, testimony or action."""

    @property
    def key(self) -> str:
        return f"{self.verb} {self.target}"


class Roll(Part):
    name: str
    dice: tuple[int, ...]
    bonuses: tuple[tuple[str, int], ...] = ()
    total: int
    difficulty: int
    passed: bool

    def __str__(self) -> str:
        bonuses = "".join(f" {add:+} ({reason})" for reason, add in self.bonuses)
        return (
            f"{self.name}: {' + '.join(map(str, self.dice))}{bonuses} = {self.total} against "
            f"{self.difficulty}, {'passed' if self.passed else 'failed'}"
        )


class Note(Part):
    """Something that has just become visible."""

    kind: Literal["result", "event", "item", "clue", "hint", "reveal", "goal", "ending"]
    text: str


class Outcome(Part):
    """How the player's latest action came out."""

    intent: Intent
    roll: Roll | None = None
    via: tuple[str, ...] = ()
    """The names of the places that a walk led through."""
    escort: str = ""
    surfacing: tuple[Note, ...] = ()
    flags: tuple[str, ...] = ()
    """Of "moved", "first_visit", "refused", "evaded", "escorted", "intent_failed" and "ended"."""
    diagnostics: tuple[str, ...] = ()


class Pending(Part):
    """A turn whose reply has not been settled."""

    turn: int
    place: str
    present: tuple[str, ...]
    """The scene that the reply was written for, which later turns may have left."""
    walked_from: str | None = None


class World(Part):
    turn: int = 0
    minute: int
    """Since the midnight before the story's start."""
    place: str
    facts: tuple[str, ...] = ()
    """What has been seen, learned and done, spelt as conditions are."""
    holders: dict[str, str] = Field(default_factory=dict)
    """Of the items that have moved. An item that is gone has ""."""
    postings: dict[str, str] = Field(default_factory=dict)
    """Where effects have put the cast: a place, "player", or "" for nowhere."""
    visits: dict[str, bool] = Field(default_factory=dict)
    """Who has come or gone in a reply. It lasts until the scene changes."""
    ticks: dict[str, int] = Field(default_factory=dict)
    spare_minutes: dict[str, int] = Field(default_factory=dict)
    """By clock: the time since its last tick."""
    moves: dict[str, int] = Field(default_factory=dict)
    """By undercurrent: the steps that it has made."""
    foreground: tuple[Quote, ...] = ()
    """What the latest replies told, in their own words."""
    untold: tuple[Note, ...] = ()
    """What surfaced in a settlement, for the next turn to tell."""
    pending: tuple[Pending, ...] = ()
    """Oldest first."""
    outcome: Outcome | None = None
    ending: str | None = None

    @property
    def time(self) -> str:
        day, minute = divmod(self.minute, MINUTES_A_DAY)
        return f"{minute // 60:02}:{minute % 60:02}" + (f", day {day + 1}" if day else "")
