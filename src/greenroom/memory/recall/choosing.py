"""Which hits go into the prompt, and how they read there."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Any

from greenroom.memory.recall.searching import Found
from greenroom.prompt.sections import Section, Slot
from greenroom.search import Passage, quote
from greenroom.transcript.corrections import Item

HEADING = "From earlier in this chat (dates are the player's, not the story's):"
_DIARY_AFTER_MESSAGES = 6
_SHORTEST_LINE_TOKENS = 12


@dataclass(frozen=True, slots=True)
class Line:
    first: int
    last: int
    text: str
    day: str = ""
    """As it stands in the text."""


def line_of(item: Item, passage: str) -> Line:
    """For a message or a diary entry."""
    speaker = item.get("speaker", "Diary")
    first, last = (item["position"],) * 2 if "position" in item else (item["first"], item["last"])
    day = _day(item["time"])
    return Line(first, last, f"- {speaker}{day}: {' '.join(passage.split())}", day)


def choose(
    found: Found, shown: Collection[str], tokens: int, count: Callable[[str], int]
) -> tuple[list[Line], list[dict[str, Any]]]:
    """The lines, and a verdict on each message or entry. `shown`: the ids already in the prompt.

    Passages of one message share a line.
    """
    best, rest = found.messages[:_DIARY_AFTER_MESSAGES], found.messages[_DIARY_AFTER_MESSAGES:]
    lines: dict[str, Line] = {}
    taken: dict[str, list[Passage]] = {}
    verdicts: dict[str, dict[str, Any]] = {}
    for passage, item in [*best, *found.diary, *rest]:
        id_, why = passage.id, "no room"
        if item.get("barred"):
            why = "barred by the player"
        elif id_ in shown:
            why = "already in the prompt"
        elif tokens >= _SHORTEST_LINE_TOKENS:
            passages = [*taken.get(id_, ()), passage]
            line = line_of(item, quote(item["text"], passages))
            size = count(line.text) - (count(lines[id_].text) if id_ in lines else -1)
            if size <= tokens:
                why, tokens, lines[id_], taken[id_] = "recalled", tokens - size, line, passages
        if id_ not in verdicts or (why == "recalled" and not verdicts[id_]["included"]):
            verdicts[id_] = {
                "message" if "position" in item else "entry": id_,
                "score": round(passage.score, 3),
                "included": why == "recalled",
                "why": why,
            }
    return list(lines.values()), list(verdicts.values())


def section_of(name: str, heading: str, lines: list[Line]) -> list[Section]:
    if not lines:
        return []
    in_order = sorted(lines, key=lambda line: line.last)
    texts = [heading]
    # A date takes up to a dozen tokens, so it is given once.
    for day, (first, *rest) in groupby(in_order, lambda line: line.day):
        texts += [first.text, *(line.text.replace(day, "", 1) for line in rest)]
    covers = (min(line.first for line in lines), in_order[-1].last)
    return [Section(name, Slot.MEMORY, "\n".join(texts), covers, optional=True)]


def _day(time: float) -> str:
    try:
        return f", {datetime.fromtimestamp(time):%Y-%m-%d}" if time > 0 else ""
    except OverflowError, OSError, ValueError:
        return ""  # An imported time can be anything.
