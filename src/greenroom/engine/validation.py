"""Turning a failed validation into a sentence."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from greenroom.errors import InvalidInput, TooLarge
from greenroom.transcript.messages import MAX_MESSAGE_CHARACTERS

_MOST_FAULTS_SHOWN = 5


def describe(faults: Iterable[Mapping[str, Any]], names: Mapping[str, str] | None = None) -> str:
    """Names each field and its fault, and never repeats the value, which may be a secret."""
    lines = []
    for fault in list(faults)[:_MOST_FAULTS_SHOWN]:
        place = ".".join(map(str, fault["loc"]))[:200]
        reason = "there is no such field" if fault["type"] == "extra_forbidden" else fault["msg"]
        reason = reason.removeprefix("Value error, ").rstrip(".")
        lines.append(f"{(names or {}).get(place, place)}: {reason}" if place else reason)
    return "; ".join(lines)


def explain(error: ValidationError, names: Mapping[str, str] | None = None) -> str:
    return describe(error.errors(include_input=False), names)


def validated[M: BaseModel](model: type[M], values: Any) -> M:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InvalidInput(f"{explain(error)}.") from None


def message_text(text: str) -> str:
    if len(text) > MAX_MESSAGE_CHARACTERS:
        raise TooLarge(
            f"The message has {len(text):,} characters, and the limit is "
            f"{MAX_MESSAGE_CHARACTERS:,}. Send it in parts."
        )
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InvalidInput("The message holds half of a character. Send valid Unicode.") from None
    text = text.replace("\0", "")
    if not text.strip():
        raise InvalidInput("The message is empty. Write something, or continue the last reply.")
    return text
