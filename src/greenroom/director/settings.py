"""A scenario's `[director]` table."""

from typing import Annotated, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

ExpertName = Literal[
    "analyze_plot",
    "judge_npc",
    "audit_knowledge",
    "simulate_world",
    "manage_callbacks",
    "direct_scene",
]
Method = Literal["changes", "questions"]


class DirectorSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    experts: tuple[ExpertName, ...] = get_args(ExpertName)
    """Those that the planner may call."""
    wake_every: Annotated[int, Field(ge=1, le=100)] | Literal["never"] = 3
    """The most turns between two runs."""
    wake_on_cues: bool = True
    """Also wakes early for a promise, a move, an entrance, an exit or a jump in time."""
    method: Method | Literal["auto"] = "auto"
    """How changes are found. "auto" asks a small model narrow questions."""
    plan_with_questions: bool = False
    """Runs planner and experts under "questions" too. Their advice is then only for the player."""
    max_steps: int = Field(default=3, ge=1, le=20)
    """The planner's, in one run."""
    max_experts: int = Field(default=3, ge=0, le=30)
    """Expert calls in one run."""
    max_calls: int = Field(default=48, ge=2, le=500)
    """Model calls in one run, one-word questions included."""
    max_tokens: int = Field(default=40_000, ge=4_000)
    """Tokens read and written in one run."""
    context_tokens: int = Field(default=3_500, ge=500, le=200_000)
    """The most that one call reads of the chat, the card and the state."""
    state_tokens: int = Field(default=500, ge=50, le=20_000)
    """The most that the state takes of the Actor's prompt."""
    call_seconds: float | None = Field(default=None, gt=0)
    """The deadline of each call. None is 90 for a remote model and 600 for a local one."""
    write_tries: int = Field(default=3, ge=1, le=10)
    steering_turns: int = Field(default=6, ge=1, le=1_000)
    """How long the player's steering lasts, unless it is taken up sooner."""
