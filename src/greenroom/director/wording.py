"""How far a sentence's wording suggests each kind of change: a linear model, and no model call.

`python -m benchmarks.director.fit` makes its weights, from English and Chinese sentences.
"""

import json
import re
import tomllib
from functools import cache, lru_cache
from itertools import pairwise

from greenroom.models.tasks import prompt_file
from greenroom.search.languages import STOP_WORDS
from greenroom.search.terms import stem, tokens_of

KINDS = ("promise", "secret", "bond", "item", "harm", "place", "enters", "leaves", "time")
ALWAYS = "(always)"

_NAME = re.compile(r"(?<![.!?] )(?<!^)\b(?![A-Z][a-z]+day\b)[A-Z][a-z]+(?:\.? [A-Z][a-z]+)*")
_OPENING_NAME = re.compile(r"^[A-Z][a-z]+(?:\.? [A-Z][a-z]+)*(?= (?P<next>[a-z]+))")
_DEEDS = ("move", "arrive", "depart", "escort", "give", "gain", "gesture", "look", "speak")
_SOMEONE = "xname"
_JOINTS = frozenset(
    f"{_SOMEONE} i you we me us your my ll will not t in into to out off away from if".split()
)
_REACH = 4


@lru_cache(maxsize=512)
def odds(text: str, spoken: bool | None) -> dict[str, float]:
    """The log-odds of each kind."""
    weights, total = _weights(), dict.fromkeys(KINDS, 0.0)
    for feature in features(text, spoken):
        for kind, weight in weights.get(feature, {}).items():
            total[kind] += weight
    return total


def features(text: str, spoken: bool | None) -> set[str]:
    """Stems and their classes: alone, side by side, and a few telling words apart."""
    nameless = _NAME.sub(_SOMEONE, _OPENING_NAME.sub(_someone, text))
    stems = [stem(token) for token in tokens_of(nameless.strip(".!。 "))]
    classes = [_classes().get(one, one) for one in stems]
    telling = [one for one in classes if one.startswith("#") or one in _JOINTS]
    return {
        *(ALWAYS, f"(spoken: {spoken})", f"(length: {min(len(stems) // 3, 4)})"),
        *stems,
        *classes,
        *map(" ".join, pairwise(["^", *stems, "$"])),
        *map(" ".join, pairwise(["^", *classes, "$"])),
        *(f"{a}~{b}" for at, a in enumerate(telling, 1) for b in telling[at : at + _REACH]),
    }


def word_class(word: str) -> str:
    """A key of classes.toml, or nothing."""
    return _classes().get(stem(word.casefold()), "").removeprefix("#")


def _someone(opening: re.Match[str]) -> str:
    """Any word has a capital at the start of a sentence, so what follows must show it a name."""
    first, second = opening[0], opening["next"]
    is_name = " " in first or (word_class(second) in _DEEDS and not word_class(first))
    if first.split()[0].casefold() in STOP_WORDS or not is_name:
        return first
    return _SOMEONE


@cache
def _classes() -> dict[str, str]:
    table = tomllib.loads(prompt_file(__package__, "classes.toml").read_text(encoding="utf-8"))
    return {stem(word): f"#{name}" for name, words in table.items() for word in words.split()}


@cache
def _weights() -> dict[str, dict[str, float]]:
    table: dict[str, dict[str, float]] = json.loads(
        prompt_file(__package__, "wording.json").read_bytes()
    )
    return table
