"""What the API gives back."""

from pydantic import BaseModel, ConfigDict

from greenroom.engine.chat import ChatInfo
from greenroom.engine.receipts import Receipt
from greenroom.engine.running import TurnResult
from greenroom.slots.settings import ChatSettings
from greenroom.slots.turn import Choice
from greenroom.store.messages import Details
from greenroom.transcript.messages import Message, Role


class Shape(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class MessageOut(Shape):
    id: str
    role: Role
    name: str
    text: str
    parent: str | None
    position: int
    hidden: bool
    incomplete: bool
    """It was stopped or cut off, or is still streaming."""
    created: float

    @classmethod
    def of(cls, message: Message) -> MessageOut:
        return cls.model_validate(message, from_attributes=True)


class DetailedMessage(MessageOut):
    swipes: tuple[str, ...]
    """The ids of its alternatives, its own among them, oldest first."""
    reasoning: str
    turn: str | None
    """The turn whose receipt tells how it was made."""
    raw: str | None = None
    """The model's whole output. Only when one message is asked for, or with `raw=true`."""

    @classmethod
    def with_details(cls, message: Message, details: Details, *, raw: bool) -> DetailedMessage:
        return cls(
            **dict(MessageOut.of(message)),
            swipes=details.swipes,
            reasoning=details.reasoning,
            turn=details.turn,
            raw=details.raw if raw else None,
        )


class TurnOut(Shape):
    message: MessageOut | None
    """Null for a draft, and for a turn that was stopped before any text."""
    text: str
    choices: tuple[Choice, ...]
    receipt: Receipt

    @classmethod
    def of(cls, result: TurnResult) -> TurnOut:
        message = MessageOut.of(result.message) if result.message else None
        return cls(
            message=message, text=result.text, choices=result.choices, receipt=result.receipt
        )


class ChatOut(ChatSettings):
    id: str
    title: str
    character: str | None
    character_name: str
    story: str | None
    length: int
    leaf: str | None
    forked_from: str | None
    created: float
    updated: float
    warnings: list[str]

    @classmethod
    def of(cls, info: ChatInfo, warnings: list[str] | None = None) -> ChatOut:
        own = cls.model_fields.keys() - ChatSettings.model_fields.keys() - {"warnings"}
        facts = {name: getattr(info, name) for name in own}
        return cls(**dict(info.settings), **facts, warnings=warnings or [])
