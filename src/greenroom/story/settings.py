"""The `[story]` table of a scenario."""

from pydantic import BaseModel, ConfigDict, Field

from greenroom.story.deal import DEAL_EVERY_TURNS


class StorySettings(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    deal_every_turns: int = Field(default=DEAL_EVERY_TURNS, ge=1, le=20)
    """How many turns a beat stays before it rotates."""
    look_ahead: bool = True
    """Settle each reply while the player reads it."""
    candidate_seconds: float = Field(default=30, gt=0)
    """How long a turn waits for a settlement that is not ready. The rest stays pending."""
    intent_seconds: float = Field(default=30, gt=0)
    """The deadline of the intent call, and of the escort."""
    settle_tries: int = Field(default=3, ge=1, le=10)
    """On how many turns a failed settlement is tried, before play goes on without it."""
    rebranches: int = Field(default=1, ge=0, le=2)
    """The most in one turn."""
    background_share: float = Field(default=0.15, ge=0, le=0.4)
    """Of the prompt's budget, for the constant background and again for what is called up."""
