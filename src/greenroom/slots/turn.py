"""The draft of a turn, which modules fill in. Nothing in it lasts unless the Actor succeeds."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from greenroom.cards.macros import Macros
from greenroom.prompt.budget import Budget
from greenroom.prompt.sections import Section, Template
from greenroom.slots.play import Play
from greenroom.transcript.messages import Message
from greenroom.transcript.records import Record, piece

TurnKind = Literal["send", "regenerate", "continue", "impersonate"]

TAIL_RESERVE = 0.08
"""The share of the budget that history leaves for the tail, however small that is."""


@dataclass(frozen=True, slots=True)
class Scene:
    """How things stand, for modules that do not know who keeps track of it."""

    place: str | None = None
    present: tuple[str, ...] | None = None
    facts: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Choice:
    id: str
    text: str


@dataclass(kw_only=True)
class Turn:
    id: str
    kind: TurnKind
    play: Play
    """Its tip is the message that is answered."""
    budget: Budget
    history: list[Message]
    """Ends at the tip. Once the window is cut, it is exactly what the Actor reads."""
    length: int
    """The number of messages in the chat, up to the tip."""
    macros: Macros
    """This turn's, for the tail."""
    frozen_macros: Macros
    """For the prefix: they stand still until the window next moves."""
    continuing: Message | None = None
    """The reply that a "continue" turn extends."""
    picked: str | None = None
    """The id of the choice that the player picked."""

    prefix: list[Template] = field(default_factory=list)
    """Authors' text for the system message. It must be the same from turn to turn."""
    sections: list[Section] = field(default_factory=list)
    reserved: int = 0
    """Tokens that are promised to sections which come after the window is cut."""
    scene: Scene = field(default_factory=Scene)
    choices: list[Choice] = field(default_factory=list)

    records: list[Record] = field(default_factory=list)
    """Committed with the reply, over whatever is in their place."""
    reply_records: dict[str, Any] = field(default_factory=dict)
    """Data by kind, to hang on the reply itself."""
    reports: dict[str, Any] = field(default_factory=dict)
    """For the receipt, by module: what was chosen and why. JSON, with no text of the chat."""
    warnings: list[str] = field(default_factory=list)
    scratch: dict[str, Any] = field(default_factory=dict)
    """By module: what it carries from one phase to the next."""

    _rendered: tuple[Macros | None, list[Template], list[Section]] = field(
        default=(None, [], []), init=False, repr=False
    )

    def remember(self, kind: str, data: Any) -> None:
        """Hangs bookkeeping on the message that is answered, so that it follows the kept path."""
        if self.play.tip:
            self.records.append(piece(kind, self.play.tip, data))

    def all_sections(self) -> list[Section]:
        macros, templates, rendered = self._rendered
        if macros is not self.frozen_macros or templates != self.prefix:
            # A copy, so that a macro which counts up gives the same text on every rendering.
            macros = replace(self.frozen_macros, variables=dict(self.frozen_macros.variables))
            rendered = [template.render(macros) for template in self.prefix]
            self._rendered = self.frozen_macros, list(self.prefix), rendered
        return [*rendered, *self.sections]

    def history_room(self) -> int:
        """The tokens left for history. The tail counts as at least its fixed reserve."""
        sections = self.all_sections()
        tail = self.budget.size(section for section in sections if section.slot.in_tail)
        rest = self.budget.size(section for section in sections if not section.slot.in_tail)
        unanswered = self.budget.size([self.continuing] if self.continuing else [])
        reserve = int(self.budget.prompt * TAIL_RESERVE)
        return self.budget.prompt - rest - unanswered - max(tail + self.reserved, reserve)
