"""Who speaks a line. The Actor voices everyone, so it is whoever the reply last named."""

from collections.abc import Sequence

import regex

from greenroom.director.state import MAX_NAME
from greenroom.director.text import Line
from greenroom.search.languages import STOP_WORDS

_SPEECH_TAG = regex.compile(
    r"(?P<name>\p{Lu}\p{Ll}+) (?:says|said|asks|replies|mutters|whispers|growls|calls|shouts)\b"
    r"|(?:says|said) (?P<name>\p{Lu}\p{Ll}+)"
)
_LINES_BACK, _LINES_AHEAD = 12, 4
_PRONOUNS = ("He", "She", "It", "You", "They")


def speaker_of(lines: Sequence[Line], index: int, people: Sequence[str]) -> str:
    """`people` are those present, the player first."""
    line, (player, *present) = lines[index], people
    if not line.spoken or line.passage.speaker == player:
        return line.passage.speaker

    def narration(span: Sequence[Line]) -> list[str]:
        return [o.text for o in span if o.passage is line.passage and not o.spoken]

    def tagged(text: str) -> str | None:
        tag = _SPEECH_TAG.match(text)
        if not tag or tag["name"] in (*_PRONOUNS, player):
            return None
        return next((n for n in present if tag["name"] in n.split()), tag["name"][:MAX_NAME])

    def acting(text: str) -> str | None:
        first = text.split()[0]
        named = (n for n in present if first in n.split() and first.casefold() not in STOP_WORDS)
        return next((n for n in present if text.startswith(f"{n} ")), None) or next(named, None)

    after = narration(lines[index : index + _LINES_AHEAD])[:1]
    before = narration(lines[max(index - _LINES_BACK, 0) : index])[::-1]
    named = [*map(tagged, after), *(tagged(text) or acting(text) for text in before)]
    return next(filter(None, named), line.passage.speaker)
