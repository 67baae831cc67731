"""Finds what would spoil a story, before anybody plays it."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal

from pydantic import BaseModel

from greenroom.story.content import Part, Story
from greenroom.story.grammar import PLAYER, parse_condition, parse_effect
from greenroom.story.reach import Step, blockers, reachable, steps_of

_CONDITION_FIELDS = {
    "when",
    "needs",
    "runs",
    "hint_when",
    "reveal_when",
    "done_when",
    "failed_when",
}
_ID_FIELDS = {
    "start": "place",
    "to": "place",
    "place": "place",
    "places": "place",
    "cast": "cast",
    "holder": "holder",
    "after": "objective",
}
_MOST_SUGGESTIONS = 20

Code = Literal[
    "dangling", "clash", "unreachable", "circular", "single_roll", "no_setup", "dead_end"
]


class Problem(BaseModel):
    severity: Literal["error", "warning"] = "error"
    code: Code
    field: str
    message: str
    """The cause and the fix."""

    def __str__(self) -> str:
        return f"{self.field}: {self.message}"


class CheckReport(BaseModel):
    problems: list[Problem]

    @property
    def errors(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity == "error"]

    @property
    def warnings(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.severity == "warning"]


def check_story(story: Story) -> CheckReport:
    """A story with errors is refused on import."""
    if problems := [*_clashes(story), *_dangling(story)]:
        return CheckReport(problems=problems)
    steps = steps_of(story)
    found = reachable(steps)
    return CheckReport(
        problems=[
            *_circles(story, steps, found),
            *_unreachable(story, found),
            *_single_rolls(story, steps, found),
            *_loose_ends(story),
        ]
    )


def _clashes(story: Story) -> Iterator[Problem]:
    for table, ids in (("cast", story.cast), ("places", story.places)):
        for id_ in ids:
            if id_ == PLAYER or (table == "cast" and id_ in story.places):
                message = "Places, the cast and 'player' all hold items, so their ids must differ."
                yield Problem(code="clash", field=f"{table}.{id_}", message=message)


def _references(value: Any, path: str = "", name: str = "") -> Iterator[tuple[str, str, str]]:
    """The field, kind and id of everything that is named. A flag that is set is a "setting"."""
    if isinstance(value, Part):
        for field in value.model_fields_set & type(value).model_fields.keys():
            yield from _references(getattr(value, field), f"{path}.{field}".lstrip("."), field)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _references(item, f"{path}.{key}", "when" if name == "phases" else "")
    elif isinstance(value, tuple):
        for index, item in enumerate(value):
            yield from _references(item, path if isinstance(item, str) else f"{path}.{index}", name)
    elif isinstance(value, str) and name in _ID_FIELDS:
        yield path, _ID_FIELDS[name], value
    elif isinstance(value, str) and (name in _CONDITION_FIELDS or name == "then"):
        for term in [parse_effect(value)] if name == "then" else parse_condition(value):
            for kind, id_ in term.references():
                yield path, "setting" if term.verb == "set" else kind, id_


def _dangling(story: Story) -> Iterator[Problem]:
    references = sorted(set(_references(story)))
    flags = {id_ for _, kind, id_ in references if kind == "setting"}
    known: dict[str, Collection[str]] = {
        "place": story.places,
        "cast": story.cast,
        "holder": {PLAYER, *story.places, *story.cast},
        "item": story.items,
        "clue": story.clues,
        "testimony": story.testimony,
        "action": story.actions,
        "event": story.events,
        "objective": story.objectives,
        "undercurrent": story.undercurrents,
        "clock": story.clocks,
        "flag": flags,
        "setting": flags,
    }
    missing = [(field, kind, id_) for field, kind, id_ in references if id_ not in known[kind]]
    for number, (field, kind, id_) in enumerate(missing):
        close = get_close_matches(id_, known[kind], 1) if number < _MOST_SUGGESTIONS else []
        add = f"Add the effect 'set {id_}' somewhere" if kind == "flag" else "Add it"
        fix = f"Did you mean {close[0]!r}?" if close else f"{add}, or correct the id."
        what = "cast member" if kind == "cast" else kind
        yield Problem(code="dangling", field=field, message=f"There is no {what} {id_!r}. {fix}")


def _circles(story: Story, steps: list[Step], found: set[str]) -> Iterator[Problem]:
    waits = blockers(steps, found)
    # Two rooms that are cut off together lead to each other, and that is no prerequisite.
    only_ways = {f"at {id_}" for id_ in story.places}
    graph = {fact: sorted(needs) for fact, needs in sorted(waits.items())}
    for _ in range(_MOST_SUGGESTIONS):
        try:
            TopologicalSorter(graph).prepare()
            return
        except CycleError as error:
            circle: list[str] = error.args[1][::-1]
        graph[circle[0]].remove(circle[1])
        if not only_ways.issuperset(circle):
            chain = ", which needs ".join(repr(f.replace("taught", "learn")) for f in circle)
            message = f"{chain}. Give one of them another way to come about."
            yield Problem(code="circular", field="prerequisites", message=message)


def _unreachable(story: Story, found: set[str]) -> Iterator[Problem]:
    tables: list[tuple[str, str, Collection[str], str]] = [
        ("places", "at", story.places, "Give another place an exit to it that can be opened"),
        ("endings", "ending", story.endings, "Loosen its conditions, or add what meets them"),
        ("clues", "knows", story.clues, "Add the effect 'learn {}' where a player can get to it"),
        ("objectives", "done", story.objectives, "Loosen its `when` or `after`"),
        ("actions", "did", story.actions, "Loosen its `when` or `needs`"),
        ("events", "happened", story.events, "Loosen its `when`"),
        ("cast", "with", story.cast, "Give them a `place`, or send them somewhere by an effect"),
        ("testimony", "heard", story.testimony, "Loosen its `when` or `needs`"),
    ]
    for table, verb, ids, fix in tables:
        for id_ in ids:
            if f"{verb} {id_}" not in found:
                grave = table in ("places", "endings") or (
                    verb == "knows" and story.clues[id_].vital
                )
                owner = f"cast.{story.testimony[id_][0]}." if table == "testimony" else ""
                yield Problem(
                    severity="error" if grave else "warning",
                    code="unreachable",
                    field=f"{owner}{table}.{id_}",
                    message=f"No player can get to it. {fix.format(id_)}.",
                )


def _single_rolls(story: Story, steps: list[Step], found: set[str]) -> Iterator[Problem]:
    vital = [id_ for id_, clue in story.clues.items() if clue.vital and f"knows {id_}" in found]
    for roll in sorted({step.roll for step in steps if step.roll and vital}):
        after_failing = reachable(step for step in steps if step.roll != roll)
        for id_ in vital:
            if f"knows {id_}" not in after_failing:
                message = (
                    f"It is vital, and one failed roll of actions.{roll} loses it for good. Add a "
                    "second way to it, teach it on failure too, or set `retry` on the check."
                )
                yield Problem(code="single_roll", field=f"clues.{id_}", message=message)


def _loose_ends(story: Story) -> Iterator[Problem]:
    for id_, objective in story.objectives.items():
        if objective.kind == "reward" and not objective.after:
            message = "A reward needs a setup before it. Name one in `after`, or change its `kind`."
            yield Problem(code="no_setup", field=f"objectives.{id_}", message=message)
    ends_at = {
        term.id
        for ending in story.endings.values()
        for condition in ending.when
        for term in parse_condition(condition)
        if term.verb in ("at", "visited")
    }
    for id_, place in story.places.items():
        if not place.exits and len(story.places) > 1 and id_ not in ends_at:
            message = "It has no way out, as exits lead one way only. Add an exit."
            yield Problem(
                severity="warning", code="dead_end", field=f"places.{id_}", message=message
            )
