"""A scenario's file: which modules it mounts, and their settings."""

from pydantic import BaseModel, ConfigDict

from greenroom.worldbook.book import LoreSettings


class ScenarioSpec(BaseModel):
    """A module is mounted where its table is present."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    description: str = ""
    worldbook: LoreSettings | None = None
