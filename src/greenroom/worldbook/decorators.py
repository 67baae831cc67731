"""The `@@` lines that may open an entry's text, from the V3 card specification."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, get_args

from greenroom.worldbook.book import MAX_SCAN_DEPTH, MAX_UID, Entry, Logic, Role

_FOREVER = 1_000_000_000
_POSITIONS = {"before_desc": "before_char"} | dict.fromkeys(
    ("after_desc", "personality", "scenario"), "after_char"
)
_LINE = re.compile(r"(@@@?)(\S*)[ \t]*(.*)\n?")


@dataclass(slots=True)
class Decorators:
    activate: bool = False
    dont_activate: bool = False
    from_turn: int = 0
    every_turns: int = 0
    key_tests: list[tuple[Logic, tuple[str, ...]]] = field(default_factory=list)
    changes: dict[str, Any] = field(default_factory=dict)
    """Those that only set fields of the entry."""
    ignored: list[str] = field(default_factory=list)


def _count(value: str) -> int:
    return min(max(int(value), 0), _FOREVER)


def _role(value: str) -> dict[str, Any]:
    if value not in get_args(Role):
        raise ValueError(value)
    return {"role": value}


def _keys(value: str) -> tuple[str, ...]:
    return tuple(key.strip() for key in value.split(","))


def _at_depth(found: Decorators, depth: int) -> None:
    """`@@position` wins, whichever comes first."""
    found.changes = {"position": "depth", "depth": depth} | found.changes


_Apply = Callable[[Decorators, str], None]
_BASIC: dict[str, _Apply] = {
    "activate": lambda found, _: setattr(found, "activate", True),
    "dont_activate": lambda found, _: setattr(found, "dont_activate", True),
}
_ALL: dict[str, _Apply] = _BASIC | {
    "activate_only_after": lambda found, value: setattr(found, "from_turn", _count(value)),
    "activate_only_every": lambda found, value: setattr(found, "every_turns", _count(value)),
    "additional_keys": lambda found, value: found.key_tests.append(("and_any", _keys(value))),
    "exclude_keys": lambda found, value: found.key_tests.append(("not_any", _keys(value))),
    "keep_activate_after_match": lambda found, _: found.changes.update(sticky=_FOREVER),
    "dont_activate_after_match": lambda found, _: found.changes.update(cooldown=_FOREVER),
    "ignore_on_max_context": lambda found, _: found.changes.update(priority=-MAX_UID),
    "depth": lambda found, value: _at_depth(found, _count(value)),
    "end": lambda found, _: _at_depth(found, 0),  # RisuAI's own.
    "position": lambda found, value: found.changes.update(position=_POSITIONS[value]),
    "role": lambda found, value: found.changes.update(_role(value)),
    "scan_depth": lambda found, value: found.changes.update(
        scan_depth=min(_count(value), MAX_SCAN_DEPTH)
    ),
}
_MAY_REPEAT = ("additional_keys", "exclude_keys")
_NOT_RUN = (
    "reverse_depth instruct_depth reverse_instruct_depth instruct_scan_depth is_greeting "
    "is_user_icon disable_ui_prompt"
)
_STRAY = re.compile(
    rf"^[ \t]*@@@?(?:{'|'.join([*_ALL, *_NOT_RUN.split()])})\b.*\n?", flags=re.MULTILINE
)


def read_decorators(entry: Entry, *, v3: bool) -> Decorators:
    """A line with three `@` counts only where the line before it could not be run."""
    found, known = Decorators(), _ALL if v3 else _BASIC
    falling_back, at, seen = False, 0, set[str]()
    while line := _LINE.match(entry.content, at):
        at = line.end()
        if line[1] == "@@@" and not falling_back:
            continue
        try:
            if line[2] not in seen or line[2] in _MAY_REPEAT:
                known[line[2]](found, line[3].strip())
                seen.add(line[2])
        except KeyError, ValueError:
            found.ignored.append(f"@@{line[2]}")
            falling_back = True
        else:
            falling_back = False
    return found


def without_decorators(content: str) -> str:
    if "@@" not in content:
        return content
    at = 0
    while line := _LINE.match(content, at):
        at = line.end()
    return _STRAY.sub("", content[at:])
