"""The seam between Greenroom and one model on one server."""

from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from greenroom.models.request import Request, Samplers
from greenroom.models.response import Usage


@dataclass(frozen=True, slots=True)
class ModelInfo:
    name: str
    window: int | None
    """In tokens; None where the provider does not say."""
    can_prefill: bool = False
    local: bool = False
    """It runs one call at a time on the player's hardware, so the Actor pre-empts helpers."""
    keeps_prompts: bool = False
    """Its cache is free to fill, and outlasts calls with other prompts."""
    languages: frozenset[str] | None = None
    """The ISO 639-1 codes that it writes well; None where that is not known."""
    samplers: Samplers = field(default_factory=Samplers)
    """What suits it where the player has set nothing."""
    notice: str | None = None
    """What the player should be told about it before the first turn."""


@dataclass(frozen=True, slots=True)
class Chunk:
    """A piece of a provider's stream, before reasoning tags are split off."""

    content: str = ""
    reasoning: str = ""
    finish: str | None = None
    usage: Usage | None = None
    first_token_logprobs: Mapping[str, float] | None = None
    tool_calls: tuple[str, ...] = ()
    """The names of the tools that the model began to call."""


class Provider(Protocol):
    """Makes single attempts, and raises `ProviderError`. `Model` adds the recovery."""

    @property
    def name(self) -> str: ...

    async def info(self) -> ModelInfo:
        """Waits until the model can be called. The answer is remembered, a failure is not."""

    def stream(self, request: Request) -> AsyncGenerator[Chunk]: ...

    async def count_tokens(self, text: str) -> int | None:
        """By the model's own tokenizer, or None where that is not at hand."""

    async def close(self) -> None: ...
