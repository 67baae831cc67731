"""Spotting, with no model, the sentences in which something may have changed."""

import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import regex

from greenroom.director.state import MAX_NAME, MAX_TEXT
from greenroom.director.text import Line, Passage, lines, terms
from greenroom.models.tasks import prompt_file

_MOST_CHARACTERS_SEARCHED = 12_000
_MARKS = ("unreal", "undone", "unseen", "first_person")


@dataclass(frozen=True, slots=True)
class Cue:
    kind: str
    line: Line
    found: str = ""
    """The place, person or time that it names."""


def cues(line: Line, others: Sequence[str], owed: Iterable[str]) -> Iterator[Cue]:
    """`others` are those present beside the player, and `owed` the open commitments."""
    if has_mark(line, "unreal"):
        return
    text, undone = _plain(line), has_mark(line, "undone")
    promises = False
    for (kind, voice), pattern in _patterns().items():
        if (
            (voice == "spoken" and line.spoken is False)
            or (voice == "told" and line.spoken)
            or (undone and kind not in ("commitment", "secret", "relationship"))
            or not voice
            or not (match := pattern.search(text))
        ):
            continue
        promises |= kind == "commitment"
        if kind == "exit":
            yield from (Cue(kind, line, name) for name in _subjects(text[: match.start()], others))
        elif kind == "kept":
            about = set() if promises else terms(text) - terms(" ".join(others))
            shared, what = max(((len(terms(o) & about), o) for o in owed), default=(0, ""))
            if shared:
                yield Cue(kind, line, what)
        else:
            found = match.groupdict().get("found") or ""
            yield Cue(kind, line, found.removesuffix("'s")[:MAX_NAME])


def any_cue(passages: Iterable[Passage], others: Sequence[str], owed: Sequence[str]) -> bool:
    """A text too long to search in a moment surely holds one."""
    return any(
        len(passage.text) > _MOST_CHARACTERS_SEARCHED
        or any(any(cues(line, others, owed)) for line in lines(passage))
        for passage in passages
    )


def has_mark(line: Line, mark: str) -> bool:
    return _patterns()[mark, ""].search(_plain(line)) is not None


def _subjects(text: str, names: Sequence[str]) -> list[str]:
    """The first of the names that acts in the text, by its whole or by its last word."""
    places = {}
    for name in filter(str.split, names):
        word = regex.escape(name.split()[-1])
        if match := regex.search(rf"(?<![A-Za-z]){word}(?![a-z'的])", text):
            places[match.start()] = name
    return [places[min(places)]] if places else []


def _plain(line: Line) -> str:
    return line.text[:MAX_TEXT].replace("’", "'")


@cache
def _patterns() -> "dict[tuple[str, str], regex.Pattern[str]]":
    table = tomllib.loads(prompt_file(__package__, "cues.toml").read_text(encoding="utf-8"))
    sources = {(mark, ""): table.pop(mark) for mark in _MARKS}
    sources |= {(kind, voice): text for kind, one in table.items() for voice, text in one.items()}
    return {key: regex.compile(text, regex.X | regex.I) for key, text in sources.items()}
