"""What a front end asks for, and what it gets."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from greenroom.engine.front_ends.reading import Said
from greenroom.models.request import Samplers
from greenroom.models.response import Delta, Usage
from greenroom.slots.turn import Choice

Listener = Callable[[int, Delta], Awaitable[None]]
"""Is given each part as it comes, with the number of the answer that it belongs to."""


@dataclass(frozen=True, slots=True)
class Ask:
    model: str
    messages: tuple[Said, ...]
    streamed: bool = False
    answers: int = 1
    samplers: Samplers = field(default_factory=Samplers)
    reply_tokens: int | None = None
    stop: tuple[str, ...] = ()
    schema: Mapping[str, Any] | None = None
    """A JSON Schema for the answer, which is then no turn of the story."""
    chat: str | None = None
    """The caller's name for the chat."""
    kind: str = ""
    """The kind of generation, in SillyTavern's words, where the caller states it."""
    footer: bool = True
    """Whether a story's roll and choices are written under the reply."""
    key: str | None = None
    player: str = ""
    """Tells apart the people who play on one key."""


@dataclass(frozen=True, slots=True)
class Answer:
    text: str
    reasoning: str
    finish: str
    usage: Usage
    chat: str | None = None
    """None for a side call."""
    message: str | None = None
    choices: tuple[Choice, ...] = ()
