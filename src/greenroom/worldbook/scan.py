"""What a turn gives activation, and what it gets back."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from greenroom.cards.macros import Macros
from greenroom.slots.turn import Scene
from greenroom.worldbook.book import Position, Role, Trigger
from greenroom.worldbook.timers import Timers

EntryId = tuple[str, int]
"""A book's id and an entry's uid."""

FiredBy = Literal["constant", "decorator", "condition", "sticky", "key", "semantic"]
HeldBy = Literal[
    "disabled",
    "no_match",
    "secondary_keys",
    "trigger",
    "character",
    "condition",
    "decorator",
    "delay",
    "cooldown",
    "recursion",
    "group",
    "probability",
    "budget",
    "empty",
    "macros",
]


class Spoken(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def text(self) -> str: ...


class Line(NamedTuple):
    name: str
    text: str


@dataclass(frozen=True)
class Scan:
    messages: Sequence[Spoken]
    """The newest visible ones, oldest first: `messages_needed` says how many."""
    message_count: int
    """Of the whole chat, without the reply to come. Timers and delays count in these."""
    macros: Macros
    """Its card and persona are what `also_scan` and character filters read."""
    budget: int
    trigger: Trigger = "normal"
    seed: str = ""
    """Decides probabilities and weighted groups. A swipe gets its turn's."""
    scene: Scene = field(default_factory=Scene)
    semantic_hits: Collection[EntryId] = ()
    """Counts only for the entries that opted in."""


@dataclass(frozen=True, slots=True)
class Reason:
    cause: FiredBy | HeldBy
    text: str
    """For people."""
    key: str | None = None
    where: str | None = None
    """Where the key was: "message", "entry" or the name of a card's text."""
    messages_back: int | None = None
    """0 is the newest message."""
    via: EntryId | None = None
    """The entry whose text held the key, or that won the group."""


@dataclass(frozen=True, slots=True)
class Fired:
    book: str
    uid: int
    title: str
    source: str
    """With no decorators and no code, and its macros unexpanded."""
    text: str
    """`source`, expanded with the turn's macros."""
    stable: bool
    """It fires on every turn while books, character and budget stay the same."""
    position: Position
    depth: int
    role: Role
    outlet: str
    tokens: int
    reason: Reason


@dataclass(frozen=True, slots=True)
class Dropped:
    book: str
    uid: int
    title: str
    reason: Reason


@dataclass(frozen=True)
class Activation:
    fired: tuple[Fired, ...]
    """In the order that their authors' positions give them in a prompt."""
    outlets: tuple[Fired, ...]
    """Fired too, but their author gave them no place in the prompt."""
    dropped: tuple[Dropped, ...]
    warnings: tuple[str, ...]
    timers: Timers
    variables: Mapping[str, str]
    """The macros' variables after the fired entries have written to them."""

    @property
    def tokens(self) -> int:
        return sum(entry.tokens for entry in self.fired)
