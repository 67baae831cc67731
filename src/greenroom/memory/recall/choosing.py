"""Which hits go into the prompt, and how they read there."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from greenroom.memory.recall.searching import Found
from greenroom.prompt.sections import Section, Slot
from greenroom.transcript.corrections import Item

HEADING = "From earlier in this chat (dates are the player's, not the story's):"
_DIARY_AFTER_MESSAGES = 3


@dataclass(frozen=True, slots=True)
class Line:
    first: int
    last: int
    text: str


def line_of(item: Item, passage: str) -> Line:
    """For a message or a diary entry."""
    speaker = item.get("speaker", "Diary")
    first, last = (item["position"],) * 2 if "position" in item else (item["first"], item["last"])
    return Line(first, last, f"- {speaker}{_day(item['time'])}: {' '.join(passage.split())}")


def choose(
    found: Found, shown: Collection[str], tokens: int, count: Callable[[str], int]
) -> tuple[list[Line], list[dict[str, Any]]]:
    """The lines, and a verdict on each hit. `shown` holds the ids that the prompt already has."""
    best, rest = found.messages[:_DIARY_AFTER_MESSAGES], found.messages[_DIARY_AFTER_MESSAGES:]
    lines, verdicts, passages = [], [], set()
    for hit, item in [*best, *found.diary, *rest]:
        if item.get("barred"):
            why = "barred by the player"
        elif hit.id in shown:
            why = "already in the prompt"
        elif not hit.relevant:
            why = "not relevant enough"
        elif (passage := hit.best_passage(item["text"])) in passages:
            why = "repeats a better hit"
        elif (size := count((line := line_of(item, passage)).text) + 1) > tokens:
            why = "no room"
        else:
            why, tokens = "recalled", tokens - size
            lines.append(line)
            passages.add(passage)
        verdicts.append(
            {
                "message" if "position" in item else "entry": hit.id,
                "score": round(hit.score, 3),
                "included": why == "recalled",
                "why": why,
            }
        )
    return lines, verdicts


def section_of(name: str, heading: str, lines: list[Line]) -> list[Section]:
    if not lines:
        return []
    in_order = sorted(lines, key=lambda line: line.last)
    text = "\n".join([heading, *(line.text for line in in_order)])
    covers = (min(line.first for line in lines), in_order[-1].last)
    return [Section(name, Slot.MEMORY, text, covers, optional=True)]


def _day(time: float) -> str:
    try:
        return f", {datetime.fromtimestamp(time):%Y-%m-%d}" if time > 0 else ""
    except (OverflowError, OSError, ValueError):
        return ""  # An imported time can be anything.
