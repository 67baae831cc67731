"""What can ever come true in a story, found without playing it.

It errs towards hope: "not" and time always hold, and nothing that is gained is lost again. So
what it cannot reach, no player can.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from greenroom.story.content import Story
from greenroom.story.grammar import PLAYER, Term, parse_condition, parse_effect

_ALWAYS = {"turn", "after", "between", "clues", "holds"}
_SAME_FACT = {"visited": "at", "met": "with"}
_GIVES = {
    "go": "at",
    "take": "has",
    "learn": "taught",
    "set": "flag",
    "follow": "with",
    "send": "with",
    "tick": "clock",
    "hint": "hinted",
    "reveal": "revealed",
}


@dataclass(frozen=True, slots=True)
class Step:
    needs: tuple[frozenset[str], ...]
    """One fact out of each."""
    gives: tuple[str, ...]
    roll: str | None = None
    """The action whose one roll it depends on."""


def steps_of(story: Story) -> list[Step]:
    return [*_places_and_cast(story), *_things(story), *_plot(story)]


def reachable(steps: Iterable[Step]) -> set[str]:
    """Facts, spelt as conditions are."""
    steps = list(steps)
    unmet = [set(range(len(step.needs))) for step in steps]
    waiting = defaultdict(list)
    for number, step in enumerate(steps):
        for clause, facts in enumerate(step.needs):
            for fact in facts:
                waiting[fact].append((number, clause))
    found: set[str] = set()
    news = [fact for step in steps if not step.needs for fact in step.gives]
    while news:
        found.add(fact := news.pop())
        for number, clause in waiting.pop(fact, ()):
            if clause in unmet[number]:
                unmet[number].remove(clause)
                if not unmet[number]:
                    news += steps[number].gives
    return found


def blockers(steps: Iterable[Step], found: set[str]) -> dict[str, set[str]]:
    """For each fact out of reach, the facts out of reach that it waits for."""
    waits: dict[str, set[str]] = defaultdict(set)
    for step in steps:
        missing = [fact for facts in step.needs if not facts & found for fact in facts]
        for fact in set(step.gives) - found:
            waits[fact].update(missing)
    return waits


def _step(
    conditions: Iterable[str],
    effects: Iterable[str] = (),
    *gives: str,
    after: Iterable[str] = (),
    roll: str | None = None,
) -> Step:
    needs = [frozenset([fact]) for fact in after]
    for terms in map(parse_condition, conditions):
        if not any(term.negated or term.verb in _ALWAYS for term in terms):
            needs.append(frozenset(f"{_SAME_FACT.get(t.verb, t.verb)} {t.id}" for t in terms))
    caused = filter(None, (_caused(parse_effect(effect)) for effect in effects))
    return Step(tuple(needs), (*gives, *caused), roll)


def _caused(effect: Term) -> str | None:
    if effect.verb == "give":
        return f"{'has' if effect.ids[1] == PLAYER else 'loose'} {effect.id}"
    return f"{_GIVES[effect.verb]} {effect.id}" if effect.verb in _GIVES else None


def _places_and_cast(story: Story) -> Iterator[Step]:
    yield _step((), (), f"at {story.start}")
    for id_, place in story.places.items():
        for way in place.exits:
            yield _step((*way.when, *way.needs), (), f"at {way.to}", after=[f"at {id_}"])
    for id_, member in story.cast.items():
        if member.follows or member.place:
            yield _step(
                (), (), f"with {id_}", after=[] if member.follows else [f"at {member.place}"]
            )
        for posting in member.schedule:
            yield _step(posting.when, (), f"with {id_}", after=[f"at {posting.place}"])
    for id_, (who, words) in story.testimony.items():
        yield _step((*words.when, *words.needs), words.then, f"heard {id_}", after=[f"with {who}"])


def _things(story: Story) -> Iterator[Step]:
    for id_, item in story.items.items():
        if item.holder == PLAYER:
            yield _step((), (), f"has {id_}")
        elif item.holder and not item.guarded:
            near = "at" if item.holder in story.places else "with"
            yield _step(item.when, (), f"has {id_}", after=[f"{near} {item.holder}"])
        if not item.guarded:
            yield _step(item.when, (), f"has {id_}", after=[f"loose {id_}"])
        yield _step((), item.then, after=[f"has {id_}"])
    for id_, clue in story.clues.items():
        yield _step(clue.needs, (), f"knows {id_}", after=[f"taught {id_}"])
        if clue.when is not None:
            yield _step(clue.when, (), f"taught {id_}")
    for id_, clock in story.clocks.items():
        if clock.every_minutes:
            yield _step(clock.runs, (), f"clock {id_}")
        for result in (clock, *clock.chimes):
            yield _step((), result.then, after=[f"clock {id_}"])


def _plot(story: Story) -> Iterator[Step]:
    for id_, current in story.undercurrents.items():
        for fact, when in (("hinted", current.hint_when), ("revealed", current.reveal_when)):
            if when is not None:
                yield _step(when, (), f"{fact} {id_}")
        yield _step((), current.then, f"hinted {id_}", after=[f"revealed {id_}"])
        yield from (_step(move.when, move.then) for move in current.moves)
    for id_, action in story.actions.items():
        open_, check = (*action.when, *action.needs), action.check
        once = id_ if check and not (check.retry or action.repeat) else None
        yield _step(open_, (), f"did {id_}")
        yield _step(open_, action.then, f"passed {id_}", roll=once)
        if check:
            yield _step(open_, check.failure.then, f"failed {id_}")
    for id_, event in story.events.items():
        yield _step(event.when, event.then, f"happened {id_}")
    for id_, objective in story.objectives.items():
        before = [f"done {other}" for other in objective.after]
        yield _step(objective.when, objective.then, f"done {id_}", after=before)
    for id_, ending in story.endings.items():
        yield _step(ending.when, (), f"ending {id_}")
