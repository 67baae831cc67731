"""What is asked of a model, in terms that no provider owns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field


class Samplers(BaseModel):
    """Unset values are left to the provider, and those that it lacks are not sent."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    temperature: float | None = Field(default=None, ge=0, le=5)
    top_p: float | None = Field(default=None, ge=0, le=1)
    top_k: int | None = Field(default=None, ge=0)
    min_p: float | None = Field(default=None, ge=0, le=1)
    frequency_penalty: float | None = Field(default=None, ge=-2, le=2)
    presence_penalty: float | None = Field(default=None, ge=-2, le=2)
    repetition_penalty: float | None = Field(default=None, gt=0, le=3)
    seed: int | None = None

    def over(self, base: Samplers) -> Samplers:
        return base.model_copy(update=self.model_dump(exclude_none=True))


@dataclass(frozen=True, slots=True)
class PromptMessage:
    role: Literal["system", "user", "assistant"]
    text: str
    after: str = ""
    before: str = ""

    @property
    def tail(self) -> str:
        """What is sent around `text`, and which the next request will not repeat."""
        return self.before + self.after

    @property
    def whole(self) -> str:
        return self.before + self.text + self.after


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    parameters: Mapping[str, Any]
    """A JSON Schema for its arguments."""


@dataclass(frozen=True, slots=True)
class Request:
    purpose: str
    """Names the call in the ledger: "act", or a helper task's name."""
    system: str
    messages: tuple[PromptMessage, ...]
    """Starts and ends on the user. Roles may repeat; a provider merges what it must."""
    max_tokens: int
    samplers: Samplers = field(default_factory=Samplers)
    stop: tuple[str, ...] = ()
    prefill: str = ""
    """The start of the answer, for models that can continue one. It is not repeated back."""
    schema: Mapping[str, Any] | None = None
    """A JSON Schema for the answer."""
    top_logprobs: int = 0
    """How many candidates for the first token to report, where the provider can."""
    cache_key: str | None = None
    hidden_tags: tuple[str, ...] = ()
    """Blocks in these tags stay in the raw output and are left out of the text."""
    reasoning: bool | None = None
    """Whether the model should think first, where it can be told. None leaves it to settings."""
    tools: tuple[Tool, ...] = ()
    exact_limit: bool = False
    """No room for thinking is added to `max_tokens`."""
