"""Who speaks in a front end's chat, and the names that it puts before their words."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from greenroom.engine.front_ends import marks
from greenroom.engine.front_ends.lines import Line

_LOOKS_LIKE_A_NAME = re.compile(r"(?!OOC$)[^\W\d]+(?:[ '’.-]+[^\W\d]+){0,3}")
_SEARCHED_CHARACTERS = 50_000


def stated(patterns: Iterable[re.Pattern[str]], instructions: str) -> str:
    found = (pattern.search(instructions, 0, _SEARCHED_CHARACTERS) for pattern in patterns)
    return next((" ".join(match[1].split()) for match in found if match), "")


def label(text: str) -> str:
    return match[1] if (match := marks.LABEL.match(text)) else ""


def usual_label(lines: Sequence[Line], role: str, instructions: str, *, expected: bool) -> str:
    """The name before all that one side says. It could be just a word, so it needs some proof."""
    labels = {label(line.text) for line in lines if line.role == role}
    name = labels.pop() if len(labels) == 1 else ""
    if expected and " " not in name:
        return name
    if not _LOOKS_LIKE_A_NAME.fullmatch(name) or name != name.title():
        return ""
    both_sides = len({line.role for line in lines}) > 1 and all(label(x.text) for x in lines)
    return name if expected or both_sides or name in instructions else ""


def unlabelled(lines: Iterable[Line], names: Collection[str] | None) -> list[Line]:
    """Moves those names, or any name, from the text to the line."""
    return [_unlabelled(line, names) for line in lines]


def _unlabelled(line: Line, names: Collection[str] | None) -> Line:
    name = label(line.text)
    if names is None:
        known = line.role == "assistant" and bool(_LOOKS_LIKE_A_NAME.fullmatch(name))
    else:
        known = name in names
    rest = line.text[len(name) + 2 :].strip()
    if not (name and known and rest) or line.as_sent:
        return line
    return replace(line, text=rest, name=name, as_sent=line.text)
