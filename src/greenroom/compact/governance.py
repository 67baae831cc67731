"""Context governance: a budget for each section of the prompt."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from greenroom.compact.cutting import whole_sentences
from greenroom.models.tokens import estimate_tokens
from greenroom.prompt.budget import FRAME_TOKENS
from greenroom.prompt.fitting import fair_shares
from greenroom.prompt.sections import Section, Slot
from greenroom.slots.module import Module
from greenroom.slots.turn import Turn

NAME = "governance"
DEFAULT_SHARES = {
    "recall": 0.15,
    "diary": 0.1,
    "table": 0.1,
    "card": 0.5,
    "instructions": 0.2,
    "summary": 0.2,
    "lore": 0.35,
    "memory": 0.25,
    "state": 0.2,
    "note": 0.1,
    "direction": 0.1,
    "post_history": 0.1,
}

_SLOTS = {slot.name.lower() for slot in Slot}
_AUTHORED = {"card_note", "note", "post_history", "task"}


class GovernanceSettings(BaseModel):
    """The `[governance]` table of a scenario."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    mode: Literal["observe", "enforce"] = "observe"
    shares: dict[str, Annotated[float, Field(gt=0, le=1)]] = DEFAULT_SHARES
    """Of the prompt's budget, by a section's name or its slot's. Those given join the defaults."""

    @field_validator("shares")
    @classmethod
    def _over_the_defaults(cls, shares: dict[str, float]) -> dict[str, float]:
        return DEFAULT_SHARES | {name.lower(): share for name, share in shares.items()}


def summary_share(turn: Turn) -> float:
    """Compact fits the summary to this when it adopts one, so the prefix is never trimmed."""
    return float(turn.scratch.get(NAME, 1))


class Governance(Module):
    name = NAME

    def __init__(self, settings: GovernanceSettings) -> None:
        self._settings = settings
        # A slot's budget applies to what the budgets of its sections leave.
        self._shares = sorted(settings.shares.items(), key=lambda pair: pair[0] in _SLOTS)

    async def read_state(self, turn: Turn) -> None:
        if self._settings.mode == "enforce":
            turn.scratch[NAME] = self._settings.shares["summary"]

    async def review(self, turn: Turn) -> None:
        sections = turn.all_sections()
        rendered = len(sections) - len(turn.sections)
        labels = [(section.name, section.slot.name.lower()) for section in sections]
        report: dict[str, Any] = {}
        for key, share in self._shares:
            members = [at for at, label in enumerate(labels) if key in label]
            if not (tokens := turn.budget.size(sections[at] for at in members)):
                continue
            allowed = int(turn.budget.prompt * share)
            report[key] = {"tokens": tokens, "budget": allowed, "over": tokens > allowed}
            if tokens > allowed and self._settings.mode == "enforce":
                loose = [at for at in members if at >= rendered and _may_trim(sections[at])]
                fixed = turn.budget.size(sections[at] for at in members if at not in loose)
                trimmed = _trim([sections[at] for at in loose], allowed - fixed, turn.budget.scale)
                for at, section in zip(loose, trimmed, strict=True):
                    sections[at] = section
                kept = report[key]["kept"] = turn.budget.size(sections[at] for at in members)
                if kept < tokens:
                    turn.warnings.append(
                        f"The {key} section was trimmed from {tokens:,} tokens to {kept:,}. To "
                        "keep more, raise its share in the scenario's [governance] table."
                    )
        turn.sections = sections[rendered:]
        turn.reports[NAME] = {"mode": self._settings.mode, "sections": report}


def _may_trim(section: Section) -> bool:
    """Never the prefix, which must repeat, nor what the player or the card tells the Actor."""
    return section.slot >= Slot.HISTORY and section.name not in _AUTHORED


def _trim(sections: list[Section], tokens: int, scale: float) -> list[Section]:
    room = int((tokens - (FRAME_TOKENS + 1) * len(sections)) / scale)
    shares = fair_shares([estimate_tokens(section.text) for section in sections], room)
    return [replace(s, text=_cut(s, share)) for s, share in zip(sections, shares, strict=True)]


def _cut(section: Section, tokens: int) -> str:
    heading, *lines = section.text.split("\n")
    if section.slot == Slot.LORE and lines:
        # Lore is in rising order of importance, so its first lines are the ones to go.
        newest_first = "\n".join([heading, *reversed(lines)])
        kept = whole_sentences(newest_first, tokens, lines_only=True).split("\n")[1:]
        if kept:
            return "\n".join([heading, *reversed(kept)])
    text = whole_sentences(section.text, tokens)
    return "" if lines and text == heading and heading.endswith(":") else text
