"""The sections that come from people: instructions, card, persona and notes."""

import re
from functools import cache
from importlib.resources import files

from pydantic import BaseModel, ConfigDict, Field

from greenroom.cards.card import Card, Name, Persona, Text
from greenroom.models.request import Samplers
from greenroom.prompt.sections import Slot, Template

MAX_REPLY_TOKENS = 1_000_000

_EXAMPLE_MARK = re.compile(r"<start>", re.IGNORECASE)


class Instructions(BaseModel):
    """How the Actor should write. A preset and a chat may each have some."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    system_prompt: Text = ""
    """Replaces the one beneath it, which `{{original}}` brings back."""
    post_history_instructions: Text = ""
    samplers: Samplers = Samplers()
    reply_tokens: int | None = Field(default=None, gt=0, le=MAX_REPLY_TOKENS)


class Preset(Instructions):
    name: Name


@cache
def stock_text(name: str) -> str:
    return (files(__package__) / "texts" / f"{name}.md").read_text(encoding="utf-8").strip()


def authored_templates(
    card: Card,
    persona: Persona,
    preset: Instructions,
    chat: Instructions,
    *,
    note: str,
    speak_for_player: bool,
) -> list[Template]:
    """A chat's instructions win over its card's, and a card's over the preset's."""
    system_prompts = (stock_text("actor"), *(s.system_prompt for s in (preset, card, chat)))
    post_history = tuple(source.post_history_instructions for source in (preset, card, chat))
    rules = ["backstage"] if speak_for_player else ["player_agency", "backstage"]
    examples = "\n\n".join(filter(None, map(str.strip, _EXAMPLE_MARK.split(card.examples))))
    templates = [
        Template("instructions", Slot.INSTRUCTIONS, system_prompts),
        *(Template("instructions", Slot.INSTRUCTIONS, (stock_text(rule),)) for rule in rules),
        Template("card", Slot.CHARACTER, (card.description,), "# {{char}}"),
        Template("card", Slot.CHARACTER, (card.personality,), "# Personality"),
        Template("card", Slot.CHARACTER, (card.scenario,), "# The situation"),
        Template("persona", Slot.PERSONA, (persona.description,), "# {{user}}, the player"),
        Template("examples", Slot.EXAMPLES, (examples,), "# Examples of style, not of events"),
        Template("card_note", Slot.NOTE, (card.depth_prompt.text if card.depth_prompt else "",)),
        Template("note", Slot.NOTE, (note,)),
        Template("post_history", Slot.POST_HISTORY, post_history),
    ]
    return [template for template in templates if any(template.layers)]
