"""Deal beat: picks the Actor's task by rule, with no model."""

from dataclasses import dataclass
from typing import get_args

from greenroom.story.content import Kind, Objective, Part, Phase, Story
from greenroom.story.narrative import Emotion, Narrative, PlotEvent, directions
from greenroom.story.rules import Situation
from greenroom.story.world import World

DEAL_EVERY_TURNS = 3

_MOST_PASSED_OVER = 12
_MOST_DEBT_POINTS = 8
_PHASES: tuple[Phase, ...] = get_args(Phase)
_CYCLE: tuple[Phase, ...] = ("rising", "rising", "rising", "climax", "resolution")
_SUITS_PHASE: dict[Phase, tuple[Kind, ...]] = {
    "opening": ("setup",),
    "rising": ("complication", "setup"),
    "climax": ("reveal", "complication"),
    "resolution": ("reward", "quiet"),
}
_ANSWERS_MOOD: dict[Emotion, Kind] = {
    "calm": "complication",
    "tense": "reveal",
    "warm": "setup",
    "sad": "reward",
    "afraid": "quiet",
    "joyful": "complication",
}


class Beat(Part):
    """All of the narrative that the Actor gets."""

    directions: tuple[str, ...] = ()
    bridge: str = ""
    task: str = ""
    kind: Kind | None = None
    fresh: bool = False
    """It was dealt on this turn."""
    phase: Phase
    emotion: Emotion


@dataclass(frozen=True, slots=True)
class Dealt:
    narrative: Narrative
    beat: Beat


def deal_beat(
    story: Story,
    world: World,
    narrative: Narrative,
    *,
    every: int = DEAL_EVERY_TURNS,
    prefer: Kind | None = None,
) -> Dealt:
    """For the world's turn. Dealing that turn again gives the same beat."""
    if narrative.dealt_on != world.turn:
        now = Situation(story, world)
        narrative = narrative.model_copy(
            update={"phase": _phase(now, narrative), "dealt_on": world.turn}
        )
        narrative = _rotated(now, narrative, every, prefer or _ANSWERS_MOOD[narrative.emotion])
    return Dealt(narrative, beat_of(story, world, narrative))


def beat_of(story: Story, world: World, narrative: Narrative) -> Beat:
    """The beat that has been dealt."""
    event = narrative.event
    objective = narrative.objectives(story).get(event.objective) if event else None
    heading = directions(Situation(story, world), narrative)
    return Beat(
        directions=(*heading["main"], *heading["side"]),
        bridge=" ".join(r.bridge for r in narrative.rewrites.values() if r.turn == world.turn - 1),
        task=objective.task if objective else "",
        kind=objective.kind if objective else None,
        fresh=event is not None and event.id == world.turn,
        phase=narrative.phase,
        emotion=narrative.emotion,
    )


def _rotated(now: Situation, narrative: Narrative, every: int, prefer: Kind) -> Narrative:
    ready = {} if now.ending else _ready(now, narrative)
    event = narrative.event
    if event and len(event.turns) < every and event.place == now.place and event.objective in ready:
        longer = event.model_copy(update={"last_turn": now.turn})
        return narrative.model_copy(update={"event": longer})
    narrative = narrative.ending_event()
    unsettled = {event.objective for event in narrative.awaiting}
    ranked = sorted(
        (id_ for id_ in ready if id_ not in unsettled),
        key=lambda id_: -_score(narrative, id_, ready[id_], now.turn, prefer),
    )
    if not ranked:
        need_plan = now.story.improvise and not now.ending and not _has_plans(now, narrative, every)
        return narrative.model_copy(update={"need_plan": need_plan})
    event = PlotEvent(
        id=now.turn,
        last_turn=now.turn,
        place=now.place,
        objective=ranked[0],
        passed_over=tuple(ranked[1 : _MOST_PASSED_OVER + 1]),
    )
    return narrative.model_copy(update={"event": event})


def _has_plans(now: Situation, narrative: Narrative, every: int) -> bool:
    """Those for another place count only while they are new, so a walk is not a plan a step."""
    new = now.turn - (narrative.planned_on or 0) < every
    left = (plan for id_, plan in narrative.planned.items() if id_ not in narrative.done)
    return any(new or now.holds(plan.when) for plan in left)


def _ready(now: Situation, narrative: Narrative) -> dict[str, Objective]:
    done = set(narrative.done)
    return {
        id_: objective
        for id_, objective in narrative.objectives(now.story).items()
        if done.issuperset(objective.after)
        and (not objective.phases or narrative.phase in objective.phases)
        and narrative.resting.get(id_, 0) <= now.turn
        and now.holds(objective.when)
    }


def _score(narrative: Narrative, id_: str, objective: Objective, turn: int, prefer: Kind) -> int:
    owed = min(turn - narrative.debts.get(id_, turn), _MOST_DEBT_POINTS)
    return (
        2 * objective.weight
        + 2 * (objective.scope == "main")
        + 2 * (objective.kind in _SUITS_PHASE[narrative.phase])
        + 3 * (objective.kind == prefer)
        + narrative.starvation.get(id_, 0)
        + owed
        - 3 * narrative.misses.get(id_, 0)
    )


def _phase(now: Situation, narrative: Narrative) -> Phase:
    if now.ending:
        return "resolution"
    if now.story.phases:
        begun = [phase for phase, when in now.story.phases.items() if now.holds(when)]
        return max([narrative.phase, *begun], key=_PHASES.index)
    return _CYCLE[(narrative.completions - 1) % len(_CYCLE)] if narrative.completions else "opening"
