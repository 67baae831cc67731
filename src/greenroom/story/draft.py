"""Drafts a story from a card or a premise. The model invents; code wires it up, so it holds."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field, StringConstraints

from greenroom.cards.card import Card
from greenroom.cards.code import strip_code
from greenroom.cards.language import detect_language, language_name
from greenroom.cards.macros import Macros
from greenroom.errors import InvalidInput
from greenroom.models.tasks import Helper, Task, prompt_file
from greenroom.story.check import check_story
from greenroom.story.content import Lore, Story
from greenroom.story.evidence import clipped, letters

_MOST_CHARACTERS_OF_A_SOURCE = 4_000
_MACRO_BRACES = re.compile(r"\{\{|\}\}")
_HOURS = 8
_STOCK = {
    "en": {"search": "I search {}.", "check": "Search", "finale": "Resolve", "miss": "Not yet."},
    "zh": {"search": "我仔细搜查{}。", "check": "搜查", "finale": "成败", "miss": "还差一点。"},
}

# A story's text is a template, and a model's words must not act as one.
_NoMacros = AfterValidator(lambda text: _MACRO_BRACES.sub("", text))
_Short = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=80), _NoMacros
]
_Long = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=600), _NoMacros
]


class Sketch(BaseModel):
    name: _Short
    description: _Long


class Setting(BaseModel):
    title: _Short
    places: list[Sketch] = Field(min_length=3, max_length=6)
    people: list[Sketch] = Field(min_length=1, max_length=4)
    key_item: Sketch
    goal: _Long
    opening: _Long


class Lead(BaseModel):
    topic: _Short
    clue: _Long
    evasion: _Long


class Twist(BaseModel):
    task: _Long
    outcome: _Long


class Plot(BaseModel):
    secret: _Long
    hint: _Long
    leads: list[Lead] = Field(min_length=2, max_length=5)
    twists: list[Twist] = Field(min_length=1, max_length=4)
    deadline: _Short
    final_action: _Long
    good_ending: Sketch
    bad_ending: Sketch


def _task(name: str, output: type[Any]) -> Task[Any]:
    prompt = prompt_file(__package__, f"{name}.md")
    return Task(
        name=f"story_{name}",
        prompt=prompt,
        output=output,
        max_tokens=1_500,
        max_repairs=2,
        temperature=0.7,
    )


DRAFT_SETTING: Task[Setting] = _task("draft_setting", Setting)
DRAFT_PLOT: Task[Plot] = _task("draft_plot", Plot)


async def draft_story(
    helper: Helper, *, premise: str = "", card: Card | None = None, background: Sequence[Lore] = ()
) -> Story:
    """Two calls, each with up to two repairs. What it returns passes `check_story`."""
    about = premise.strip()
    if card:
        macros = Macros(char=card.speaker, user="the player", card=card)
        parts = (card.speaker, card.description, card.scenario, *card.greetings[:1], premise)
        about = macros.expand("\n".join(map(strip_code, filter(None, parts))))
    if not about:
        raise InvalidInput("A draft needs a premise or a card. Give one of them.")
    code = detect_language(about) or "en"
    asked: dict[str, Any] = {
        "about": clipped(about, _MOST_CHARACTERS_OF_A_SOURCE),
        "language": language_name(code),
    }
    given: dict[str, Any] = {
        "language": code,
        "premise": premise,
        "background": tuple(background),
    }
    given |= {"card": card.model_copy(update={"extra": {}})} if card else {}

    setting = await helper.run(DRAFT_SETTING, check=_check_setting, **asked)

    def assembled(plot: Plot) -> Story:
        fields = _fields(setting, plot, card, _STOCK.get(code, _STOCK["en"]))
        return Story.model_validate(fields | given)

    def check(plot: Plot) -> None:
        _distinct("lead", [lead.topic for lead in plot.leads])
        if errors := check_story(assembled(plot)).errors:
            raise ValueError(str(errors[0]))

    return assembled(await helper.run(DRAFT_PLOT, check=check, setting=setting, **asked))


def _check_setting(setting: Setting) -> None:
    _distinct("place", [place.name for place in setting.places])
    _distinct("person", [person.name for person in setting.people])


def _distinct(what: str, names: list[str]) -> None:
    if len(set(map(letters, names))) < len(names):
        raise ValueError(f"each {what} must be different from the others")


def _fields(
    setting: Setting, plot: Plot, card: Card | None, stock: dict[str, str]
) -> dict[str, Any]:
    """Each clue can be searched for or asked for. All of them bring out the secret."""
    places = _places(setting)
    *open_places, last = places
    cast = _cast(setting, card, open_places)
    clues = [f"clue_{number}" for number in range(1, len(plot.leads) + 1)]
    actions: dict[str, Any] = {}
    for number, (clue, lead) in enumerate(zip(clues, plot.leads, strict=True)):
        # Counted from the end, so that the locked place holds the last clue.
        place = [*places][(number - len(clues)) % len(places)]
        actions[f"search_{clue}"] = {
            "label": stock["search"].format(places[place]["name"]),
            "when": [f"at {place}", f"not knows {clue}"],
            "then": f"learn {clue}",
            "check": {"name": stock["check"], "retry": True, "failure": {"tell": stock["miss"]}},
        }
        cast[[*cast][number % len(cast)]]["testimony"][f"about_{clue}"] = {
            "topic": lead.topic,
            "says": lead.clue,
            "evasion": lead.evasion,
            "when": f"clues {max(number - 1, 0)}",
            "needs": f"clues {number}",
            "then": f"learn {clue}",
        }
    actions["finale"] = {
        "label": plot.final_action,
        "when": [f"at {last}", "revealed secret"],
        "check": {
            "name": stock["finale"],
            "difficulty": 8,
            "retry": True,
            "failure": {"tell": stock["miss"], "then": "tick deadline"},
        },
    }
    return {
        "greenroom_story": 1,
        "name": setting.title,
        "opening": "" if card and card.greetings else setting.opening,
        "start": open_places[0],
        "minutes_per_turn": 10,
        "truths": [{"text": plot.secret, "secret": True}],
        "places": places,
        "cast": cast,
        "items": {"key_item": {**setting.key_item.model_dump(), "holder": open_places[-1]}},
        "clues": {
            c: {"text": lead.clue, "vital": True} for c, lead in zip(clues, plot.leads, strict=True)
        },
        "clocks": {"deadline": {"name": plot.deadline, "size": _HOURS, "every_minutes": 60}},
        "actions": actions,
        **_plot(setting, plot, clues),
    }


def _plot(setting: Setting, plot: Plot, clues: list[str]) -> dict[str, Any]:
    good, bad = plot.good_ending, plot.bad_ending
    return {
        "undercurrents": {
            "secret": {
                "secret": plot.secret,
                "hint": plot.hint,
                "hint_when": "clues 1 or turn 4",
                "reveal_when": [f"knows {clue}" for clue in clues],
            }
        },
        "goals": {
            "main": {
                "text": setting.goal,
                "done_when": "passed finale",
                "failed_when": "clock deadline",
            }
        },
        "directions": {"main": {"text": setting.goal}},
        "objectives": {
            f"twist_{number}": {
                **twist.model_dump(),
                "kind": "complication",
                "when": f"clues {number // 2}",
            }
            for number, twist in enumerate(plot.twists, 1)
        },
        "phases": {"rising": "clues 1", "climax": "revealed secret"},
        "endings": {
            "good": {"name": good.name, "text": good.description, "when": "passed finale"},
            "bad": {"name": bad.name, "text": bad.description, "when": "clock deadline"},
        },
    }


def _places(setting: Setting) -> dict[str, dict[str, Any]]:
    """The first is the hub, and the last is locked."""
    places = {
        f"place_{number}": {**sketch.model_dump(), "exits": ["place_1"]}
        for number, sketch in enumerate(setting.places, 1)
    }
    hub, *others, last = places
    places[hub]["exits"] = [*others, {"to": last, "needs": "has key_item"}]
    return places


def _cast(setting: Setting, card: Card | None, places: list[str]) -> dict[str, dict[str, Any]]:
    """A card's own character comes along with the player."""
    cast: dict[str, dict[str, Any]] = {}
    if card:
        cast["lead"] = {"name": card.speaker, "follows": True, "testimony": {}}
    for number, person in enumerate(setting.people):
        if not (card and letters(card.speaker) in letters(person.name)):
            place = places[number % len(places)]
            cast[f"person_{number + 1}"] = {**person.model_dump(), "place": place, "testimony": {}}
    return cast
