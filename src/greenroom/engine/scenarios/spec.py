"""A scenario's file: which modules it mounts, their settings, and what may go together."""

from collections.abc import Iterator

from pydantic import BaseModel, ConfigDict

from greenroom.compact.governance import GovernanceSettings
from greenroom.compact.module import CompactSettings
from greenroom.director.module import DirectorSettings
from greenroom.director.pre_actor import PreActorSettings
from greenroom.memory.module import MemorySettings
from greenroom.models.recovery import Recovery
from greenroom.story.module import StorySettings
from greenroom.worldbook.book import LoreSettings

_NOT_DIRECT = ("worldbook", "story", "director", "pre_actor", "compact", "memory")
_APART = {
    ("story", "director"): "Story replaces the director's planner",
    ("story", "pre_actor"): "Story already tells the Actor what the turn is for",
    ("story", "worldbook"): "Story copies books into its background, where it can keep secrets",
    ("worldbook", "pre_actor"): "the worldbook mounts only with the background director",
}
_NEEDS = {
    ("worldbook", "director"): "entries are chosen after the director's state is read",
    ("story", "recovery"): "Story uses the retries, deadline and fallback that the director does",
}


class ScenarioSpec(BaseModel):
    """A module is mounted where its table is present."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    description: str = ""
    direct: bool = False
    worldbook: LoreSettings | None = None
    director: DirectorSettings | None = None
    pre_actor: PreActorSettings | None = None
    story: StorySettings | None = None
    memory: MemorySettings | None = None
    compact: CompactSettings | None = None
    governance: GovernanceSettings | None = None
    recovery: Recovery | None = None

    def refusals(self) -> Iterator[str]:
        """Each gives the reason and the fix."""
        mounted = {name for name, value in self if isinstance(value, BaseModel)}
        if self.direct and (extra := [name for name in _NOT_DIRECT if name in mounted]):
            tables = ", ".join(f"[{name}]" for name in extra)
            yield f"`direct` is the Actor alone. Remove {tables}, or set direct = false."
            return
        for (one, other), reason in _APART.items():
            if {one, other} <= mounted:
                yield f"[{one}] cannot go with [{other}]: {reason}. Remove one of them."
        for (one, needed), reason in _NEEDS.items():
            if one in mounted and needed not in mounted and not (self.story and self.worldbook):
                yield f"[{one}] needs [{needed}]: {reason}. Add [{needed}], or remove [{one}]."
        for planner in sorted(mounted & {"director", "story"}):
            if self.compact and not self.governance:
                yield (
                    f"[{planner}] with [compact] needs [governance], since both fill the prompt. "
                    "Add [governance]."
                )
        if self.governance and self.governance.mode == "enforce" and not self.compact:
            yield (
                "Governance in `enforce` mode needs [compact], which keeps what is trimmed. Add "
                '[compact], or set mode = "observe".'
            )
