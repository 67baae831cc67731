"""Spotting, with no model call, the sentences in which something may have changed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import regex

from greenroom.director.naming import newcomer_in, place_in, subject_in, time_in
from greenroom.director.state import MAX_NAME, MAX_TEXT
from greenroom.director.text import Line, Passage, lines
from greenroom.director.wording import KINDS, odds

SPOKEN = ("promise", "secret", "bond")
_WORTH_A_QUESTION = -3.5
_MOST_CHARACTERS_SEARCHED = 12_000
_UNREAL = regex.compile(
    r"""[?？]\W*$ | \b(maybe|perhaps|might|imagine[sd]?|suppose|tr(y|ies|ied)\ to|dream(s|t|ed)?
    |nightmare|pretend\w*|(can't|cannot|won't)\ (promise|swear)
    |(promises?|swear)\ (you\ )?(nothing|no\ such)|no\ promises?|once\ (upon|there\ w(as|ere)))\b
    | 也许|或许|可能|假如|差点|仿佛|好像|试图|梦见|假装|不[能敢]保证|[吗呢]\W*$""",
    regex.X | regex.I,
)
_UNDONE = regex.compile(
    r"\b((do|does|did|will)(\ not|n't)|never|refuses?|wants?\ to|about\ to)\b"
    r"|没有|没能|不肯|不愿|打算",
    regex.X | regex.I,
)
_DENIAL_COSTS = 2.5


@dataclass(frozen=True, slots=True)
class Cue:
    kind: str
    line: Line
    odds: float
    """Log-odds, by its wording alone."""
    found: str = ""
    """The place, person or time that it names."""


def cues(line: Line, people: Sequence[str]) -> Iterator[Cue]:
    """`people` are those present, the player first."""
    text = plain(line)
    if is_unreal(line):
        return
    for kind, likely in odds(text, line.spoken).items():
        if kind not in SPOKEN and _UNDONE.search(text):
            likely -= _DENIAL_COSTS
        if likely < _WORTH_A_QUESTION or (line.spoken and kind not in SPOKEN):
            continue
        found = _named(kind, text, people)
        if found != "":
            yield Cue(kind, line, likely, (found or "")[:MAX_NAME])


def likely_kinds(passages: Iterable[Passage], people: Sequence[str] = ()) -> set[str]:
    """Those more likely than not. A text too long to search in a moment surely holds all."""
    kinds = set()
    for passage in passages:
        if len(passage.text) > _MOST_CHARACTERS_SEARCHED:
            return set(KINDS)
        kinds |= {c.kind for line in lines(passage) for c in cues(line, people) if c.odds >= 0}
    return kinds


def is_unreal(line: Line) -> bool:
    """It is asked, supposed or dreamt, rather than so."""
    return _UNREAL.search(plain(line)) is not None


def plain(line: Line) -> str:
    return line.text[:MAX_TEXT].replace("’", "'")


def _named(kind: str, text: str, people: Sequence[str]) -> str | None:
    """None for a kind that names nothing."""
    match kind:
        case "place":
            return place_in(text, people)
        case "enters":
            return newcomer_in(text, people)
        case "leaves":
            return subject_in(text, people[1:])
        case "time":
            return time_in(text)
    return None
