"""Sections and history, laid out so that each prompt repeats the last one up to its tail."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from greenroom.models.request import PromptMessage
from greenroom.prompt.sections import Section, Slot
from greenroom.transcript.messages import Message

FENCE = "backstage"
_FENCE_TAG = re.compile(rf"<(/?{FENCE})", re.IGNORECASE)
_OPENING = "(The scene begins.)"
_GO_ON = "(Go on.)"


@dataclass(frozen=True, slots=True)
class Prompt:
    system: str
    messages: tuple[PromptMessage, ...]


def in_order(sections: Iterable[Section]) -> list[Section]:
    """Sorted by slot, without the empty ones, and with neighbours of one name and place joined."""
    ordered = sorted((section for section in sections if section.text), key=lambda s: s.slot)
    joined = []
    for _, run in groupby(ordered, lambda s: (s.name, s.slot, s.depth, s.role, s.covers)):
        parts = list(run)
        joined.append(replace(parts[0], text=_paragraphs(parts)))
    return joined


def lay_out(
    sections: Sequence[Section], history: Sequence[Message], *, name_speakers: bool = False
) -> Prompt:
    """`sections` come from `in_order`. The messages start and end on the user."""
    messages = [
        PromptMessage(m.role, _unfenced(f"{m.name}: {m.text}" if name_speakers else m.text))
        for m in history
        if m.text
    ]
    length = len(messages)
    player = messages[-1] if messages and messages[-1].role == "user" else None
    inserts = [s for s in sections if s.slot == Slot.HISTORY and not _follows_the_player(s)]
    for section in reversed(sorted(inserts, key=lambda section: -section.depth)):  # noqa: C413
        insert = PromptMessage(section.role, _unfenced(section.text))
        messages.insert(max(length - section.depth, 0), insert)

    if summary := _paragraphs(s for s in sections if s.slot == Slot.SUMMARY):
        messages.insert(0, PromptMessage("user", _unfenced(summary)))
    elif not messages or messages[0].role != "user":
        messages.insert(0, PromptMessage("user", _OPENING))
    if messages[-1].role != "user":
        messages.append(PromptMessage("user", _GO_ON))
    # A small model answers what it read last, so the notes come before the player's words.
    notes = _fenced(s for s in sections if s.slot.in_tail and s.slot < Slot.CUE)
    # Inside the fence, a cue has it carry on with the notes.
    cue = _paragraphs(s for s in sections if s.slot == Slot.CUE)
    orders = _fenced(s for s in sections if _follows_the_player(s))
    before = "".join(f"{part}\n\n" for part in (notes, cue) if part)
    answered = next((index for index, message in enumerate(messages) if message is player), -1)
    messages[answered] = replace(messages[answered], before=before)
    messages[-1] = replace(messages[-1], after=orders and f"\n\n{orders}")
    return Prompt(_paragraphs(s for s in sections if s.slot < Slot.SUMMARY), tuple(messages))


def _follows_the_player(section: Section) -> bool:
    """As a message of its own, a note at depth 0 would be what the model answers."""
    if section.slot == Slot.HISTORY:
        return section.depth == 0 and section.role != "assistant"
    return section.slot > Slot.CUE


def _fenced(sections: Iterable[Section]) -> str:
    inside = _unfenced(_paragraphs(sections))
    return inside and f"<{FENCE}>\n{inside}\n</{FENCE}>"


def _unfenced(text: str) -> str:
    """A note must not close the fence, nor a message open one and pass for notes."""
    return _FENCE_TAG.sub(r"&lt;\1", text) if "<" in text else text


def _paragraphs(sections: Iterable[Section]) -> str:
    return "\n\n".join(section.text for section in sections)
