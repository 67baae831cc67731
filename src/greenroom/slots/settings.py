"""What a player chooses for one chat."""

from typing import Any

from pydantic import Field

from greenroom.cards.card import Persona, Text
from greenroom.prompt.authored import Instructions

MAX_BOOKS = 200


class ChatSettings(Instructions):
    scenario: str
    worldbooks: tuple[str, ...] = Field(default=(), max_length=MAX_BOOKS)
    """Ids of books, used beside the character's own."""
    persona: Persona = Persona()
    preset: str | None = None
    """A preset's id."""
    note: Text = ""
    """The author's note, which the Actor reads on every turn."""
    speak_for_player: bool = False
    """Lets the Actor write the player's lines."""
    name_speakers: bool = False
    """Puts each speaker's name before their text, as a chat of several characters needs."""
    lore: dict[str, Any] = Field(default_factory=dict)
    """Overrides of the scenario's worldbook settings."""
