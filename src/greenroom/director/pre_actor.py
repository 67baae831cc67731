"""One short call before the reply, which gives the Actor a note."""

from pydantic import BaseModel, ConfigDict, Field

from greenroom.slots.module import Module


class PreActorSettings(BaseModel):
    """A scenario's `[pre_actor]` table."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    deadline_seconds: float = Field(default=6, gt=0, le=600)
    """Past it, the Actor goes on without a note."""
    context_tokens: int = Field(default=1_200, ge=300, le=200_000)


class PreActorDirector(Module):
    name = "pre_actor"

    def __init__(self, settings: PreActorSettings) -> None:
        self._settings = settings
