"""JSON from a file, as values that any store can hold, and JSON for a file."""

import io
import json
import math
import re
from collections.abc import Iterator
from typing import Any

from greenroom.errors import InvalidFile, TooLarge
from greenroom.formats.limits import MAX_JSON_BYTES, MAX_NESTING, MAX_VALUES, check_size
from greenroom.transcript.text import storable_json

Object = dict[str, Any]

_SUSPECT_ESCAPE = re.compile(r"\\u(?:0000|[dD][89a-fA-F])")
_NOT_TEXT = "It is not UTF-8 text. Save it as UTF-8, or choose a card, lorebook, chat or preset."
_TOO_DEEP = f"Its JSON is nested more than {MAX_NESTING} levels deep. Remove the nested field."
_TOO_LARGE_FIX = "Split it, or remove embedded pictures from it."


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number)):
        raise InvalidFile(f"Its JSON holds {number[:20]}, which is no number. Replace it with one.")
    return value


_DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)


def load(data: bytes) -> Any:
    check_size(len(data), MAX_JSON_BYTES, "Its JSON", _TOO_LARGE_FIX)
    try:
        return parse(_text(data).read())
    except UnicodeError:
        raise InvalidFile(_NOT_TEXT) from None


def lines(data: bytes) -> Iterator[tuple[int, str]]:
    """The lines that hold something, with their numbers."""
    try:
        for number, line in enumerate(_text(data), 1):
            if not line.isspace():
                yield number, line
    except UnicodeError:
        raise InvalidFile(_NOT_TEXT) from None


def parse(text: str, first_line: int = 1) -> Any:
    check_size(len(text), MAX_JSON_BYTES, "Its JSON", _TOO_LARGE_FIX)
    brackets = text.count("{") + text.count("[")
    check_values(brackets + text.count(","))
    try:
        value = _DECODER.decode(text.rstrip())
    except json.JSONDecodeError as error:
        raise InvalidFile(
            f"Its JSON is broken or cut short at line {error.lineno + first_line - 1}, column "
            f"{error.colno} ({error.msg.removesuffix(' at')}). Repair that place, or export the "
            "file again."
        ) from None
    except RecursionError:
        raise TooLarge(_TOO_DEEP) from None
    except ValueError:
        raise InvalidFile("Its JSON holds a number of thousands of digits. Remove it.") from None
    if brackets > MAX_NESTING:
        _check_nesting(value)
    return storable_json(value) if _SUSPECT_ESCAPE.search(text) else value


def check_values(count: int) -> None:
    """Counted before parsing, since "[]," is 3 bytes in a file and 64 in memory."""
    if count > MAX_VALUES:
        raise TooLarge(f"Its JSON has more than {MAX_VALUES:,} commas and brackets. Split it.")


def dump(value: Any, indent: int | None = None) -> bytes:
    separators = (",", ": " if indent else ":")
    text = json.dumps(value, ensure_ascii=False, indent=indent, separators=separators)
    return text.encode(errors="replace")


def as_object(value: Any) -> Object:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: Any, field: str) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(value)
    raise wrong_type(field, value, "text")


def as_count(value: Any, field: str, default: int) -> int:
    """Other tools save a number from a form as text."""
    if value is None or value == "":
        return default
    if re.fullmatch(r"\d{1,15}(\.0*)?", digits := str(value).strip()):
        return int(float(digits))
    raise wrong_type(field, value, "a whole number, 0 or more")


def as_flag(value: Any, field: str) -> bool:
    if isinstance(value, bool):
        return value
    if (word := str(value).strip().lower()) in ("true", "1", "false", "0", "none", ""):
        return word in ("true", "1")
    raise wrong_type(field, value, "true or false")


def wrong_type(field: str, value: Any, expected: str) -> InvalidFile:
    found = dump(value).decode()
    shown = found if len(found) <= 40 else f"{found[:40]}..."
    return InvalidFile(f'"{field}" is {shown}, but must be {expected}. Correct that field.')


def _text(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data))


def _check_nesting(value: Any) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return
    raise TooLarge(_TOO_DEEP)
