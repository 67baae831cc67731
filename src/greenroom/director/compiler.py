"""The context compiler: what an expert reads, within a budget. It uses no model and no storage."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from greenroom.models.tokens import estimate_tokens
from greenroom.prompt.fitting import clip, fair_shares, fit

RECENT_MESSAGES = 9

_HEADINGS = (
    "# The character",
    "# The player (background on them alone, and never a fact about the character)",
    "# The story before",
    "# How things stand",
    "# The latest messages",
    "# The player's current input",
)


class Said(Protocol):
    """Any message with these three, such as the engine's own or a `Spoken`."""

    @property
    def role(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def text(self) -> str: ...


@dataclass(frozen=True, slots=True)
class Spoken:
    role: str
    text: str
    name: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Context:
    card: str = ""
    persona: str = ""
    summary: str = ""
    state: str = ""
    messages: Sequence[Said] = ()
    """Oldest first. Only the last nine of the user and the assistant are read."""
    current_input: str = ""


def compile_context(context: Context, tokens: int = 3_500) -> str:
    """What changes least comes first, so that a provider can reuse it."""
    dialogue = [m for m in context.messages if m.role in ("user", "assistant") and m.text]
    recent = [f"{m.name or m.role}: {m.text}" for m in dialogue[-RECENT_MESSAGES:]]
    others = [context.card, context.persona, context.summary, context.state, context.current_input]
    room = tokens - sum(estimate_tokens(heading) + 1 for heading in _HEADINGS) - len(recent)
    sizes = [sum(map(estimate_tokens, texts)) for texts in (others, recent)]
    for_others, for_recent = fair_shares(sizes, room)
    *before, current = fit(others, for_others)
    bodies = [*before, "\n".join(filter(None, fit(recent, for_recent))), current]
    parts = (f"{title}\n{body}" for title, body in zip(_HEADINGS, bodies, strict=True) if body)
    return clip("\n\n".join(parts), tokens)
