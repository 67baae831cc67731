"""OpenAI's chat request, as front ends really send it. Fields that we lack are ignored."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from greenroom.engine.front_ends.asking import Ask
from greenroom.engine.front_ends.reading import Said
from greenroom.engine.validation import validated
from greenroom.models.request import Samplers
from greenroom.transcript.text import storable

MAX_MESSAGES = 100_000
MAX_ANSWERS = 8

_MOST_STOPS = 64
_MOST_REPLY_TOKENS = 1_000_000
_NAME_CHARACTERS = 100
_ONLY_AN_ATTACHMENT = "(An attachment that cannot be shown.)"


class _Wire(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class ContentPart(_Wire):
    type: str = "text"
    text: str | None = None


class ChatMessage(_Wire):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[ContentPart] | None = None
    name: str | None = None

    def said(self) -> Said:
        text = self.content or ""
        if isinstance(text, list):
            text = "\n\n".join(part.text for part in text if part.text) or (
                _ONLY_AN_ATTACHMENT * any(part.type != "text" for part in text)
            )
        name = " ".join(storable(self.name or "")[:_NAME_CHARACTERS].split())
        if self.role == "user" or self.role == "assistant":
            return Said(self.role, storable(text), name)
        return Said("system", storable(text), name)


class StreamOptions(_Wire):
    include_usage: bool | None = None


class NamedSchema(_Wire):
    json_schema: dict[str, Any] = Field(default={"type": "object"}, alias="schema")


class ResponseFormat(_Wire):
    type: str = "text"
    json_schema: NamedSchema = NamedSchema()


class ChatRequest(_Wire):
    model: str
    """`scenario`, or `scenario:story-or-book`."""
    messages: list[ChatMessage] = Field(min_length=1, max_length=MAX_MESSAGES)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    n: int | None = Field(default=None, ge=1, le=MAX_ANSWERS)
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    stop: str | list[str] | None = None
    response_format: ResponseFormat | None = None
    user: str | None = None
    """The end user. Their chats are kept apart from those of any other."""
    temperature: float | None = None
    top_p: float | None = None
    top_k: float | None = Field(default=None, allow_inf_nan=False, le=2**31)
    min_p: float | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    repetition_penalty: float | None = None
    seed: int | None = Field(default=None, lt=2**63)

    def ask(self, *, chat: str | None, kind: str, footer: bool, key: str | None) -> Ask:
        stops = [self.stop] if isinstance(self.stop, str) else self.stop or []
        tokens = _positive(self.max_completion_tokens) or _positive(self.max_tokens)
        shape = self.response_format
        return Ask(
            model=storable(self.model),
            messages=tuple(message.said() for message in self.messages),
            streamed=bool(self.stream),
            answers=self.n or 1,
            samplers=self._samplers(),
            reply_tokens=tokens and min(tokens, _MOST_REPLY_TOKENS),
            stop=tuple(filter(None, map(storable, stops[:_MOST_STOPS]))),
            schema=shape.json_schema.json_schema if shape and shape.type != "text" else None,
            chat=chat,
            kind=kind,
            footer=footer,
            key=key,
        )

    def _samplers(self) -> Samplers:
        values = {name: getattr(self, name) for name in Samplers.model_fields}
        # Front ends switch these off with 0 or -1.
        values["top_k"] = _positive(int(self.top_k or 0))
        values["repetition_penalty"] = self.repetition_penalty or None
        values["seed"] = self.seed if self.seed is None or self.seed >= 0 else None
        return validated(Samplers, values)


def _positive(number: int | None) -> int | None:
    return number if number and number > 0 else None
