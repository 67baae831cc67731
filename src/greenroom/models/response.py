"""What comes back from a model."""

from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int = 0
    """The whole prompt, cached part included."""
    output_tokens: int = 0
    cached_tokens: int = 0
    estimated: bool = False
    """True where the provider gave no count, as after a cut stream."""


@dataclass(frozen=True, slots=True)
class Delta:
    """The next part of a streamed answer."""

    text: str = ""
    reasoning: str = ""
    restart: bool = False
    """The text so far turned out to be reasoning: drop it before showing this part."""
    raw: str = ""
    """The content as the provider sent it, tags and all."""


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    reasoning: str
    raw: str
    finish: str
    """One of "stop", "length", "content_filter", or the provider's own word."""
    usage: Usage
    model: str
    first_token_logprobs: Mapping[str, float] = field(default_factory=dict)
    tool_calls: tuple[str, ...] = ()
    """The names of the tools that the model called."""


@dataclass(frozen=True, slots=True)
class Call:
    """One request to a provider, however it ended: a line of the ledger."""

    purpose: str
    model: str
    usage: Usage
    started: float
    """Seconds since the epoch."""
    seconds: float
    first_token_seconds: float | None = None
    error: str | None = None
    """The error's code, or "cancelled". Never its text, which may quote the prompt."""


CallLog = Callable[[Call], None]
Meter = Callable[[], AbstractAsyncContextManager[CallLog]]
"""Raises `CapReached` past the daily cap. Else what is logged inside it goes into the ledger."""
