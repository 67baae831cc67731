"""Whether a diary entry is due, and what it covers. No storage, clock or model."""

from collections.abc import Sequence
from dataclasses import dataclass

from greenroom.memory.settings import DiaryTier
from greenroom.prompt.history import groups
from greenroom.transcript.messages import Message


@dataclass(frozen=True, slots=True)
class DiaryState:
    entries: int = 0
    rounds: int = 0
    """Those before the text that is not covered yet."""
    written: float = 0
    """When the newest entry was."""


@dataclass(frozen=True, slots=True)
class Plan:
    reason: str
    covers: tuple[Message, ...] = ()
    rounds: int = 0

    @property
    def should_generate(self) -> bool:
        return bool(self.covers)


def plan_entry(tier: DiaryTier, state: DiaryState, fresh: Sequence[Message], now: float) -> Plan:
    """`fresh` follows the newest entry. Its last group may still be swiped, so it is left out."""
    if not tier.enabled:
        return Plan("switched off")
    *older, newest = groups(fresh) or [[]]
    waiting = _rounds(older)
    answered = len({message.role for message in newest}) == 2
    played = state.rounds + waiting + answered
    if tier.free_rounds_per_diary and state.entries >= played // tier.free_rounds_per_diary:
        return Plan("quota")
    if 0 <= now - state.written < tier.cooldown_seconds:
        return Plan("cooldown")
    due = max(tier.opens_at - 1 - state.rounds, tier.recurring_rounds if state.rounds else 1)
    if played < tier.opens_at or waiting < due:
        return Plan("too few rounds")
    # Under a quota an entry takes on the rounds that were refused, or it would never catch up.
    return take_rounds(older, max(due, tier.free_rounds_per_diary), "due")


def take_rounds(whole_groups: Sequence[Sequence[Message]], rounds: int, reason: str) -> Plan:
    covered: list[Message] = []
    taken = 0
    for group in whole_groups:
        if taken == rounds:
            break
        covered += group
        taken += _rounds([group])
    return Plan(reason, tuple(covered), taken)


def should_save(notes: Sequence[str]) -> bool:
    return any(note.strip() for note in notes)


def _rounds(whole_groups: Sequence[Sequence[Message]]) -> int:
    return sum(group[0].role == "user" for group in whole_groups)
