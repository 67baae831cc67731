"""A chat's messages."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Role = Literal["user", "assistant"]
Status = Literal["complete", "stopped", "cut"]
"""A reply is "cut" while it streams, and stays so if the model or the server fails."""

MAX_MESSAGE_CHARACTERS = 200_000


@dataclass(slots=True)
class Message:
    """One node of a chat's tree, as it was when read."""

    id: str
    parent: str | None
    position: int
    """Rises along every path. A delete leaves a gap, so that nothing else is renumbered."""
    role: Role
    name: str
    text: str
    hidden: bool = False
    status: Status = "complete"
    created: float = 0.0
    """Seconds since the epoch."""

    @property
    def incomplete(self) -> bool:
        return self.status != "complete"


@dataclass(frozen=True, slots=True)
class NewMessage:
    """A message that is not stored yet."""

    role: Role
    name: str
    text: str
    hidden: bool = False
    status: Status = "complete"
    created: float | None = None
    reasoning: str = ""
    raw: str = ""
    """The model's output before anything was split off."""
    external_id: str | None = None
    """The caller's own id for it."""
    extra: Mapping[str, Any] = field(default_factory=dict)
    """Fields of an imported message that only an export needs."""


@dataclass(frozen=True, slots=True)
class Swipes:
    """The alternatives for one place in a chat, and which of them was kept."""

    options: tuple[NewMessage, ...]
    kept: int = 0
