"""What a file turns out to hold. Warnings are whole sentences, for the person who imports it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from greenroom.cards.card import Card, Persona
from greenroom.models.request import Samplers
from greenroom.transcript.messages import Swipes
from greenroom.worldbook.book import Book

DEFAULT_NOTE_DEPTH = 4


@dataclass(frozen=True, slots=True)
class ImportedCard:
    card: Card
    book: Book | None = None
    avatar: bytes | None = None
    """A PNG that holds the picture and nothing else."""
    assets: Mapping[str, bytes] = field(default_factory=dict)
    """A CHARX archive's other files, by their path in it."""
    linked_book: str | None = None
    """The name of a book that the card uses and does not embed."""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class ImportedBook:
    book: Book
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class ImportedChat:
    title: str
    character_name: str
    user_name: str
    messages: tuple[Swipes, ...]
    note: str = ""
    """The author's note."""
    note_depth: int = DEFAULT_NOTE_DEPTH
    extra: Mapping[str, Any] = field(default_factory=dict)
    """Fields of the file's header that only an export needs."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """The values of the chat's macro variables."""
    linked_book: str | None = None
    """The name of a book that is bound to this chat."""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class ImportedPreset:
    name: str
    system_prompt: str = ""
    post_history_instructions: str = ""
    samplers: Samplers = field(default_factory=Samplers)
    reply_tokens: int | None = None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class ImportedPersona:
    """Comes only from a SillyTavern folder."""

    persona: Persona
    is_default: bool = False
    avatar: bytes | None = None
    warnings: tuple[str, ...] = ()


Imported = ImportedCard | ImportedBook | ImportedChat | ImportedPreset
