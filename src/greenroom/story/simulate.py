"""Plays a story many times with no model, and reports its pacing."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from random import Random
from statistics import median_low

from pydantic import BaseModel

from greenroom.errors import InvalidInput
from greenroom.story.acting import act
from greenroom.story.advance import without_oldest_pending
from greenroom.story.check import check_story
from greenroom.story.content import Story
from greenroom.story.deal import DEAL_EVERY_TURNS, deal_beat
from greenroom.story.evidence import Quote
from greenroom.story.narrative import Narrative, opening_narrative
from greenroom.story.options import Appeal, Option, choices
from greenroom.story.rules import Situation, opening_world, with_objectives_done
from greenroom.story.settle import Verdict, with_verdict
from greenroom.story.world import Intent, World

MAX_SIMULATED_TURNS = 1_000_000

_CURIOSITY = 0.9
_BOLDNESS = 0.12
"""How much each turn without a discovery adds to the chance of a fateful action."""
_HABIT = 0.5
_FINDS = ("visited ", "knows ", "had ", "heard ")
_NO_PROOF = Quote(message="", start=0, end=0, digest=0)


class Timing(BaseModel):
    id: str
    share: float
    """Of the runs, in which it came about."""
    earliest: int | None
    median: int | None
    latest: int | None
    """Turns, over those runs."""


class BeatPacing(BaseModel):
    id: str
    dealt: Timing
    done: Timing
    starved: float
    """The share of runs in which it could have been dealt, and never was."""


class Pacing(BaseModel):
    runs: int
    turns: Timing
    """The length of a run."""
    unfinished: float
    """The share of runs that had no ending by the last turn."""
    without_beat: float
    """The share of turns on which no authored beat could be dealt."""
    endings: list[Timing]
    places: list[Timing]
    clues: list[Timing]
    hints: list[Timing]
    reveals: list[Timing]
    beats: list[BeatPacing]


@dataclass
class _Tally:
    first: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    """By fact: the turn on which it came about, in each run where it did."""
    starved: Counter[str] = field(default_factory=Counter)
    without_beat: int = 0


def simulate(
    story: Story,
    *,
    runs: int = 200,
    turns: int = 80,
    seed: int = 0,
    completion: float = 0.7,
    every: int = DEAL_EVERY_TURNS,
) -> Pacing:
    """The player is curious but has no insight. The Actor lands a `completion` share of beats."""
    if min(runs, turns) < 1 or runs * turns > MAX_SIMULATED_TURNS:
        raise InvalidInput(
            f"Runs and turns must each be 1 or more, and their product at most "
            f"{MAX_SIMULATED_TURNS:,}."
        )
    if errors := check_story(story).errors:
        raise InvalidInput(f"The story cannot be played yet. {errors[0]}")
    tally = _Tally()
    for run in range(runs):
        _play(story, f"{seed}:{run}", turns, completion, every, tally)

    def timing(verb: str, id_: str) -> Timing:
        found = tally.first[f"{verb} {id_}"]
        return Timing(
            id=id_,
            share=len(found) / runs,
            earliest=min(found, default=None),
            median=median_low(found) if found else None,
            latest=max(found, default=None),
        )

    def timings(verb: str, ids: Iterable[str]) -> list[Timing]:
        return [timing(verb, id_) for id_ in ids]

    return Pacing(
        runs=runs,
        turns=timing("last", "turn"),
        unfinished=timing("ending", "").share,
        without_beat=tally.without_beat / max(sum(tally.first["last turn"]), 1),
        endings=timings("ending", story.endings),
        places=timings("visited", story.places),
        clues=timings("knows", story.clues),
        hints=timings("hinted", story.undercurrents),
        reveals=timings("revealed", story.undercurrents),
        beats=[
            BeatPacing(
                id=id_,
                dealt=timing("dealt", id_),
                done=timing("done", id_),
                starved=tally.starved[id_] / runs,
            )
            for id_ in story.objectives
        ],
    )


def _play(
    story: Story, seed: str, turns: int, completion: float, every: int, tally: _Tally
) -> None:
    chance = Random(seed)
    world, narrative = opening_world(story), opening_narrative(story)
    first = dict.fromkeys(world.facts, 0)
    passed_over: set[str] = set()
    last_at = {world.place: 0}
    while world.turn < turns and not world.ending:
        stuck = world.turn - max(turn for fact, turn in first.items() if fact.startswith(_FINDS))
        intent = _pick(story, world, last_at, stuck, chance)
        world = without_oldest_pending(act(story, world, intent, seed))
        last_at[world.place] = world.turn
        narrative = deal_beat(story, world, narrative, every=every).narrative
        if event := narrative.event:
            first.setdefault(f"dealt {event.objective}", world.turn)
            passed_over.update(event.passed_over)
        tally.without_beat += event is None and not world.ending
        world, narrative = _settled(
            story, world, narrative.ending_if_full(every), completion, chance
        )
        first = dict.fromkeys(world.facts, world.turn) | first
    first["last turn"] = first[f"ending {world.ending or ''}"] = world.turn
    for fact, turn in first.items():
        tally.first[fact].append(turn)
    tally.starved.update(id_ for id_ in passed_over if f"dealt {id_}" not in first)


def _settled(
    story: Story, world: World, narrative: Narrative, completion: float, chance: Random
) -> tuple[World, Narrative]:
    for event in narrative.awaiting:
        done = {event.objective: _NO_PROOF} if chance.random() < completion else {}
        narrative = with_verdict(story, narrative, event, Verdict(done)).narrative
        world = with_objectives_done(story, world, done)
    return world, narrative


def _pick(
    story: Story, world: World, last_at: dict[str, int], stuck: int, chance: Random
) -> Intent:
    """Mostly something new; else the way that it has not been for longest."""
    offered = choices(story, world)
    if chance.random() > _BOLDNESS * stuck:
        offered = [option for option in offered if not _is_fateful(story, option)] or offered
    if chance.random() > _CURIOSITY:
        return chance.choice(offered).intent
    new = [option.intent for option in offered if option.appeal == Appeal.NEW]
    if deeds := [intent for intent in new if intent.verb != "go"] or new:
        return chance.choice(deeds)
    again = [o.intent for o in offered if o.appeal == Appeal.FAMILIAR and o.intent.verb != "go"]
    if again and chance.random() < _HABIT:
        return chance.choice(again)
    open_ = Situation(story, world).routes()
    ways = [o.intent for o in offered if o.intent.verb == "go" and o.intent.target in open_]
    stalest = min(ways, key=lambda way: last_at.get(way.target, -1), default=None)
    return stalest or chance.choice(offered).intent


def _is_fateful(story: Story, option: Option) -> bool:
    return option.intent.verb == "do" and bool(story.actions[option.intent.target].keys)
