"""The `[compact]` table of a scenario."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class CompactSettings(BaseModel):
    """Ratios are of the prompt's budget."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    trigger_ratio: float = Field(default=0.98, ge=0.1, le=1)
    """A prompt larger than this is compacted."""
    step_ratio: float = Field(default=0.35, ge=0.05, le=0.9)
    """How much history one compaction replaces. A larger step loses the cache less often."""
    summary_ratio: float = Field(default=0.15, ge=0.01, le=0.5)
    """The most that the summary may take."""
    chapter_tokens: int = Field(default=6_000, ge=200, le=200_000)
    """A longer step is told in several chapters."""
    deadline_seconds: float = Field(default=5, ge=0, le=600)
    """How long a turn may wait for a chapter that is not ready. With 0 it never waits."""
    style: Literal["auto", "retold", "quoted"] = "auto"
    """The helper's words, or the story's own sentences; "auto" quotes for a small helper."""
