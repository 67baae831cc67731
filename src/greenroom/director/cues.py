"""Spotting, with no model call, the sentences in which something may have changed."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import regex

from greenroom.director.naming import leaver_in, names_a_going, newcomer_in, place_in, time_in
from greenroom.director.state import MAX_NAME, MAX_TEXT
from greenroom.director.text import Line, Passage, lines
from greenroom.director.wording import KINDS, odds

SPOKEN = ("promise", "secret", "bond")
_WORTH_A_QUESTION = -3.5
_MOST_CHARACTERS_SEARCHED = 12_000
_UNREAL = regex.compile(
    r"""[?？]\W*$ | \b(maybe|perhaps|might|imagine[sd]?|suppose|tr(y|ies|ied)\ to|dream(s|t|ed)?
    |nightmare|pretend\w*|once\ (upon|there\ w(as|ere))|OOC|(can't|cannot|won't)\ (promise|swear)
    |(promises?|swear)\ (you\ )?(nothing|no\ such)|promise\ (me|you'll)|no\ promises?)\b
    | 也许|或许|可能|假如|差点|仿佛|好像|试图|梦见|假装|不[能敢]保证|[吗呢]\W*$""",
    regex.X | regex.I,
)
# Only a promise, a secret or a feeling can be about another time, or in the negative.
_UNDONE = regex.compile(
    r"""\b((do|does|did|could)(\ not|n't)|won't|can't|cannot|never|refuses?|will|should|must|let's
    |(wants?|about|going|hopes?|plans?)\ to|hopes?|wait(s|ed|ing)?\ for|tomorrow|ago|(?<!as\ )if
    |good\ (morning|afternoon|evening|night))\b | \w'll\b
    | 没有|没能|不肯|不愿|打算|明天|如果|要是|阳光|月光""",
    regex.X | regex.I,
)
_SUPPOSED = regex.compile(
    r"\b(would|used to say|(I|we|you)'d(?! (\w+ed|been|never|had)\b))\b|^I think\b"
)
_A_TALE = regex.compile(
    r"(?i)\b(dream(t|ed)?|nightmare|pretend|once (upon|there)|script|rehearsal)\b|梦见|假装|从前有"
)
_A_PROMISE_TOLD = regex.compile(
    r"(?<!\bas (\w+ ){0,2})\b(promise[sd]|swears?|swore|sworn|vow(s|ed)) (\w+ )?to\b|\bowes\b"
)
_SAID_OUTRIGHT = 2.5
_DENIAL_COSTS, _SUPPOSING_COSTS = 5.0, 2.5


@dataclass(frozen=True, slots=True)
class Cue:
    kind: str
    line: Line
    odds: float
    """Log-odds, by its wording alone."""
    found: str = ""
    """The place, person or time that it names."""
    may_be_an_arrival: bool = False
    """Of an exit: no word says that they go, and nobody else is named as coming."""


def cues(
    line: Line, people: Sequence[str], before: str = "", maybe_gone: Collection[str] = ()
) -> Iterator[Cue]:
    """`people` are those present, the player first. `before` is the narration that led to it.

    Those of them in `maybe_gone` can enter as well as leave.
    """
    text = plain(line)
    if is_unreal(line):
        return
    undone, supposed = bool(_UNDONE.search(text)), bool(_SUPPOSED.search(text))
    for kind, likely in odds(text, line.spoken).items():
        likely -= _DENIAL_COSTS * (undone and kind not in SPOKEN) + _SUPPOSING_COSTS * supposed
        if kind == "promise" and not line.spoken and not undone and _A_PROMISE_TOLD.search(text):
            likely = max(likely, _SAID_OUTRIGHT)
        if likely < _WORTH_A_QUESTION or (line.spoken and kind not in SPOKEN):
            continue
        here = [name for name in people if kind != "enters" or name not in maybe_gone]
        found = _named(kind, text, here, before)
        if found != "":
            unsure = kind == "leaves" and not (names_a_going(text) or newcomer_in(text, people))
            yield Cue(kind, line, likely, (found or "")[:MAX_NAME], unsure)


def likely_kinds(passages: Iterable[Passage], people: Sequence[str] = ()) -> set[str]:
    """Those more likely than not. A text too long to search in a moment surely holds all."""
    kinds = set()
    for passage in passages:
        if len(passage.text) > _MOST_CHARACTERS_SEARCHED:
            return set(KINDS)
        kinds |= {c.kind for line in lines(passage) for c in cues(line, people) if c.odds >= 0}
    return kinds


def opens_a_tale(line: Line) -> bool:
    """What follows it may well be a dream, a story or a part in a play."""
    return _A_TALE.search(plain(line)) is not None


def is_unreal(line: Line) -> bool:
    """It is asked, supposed or dreamt, rather than so."""
    return _UNREAL.search(plain(line)) is not None


def plain(line: Line) -> str:
    return line.text[:MAX_TEXT].replace("’", "'")


def _named(kind: str, text: str, people: Sequence[str], before: str) -> str | None:
    """None for a kind that names nothing."""
    match kind:
        case "place":
            return place_in(text, people)
        case "enters":
            return newcomer_in(text, people)
        case "leaves":
            return leaver_in(text, people, before)
        case "time":
            return time_in(text)
    return None
