"""The narrative's snapshot: what is planned, owed and done."""

from collections.abc import Collection
from typing import Literal

from pydantic import Field

from greenroom.story.content import Objective, Part, Phase, Scope, Story
from greenroom.story.evidence import Quote
from greenroom.story.rules import Situation

Emotion = Literal["calm", "tense", "warm", "sad", "afraid", "joyful"]

MOST_MISSES = 3


class Written(Part):
    """What a helper wrote from the chat's text."""

    read_from: int = 0
    """The position of the oldest message behind it."""
    kept_at: int | None = None
    """Once it is stored: the position of the message that its words hang on."""


class Planned(Objective, Written):
    """An objective with no effects, for the place that it was planned in."""


class Rewrite(Written):
    """A direction that a rebranch wrote."""

    text: str
    replaces: tuple[str, ...] = ()
    """Authored directions. It lapses when they do."""
    bridge: str = ""
    turn: int = 0


class PlotEvent(Part):
    """The turns under one beat."""

    id: int
    """Its first turn."""
    last_turn: int
    place: str
    objective: str
    passed_over: tuple[str, ...] = ()
    """The others that could have been dealt, best first."""

    @property
    def turns(self) -> range:
        return range(self.id, self.last_turn + 1)


class Settled(Part):
    id: int
    objective: str
    done: dict[str, Quote] = Field(default_factory=dict)
    """The objectives that it completed, each with its proof."""


class Narrative(Part):
    rewrites: dict[Scope, Rewrite] = Field(default_factory=dict)
    planned: dict[str, Planned] = Field(default_factory=dict)
    done: tuple[str, ...] = ()
    """Authored objectives, and planned ones for as long as they are in `planned`."""
    completions: int = 0
    debts: dict[str, int] = Field(default_factory=dict)
    """Rewards whose setup is done, with the turn since which each is owed."""
    starvation: dict[str, int] = Field(default_factory=dict)
    """How many settled events have passed each objective over."""
    misses: dict[str, int] = Field(default_factory=dict)
    """How often each was dealt and did not happen."""
    resting: dict[str, int] = Field(default_factory=dict)
    """The turn until which each is not dealt again."""
    phase: Phase = "opening"
    emotion: Emotion = "calm"
    event: PlotEvent | None = None
    awaiting: tuple[PlotEvent, ...] = ()
    """Events that have ended and are not settled, oldest first."""
    settled: tuple[Settled, ...] = ()
    """The latest few."""
    need_plan: bool = False
    planned_on: int | None = None
    dealt_on: int | None = None

    def objectives(self, story: Story) -> dict[str, Objective]:
        """Those that are not done."""
        every: dict[str, Objective] = {**story.objectives, **self.planned}
        done = set(self.done)
        return {id_: objective for id_, objective in every.items() if id_ not in done}

    def ending_event(self) -> Narrative:
        if self.event is None:
            return self
        return self.model_copy(update={"event": None, "awaiting": (*self.awaiting, self.event)})

    def ending_if_full(self, every: int) -> Narrative:
        """An event that has had all its turns is sure to rotate, so it can be settled ahead."""
        return self.ending_event() if self.event and len(self.event.turns) >= every else self

    def without(self, planned: Collection[str]) -> Narrative:
        """Forgets those planned objectives, and the ones that wait for them."""
        gone = set(planned)
        for id_, objective in self.planned.items():
            if gone.intersection(objective.after):
                gone.add(id_)
        tables = ("planned", "debts", "starvation", "misses", "resting")
        kept: dict[str, object] = {
            table: {id_: value for id_, value in getattr(self, table).items() if id_ not in gone}
            for table in tables
        }
        kept["done"] = tuple(id_ for id_ in self.done if id_ not in gone)
        return self.model_copy(update=kept)

    def written(self) -> list[Written]:
        return [*self.planned.values(), *self.rewrites.values()]


def opening_narrative(story: Story) -> Narrative:
    return Narrative(need_plan=story.improvise and not story.objectives)


def authored_directions(now: Situation, scope: Scope) -> list[str]:
    """The ids of those in force."""
    directions = now.story.directions.items()
    return [id_ for id_, own in directions if own.scope == scope and now.holds(own.when)]


def standing_rewrite(now: Situation, narrative: Narrative, scope: Scope) -> Rewrite | None:
    rewrite = narrative.rewrites.get(scope)
    in_force = authored_directions(now, scope)
    stands = rewrite and (not rewrite.replaces or any(id_ in in_force for id_ in rewrite.replaces))
    return rewrite if stands else None


def directions(now: Situation, narrative: Narrative) -> dict[Scope, list[str]]:
    """The texts of those in force, authored or rewritten."""
    found: dict[Scope, list[str]] = {"main": [], "side": []}
    for scope, texts in found.items():
        rewrite = standing_rewrite(now, narrative, scope)
        for id_ in authored_directions(now, scope):
            if not (rewrite and id_ in rewrite.replaces):
                texts.append(now.story.directions[id_].text)
        texts += [rewrite.text] if rewrite else []
    return found
