"""What went into each turn, and what it cost.

A stored receipt names its messages by id and its sections by digest, so a turn adds a few
kilobytes to the store however long the prompt is.
"""

import hashlib
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict

from greenroom.errors import NotFound, StoreError
from greenroom.models.request import PromptMessage
from greenroom.prompt.layout import lay_out
from greenroom.prompt.sections import Section, Slot
from greenroom.slots.turn import Choice, Turn, TurnKind
from greenroom.store import changes, ledger, turns
from greenroom.store.ledger import LedgerLine
from greenroom.store.turns import PromptText
from greenroom.transcript.messages import Message

PURGED = "[Purged: it quoted or retold a message that was deleted.]"


class _Part(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class ReceiptSection(_Part):
    name: str
    place: str
    """One of "prefix", "history" and "tail". Only the tail changes on every turn."""
    tokens: int
    text: str | None = None
    """Only on request."""


class SentPrompt(_Part):
    system: str
    messages: list[PromptMessage]
    prefill: str = ""


class Receipt(_Part):
    turn: str
    kind: TurnKind
    scenario: str
    model: str | None = None
    finish: str | None = None
    """Why the reply ended: "stop", "length", "stopped" (by the player), or "error"."""
    error: str | None = None
    window: int | None = None
    budget: int = 0
    prompt_tokens: int = 0
    """Our estimate. The provider's count is in `calls`."""
    history_messages: int = 0
    sections: list[ReceiptSection] = []
    modules: dict[str, Any] = {}
    """By module: what was chosen or left out, and why."""
    calls: list[LedgerLine] = []
    """The turn's own, and those of the background work that followed it."""
    warnings: list[str] = []
    prompt: SentPrompt | None = None
    """Only on request."""


class _StoredSection(BaseModel):
    digest: str
    slot: str
    depth: int
    role: Any


class Sources(BaseModel):
    """Enough to write the exact prompt out again."""

    sections: list[_StoredSection] = []
    history: list[str] = []
    edits: int = 0
    prefill: bool = False
    name_speakers: bool = False


class _Stored(Receipt):
    sources: Sources
    choices: tuple[Choice, ...] = ()


def check_stored(stored: Any) -> None:
    """Raises ValueError."""
    _Stored.model_validate(stored)


def describe_prompt(
    receipt: Receipt, turn: Turn, sections: Sequence[Section], prefill: bool
) -> tuple[Sources, list[PromptText]]:
    """Fills in the receipt, and returns what has to be stored with it."""
    budget = turn.budget
    history = [*turn.history, *filter(None, [turn.continuing])]
    parts = [
        ReceiptSection(name=section.name, place=_place(section.slot), tokens=budget.size([section]))
        for section in sections
    ]
    parts.insert(
        _history_index(sections),
        ReceiptSection(name="history", place="history", tokens=budget.size(history)),
    )
    receipt.window, receipt.budget = budget.window, budget.prompt
    receipt.sections, receipt.history_messages = parts, len(history)
    receipt.prompt_tokens = sum(part.tokens for part in parts)
    receipt.modules = turn.reports
    texts = [PromptText(_digest(section), section.text, section.covers) for section in sections]
    sources = Sources(
        sections=[
            _StoredSection(
                digest=text.digest, slot=part.slot.name, depth=part.depth, role=part.role
            )
            for part, text in zip(sections, texts, strict=True)
        ],
        history=[message.id for message in history],
        edits=turn.play.chat.edits,
        prefill=prefill,
        name_speakers=turn.play.settings.name_speakers,
    )
    # Neither the player nor the author may read the whole of such a prompt.
    return sources, [] if turn.play.borrowed else texts


def stored_form(receipt: Receipt, sources: Sources, choices: Sequence[Choice]) -> dict[str, Any]:
    stored = receipt.model_dump(mode="json", exclude={"calls", "prompt"})
    return {**stored, "sources": sources.model_dump(), "choices": list(choices)}


def read(db: sa.Connection, chat_id: str, turn_id: str, *, text: bool = False) -> Receipt:
    stored = turns.receipt(db, chat_id, turn_id)
    if stored is None:
        raise NotFound(
            f"This chat has no receipt for turn {turn_id!r}. A turn has one once it has ended, "
            "and each reply names its turn."
        )
    try:
        check_stored(stored)
    except ValueError:
        raise StoreError(
            "That turn's receipt is damaged. `greenroom doctor --rebuild` clears it away."
        ) from None
    receipt = Receipt.model_validate({**stored, "calls": ledger.of_turn(db, chat_id, turn_id)})
    if text and receipt.sections:
        _restore_text(db, chat_id, receipt, Sources.model_validate(stored["sources"]))
    return receipt


def choices(db: sa.Connection, chat_id: str, turn_id: str) -> tuple[Choice, ...]:
    """Of a receipt that `read` has given."""
    return _Stored.model_validate(turns.receipt(db, chat_id, turn_id)).choices


def _restore_text(db: sa.Connection, chat_id: str, receipt: Receipt, sources: Sources) -> None:
    texts = turns.texts(db, chat_id, [section.digest for section in sources.sections])
    sections = [
        Section(
            "", Slot[part.slot], texts.get(part.digest, PURGED), depth=part.depth, role=part.role
        )
        for part in sources.sections
    ]
    found = changes.texts_as_seen(db, chat_id, sources.edits, sources.history)
    history: list[Message] = [found[message] for message in sources.history if message in found]
    shown = [section.text for section in sections]
    shown.insert(_history_index(sections), "\n\n".join(f"{m.name}: {m.text}" for m in history))
    for part, text in zip(receipt.sections, shown, strict=True):
        part.text = text
    prefill = history.pop().text if sources.prefill and sources.history[-1] in found else ""
    prompt = lay_out(sections, history, name_speakers=sources.name_speakers)
    receipt.prompt = SentPrompt(
        system=prompt.system, messages=list(prompt.messages), prefill=prefill
    )


def _history_index(sections: Sequence[Section]) -> int:
    return sum(section.slot < Slot.HISTORY for section in sections)


def _place(slot: Slot) -> str:
    return "tail" if slot.in_tail else "history" if slot == Slot.HISTORY else "prefix"


def _digest(section: Section) -> str:
    return hashlib.sha256(f"{section.covers}{section.text}".encode()).hexdigest()[:24]
