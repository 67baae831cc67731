"""A story's roll and choices as lines under the reply, for a front end that shows only text.

They come back in the next history, and are taken off again before anything reads it.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from greenroom.slots.turn import Choice

# A front end that trims an unfinished sentence may cut the last line short.
_LINE = re.compile(r"\n{0,2}⟦(?:🎲|🏁|(\d{1,2})\.)([^⟦⟧\n]*)(?:⟧|$)", re.MULTILINE)
_NUMBER = re.compile(r"\W{0,2}(\d{1,2})\W{0,2}")
_PLAIN = str.maketrans("⟦⟧\n", "[] ")


def footer(report: Mapping[str, Any], choices: Sequence[Choice]) -> str:
    """`report` is Story's part of a receipt."""
    lines = [f"{number}. {choice.text}" for number, choice in enumerate(choices, 1)]
    if roll := report.get("roll"):
        mark = "≥ {} ✓" if roll["passed"] else "< {} ✗"
        lines.insert(0, f"🎲 {roll['name']}: {roll['total']} {mark.format(roll['difficulty'])}")
    if ending := report.get("ending"):
        lines.append(f"🏁 {ending}")
    return "\n" + "".join(f"\n⟦{line.translate(_PLAIN)}⟧" for line in lines) if lines else ""


def without_footer(reply: str) -> tuple[str, dict[int, str]]:
    """Also gives the choices that it offered, by number."""
    if "⟦" not in reply:
        return reply, {}
    offered = {int(line[1]): line[2].strip() for line in _LINE.finditer(reply) if line[1]}
    return _LINE.sub("", reply).strip(), offered


def picked(said: str, offered: Mapping[int, str]) -> str:
    """A choice's words where the player has answered with its number, else nothing."""
    number = _NUMBER.fullmatch(said) if offered else None
    return offered.get(int(number[1]), "") if number else ""
