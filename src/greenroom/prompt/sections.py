"""The parts of a prompt, and where each belongs."""

from dataclasses import dataclass
from enum import IntEnum, auto
from functools import lru_cache
from typing import Literal

from greenroom.cards.code import strip_code
from greenroom.cards.macros import Macros

_playable = lru_cache(maxsize=1024)(strip_code)


class Slot(IntEnum):
    """In prompt order, which is by how rarely each changes."""

    # The system message.
    INSTRUCTIONS = auto()
    BEFORE_CHARACTER = auto()
    CHARACTER = auto()
    AFTER_CHARACTER = auto()
    PERSONA = auto()
    BEFORE_EXAMPLES = auto()
    EXAMPLES = auto()
    AFTER_EXAMPLES = auto()
    # Before the history, and in it.
    SUMMARY = auto()
    HISTORY = auto()
    # The tail: before the newest message,
    LORE = auto()
    STATE = auto()
    MEMORY = auto()
    BEFORE_NOTE = auto()
    NOTE = auto()
    AFTER_NOTE = auto()
    DIRECTION = auto()
    CUE = auto()
    # and after it.
    POST_HISTORY = auto()
    TASK = auto()

    @property
    def in_tail(self) -> bool:
        return self > Slot.HISTORY


@dataclass(frozen=True, slots=True)
class Section:
    name: str
    slot: Slot
    text: str
    covers: tuple[int, int] | None = None
    """The positions that it quotes or retells. Deleting one of them purges it from receipts."""
    optional: bool = False
    """It gives way where the turn would not fit otherwise."""
    depth: int = 0
    """In the history: how many messages follow it."""
    role: Literal["system", "user", "assistant"] = "system"


@dataclass(frozen=True, slots=True)
class Template:
    """An author's text, with its macros still in it."""

    name: str
    slot: Slot
    layers: tuple[str, ...]
    """The last that is not blank wins, and has the one before it as `{{original}}`."""
    heading: str = ""
    literal: bool = False
    """Another program has expanded it already, so it goes as it is."""

    def render(self, macros: Macros) -> Section:
        if self.literal:
            return Section(self.name, self.slot, self.layers[-1].strip())
        text = ""
        for layer in self.layers:
            if layer.strip():
                text = macros.expand(_playable(layer), original=text).strip()
        if text and self.heading:
            text = f"{macros.expand(self.heading)}\n{text}"
        return Section(self.name, self.slot, text)
