"""The two small languages of a story file: conditions and effects."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

PLAYER = "player"
MINUTES_A_DAY = 24 * 60

# Each verb's arguments. "n" is a number and "time" a time of day; the rest are kinds of id.
CONDITIONS = {
    "at": "place",
    "visited": "place",
    "with": "cast",
    "met": "cast",
    "has": "item",
    "holds": "holder item",
    "knows": "clue",
    "heard": "testimony",
    "did": "action",
    "passed": "action",
    "failed": "action",
    "happened": "event",
    "done": "objective",
    "hinted": "undercurrent",
    "revealed": "undercurrent",
    "flag": "flag",
    "clock": "clock n?",
    "clues": "n",
    "turn": "n",
    "after": "time n?",
    "between": "time time",
}
EFFECTS = {
    "go": "place",
    "take": "item",
    "give": "item holder",
    "remove": "item",
    "learn": "clue",
    "set": "flag",
    "clear": "flag",
    "send": "cast place",
    "follow": "cast",
    "release": "cast",
    "banish": "cast",
    "tick": "clock n?",
    "hint": "undercurrent",
    "reveal": "undercurrent",
    "wait": "n",
}

_TIME = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])")
_NUMBER = re.compile(r"-?[0-9]{1,5}")


@dataclass(frozen=True, slots=True)
class Term:
    verb: str
    ids: tuple[str, ...] = ()
    numbers: tuple[int, ...] = ()
    """A time of day counts in minutes."""
    negated: bool = False

    @property
    def id(self) -> str:
        return self.ids[0]

    def references(self) -> Iterator[tuple[str, str]]:
        """The kind and the id of each thing that it names."""
        shape = CONDITIONS.get(self.verb) or EFFECTS[self.verb]
        return zip(shape.split(), self.ids, strict=False)


@lru_cache(maxsize=16_384)
def parse_condition(text: str) -> tuple[Term, ...]:
    """Its alternatives, of which one must hold. Raises ValueError."""
    terms = []
    for part in " ".join(text.lower().split()).split(" or "):
        words = part.removeprefix("not ").split()
        terms.append(_term(words, CONDITIONS, negated=part.startswith("not ")))
    return tuple(terms)


@lru_cache(maxsize=16_384)
def parse_effect(text: str) -> Term:
    return _term(text.lower().split(), EFFECTS, negated=False)


def minutes_of(time: str) -> int:
    if not (match := _TIME.fullmatch(time)):
        raise ValueError(f"{time[:40]!r} is no time of day. Write it like 23:30")
    return int(match[1]) * 60 + int(match[2])


def _term(words: list[str], shapes: Mapping[str, str], *, negated: bool) -> Term:
    written = " ".join(words)[:80]
    if not words or words[0] not in shapes:
        raise ValueError(f"{written!r} must begin with one of: {', '.join(shapes)}")
    verb, *arguments = words
    kinds = shapes[verb].split()
    if not sum(kind != "n?" for kind in kinds) <= len(arguments) <= len(kinds):
        usage = " ".join("[N]" if kind == "n?" else kind.upper() for kind in kinds)
        raise ValueError(f"{written!r} must have the form '{verb} {usage}', one to a list item")
    ids, numbers = [], []
    for kind, word in zip(kinds, arguments, strict=False):
        if kind == "time":
            numbers.append(minutes_of(word))
        elif kind not in ("n", "n?"):
            ids.append(word)
        elif _NUMBER.fullmatch(word) and (verb == "tick" or int(word) >= 0):
            numbers.append(int(word))
        else:
            raise ValueError(f"{written!r} needs a whole number up to 99999 for {word[:40]!r}")
    return Term(verb, tuple(ids), tuple(numbers), negated)
