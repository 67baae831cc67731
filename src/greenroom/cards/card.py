"""Who is in a chat: the character's card and the player's persona."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, ValidationInfo
from pydantic_core import from_json, to_json

from greenroom.transcript.messages import MAX_MESSAGE_CHARACTERS

MAX_NAME_CHARACTERS = 500
MAX_FIELD_CHARACTERS = 1_000_000
MAX_GREETINGS = 1_000
MAX_TAGS = 1_000
MAX_DEPTH = 10_000


def _tidy(text: str) -> str:
    # PostgreSQL cannot hold NUL, and a carriage return only wastes a token.
    return text.replace("\0", "").replace("\r\n", "\n")


def _one_line(name: str) -> str:
    return " ".join(_tidy(name).split())


def _not_blank(name: str) -> str:
    if not name:
        raise ValueError("must not be blank")
    return name


def _storable(extra: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
    try:
        if info.mode != "json":
            # Wrapped, since it must also read back from inside an entry inside a list.
            from_json(to_json([[[extra]]]))
    except ValueError:
        raise ValueError("must be plain JSON, with whole characters and no deep nesting") from None
    return extra


Extra = Annotated[dict[str, Any], AfterValidator(_storable)]
Label = Annotated[str, StringConstraints(max_length=MAX_NAME_CHARACTERS), AfterValidator(_one_line)]
Name = Annotated[Label, AfterValidator(_not_blank)]
Text = Annotated[str, StringConstraints(max_length=MAX_FIELD_CHARACTERS), AfterValidator(_tidy)]
Greeting = Annotated[
    str, StringConstraints(max_length=MAX_MESSAGE_CHARACTERS), AfterValidator(_tidy)
]


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class DepthPrompt(_Value):
    """A note that its author wants near the end of the history."""

    text: Text
    depth: int = Field(default=4, ge=0, le=MAX_DEPTH)
    """How many messages from the end."""
    role: Literal["system", "user", "assistant"] = "system"


class Card(_Value):
    """A character as its author wrote it, with macros and code still in the text."""

    name: Name
    nickname: Label = ""
    """What the character is called in the chat, where that differs from the card's name."""
    description: Text = ""
    personality: Text = ""
    scenario: Text = ""
    greetings: tuple[Greeting, ...] = Field(default=(), max_length=MAX_GREETINGS)
    """The first message, then its alternates."""
    examples: Text = ""
    """Example dialogue. `<START>` opens each example."""
    system_prompt: Text = ""
    post_history_instructions: Text = ""
    depth_prompt: DepthPrompt | None = None
    creator_notes: Text = ""
    """For the player. No model reads it."""
    creator: Text = ""
    version: Text = ""
    tags: tuple[Label, ...] = Field(default=(), max_length=MAX_TAGS)
    extra: Extra = Field(default_factory=dict)
    """Fields of the imported file that only an export needs."""

    @property
    def speaker(self) -> str:
        return self.nickname or self.name


class Persona(_Value):
    """The player, as the character knows them."""

    # Not "You": cards say "{{user}} is" and "{{user}}'s", which need a third person.
    name: Name = "User"
    description: Text = ""
