"""The syntax of `{{macros}}`: text in, a tree out, in one linear pass."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

_TOKEN = re.compile(r"\{\{(?!\{)|\}\}|<(?:user|bot|char)>", re.IGNORECASE)
_HEAD = re.compile(r"\s*+(//|[#/:?.$!]|\w++)(\s*+::|\s*+:|\s*+)")

# Blocks, expressions and state that belong to other tools' template languages.
_FOREIGN = re.compile(
    r"[#/:?!]|if|else|unless|each|calc|equal|not_?equal|(?:greater|less)(?:_?equal)?"
    r"|(?:get|set|format)_\w+_variable|(?:get|set)?(?:temp|default|chat)var|var"
    r"|outlet|banned|bias|input|model|maxprompt|idle_?duration|timediff|lastgenerationtype"
    r"|(?:last|firstincluded|firstdisplayed)messageid|(?:last|current)swipeid"
    r"|img|image|asset|emotion|audio|video|bgm?|raw|inlay|button"
)
_SHORTHAND_VARIABLE = re.compile(r"\s*[.$][^\W\d]")


@dataclass(frozen=True, slots=True)
class Macro:
    name: str
    """In lower case. Empty where the braces open with no name."""
    separator: str
    """What stands between the name and the arguments: "::", ":" or nothing."""
    head: str
    """The name and the separator, as written."""
    body: Parts
    start: int
    end: int
    foreign: bool = False
    """Another tool's template code, which is neither run nor passed on."""

    def arguments(self, separator: re.Pattern[str], at_most: int = 0) -> list[Parts]:
        """Splits only the author's own text, so a comma in an inserted name splits nothing."""
        arguments: list[Parts] = [[]]
        for part in self.body:
            if isinstance(part, Macro) or len(arguments) == at_most:
                arguments[-1].append(part)
                continue
            first, *others = separator.split(part, maxsplit=max(at_most - len(arguments), 0))
            arguments[-1].append(first)
            arguments.extend([other] for other in others)
        return arguments


Parts = list[str | Macro]


def has_macros(text: str) -> bool:
    return "{{" in text or ("<" in text and _TOKEN.search(text) is not None)


@lru_cache(maxsize=512)  # A card is expanded on every turn.
def parse(text: str) -> Parts:
    """Braces without a partner stay text."""
    parts: Parts = []
    opened: list[tuple[int, int]] = []
    position = 0
    for token in _TOKEN.finditer(text):
        start, end = token.span()
        if start > position:
            parts.append(text[position:start])
        position = end
        if token[0] == "{{":
            opened.append((len(parts), start))
            parts.append("{{")
        elif token[0] != "}}":
            name = "user" if token[0][1] in "uU" else "char"
            parts.append(Macro(name, "", name, [], start, end))
        elif opened:
            index, opening = opened.pop()
            parts[index:] = [_macro(parts[index + 1 :], opening, end)]
        else:
            parts.append("}}")
    if position < len(text):
        parts.append(text[position:])
    return parts


def walk(parts: Parts) -> Iterator[Macro]:
    """Every macro in the order of the text, except those inside comments and foreign code."""
    pending = parts[::-1]
    while pending:
        part = pending.pop()
        if isinstance(part, Macro):
            yield part
            if not part.foreign and part.name != "//":
                pending.extend(reversed(part.body))


def _macro(inside: Parts, start: int, end: int) -> Macro:
    first = inside[0] if inside and isinstance(inside[0], str) else ""
    head = _HEAD.match(first)
    if head is None:
        return Macro("", "", "", inside, start, end)
    name, rest = head[1].lower(), first[head.end() :]
    body = [rest, *inside[1:]] if rest else inside[1:]
    foreign = bool(_FOREIGN.fullmatch(name) or _SHORTHAND_VARIABLE.match(first))
    return Macro(name, head[2].strip(), head[0], body, start, end, foreign)
