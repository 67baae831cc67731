"""Story files: TOML or JSON, recognised by their `greenroom_story` field."""

import json
import re
import tomllib
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from greenroom.errors import InvalidFile, TooLarge
from greenroom.story.casting import narrator_card, story_from_card
from greenroom.story.check import check_story
from greenroom.story.content import MARKER, Story

__all__ = [
    "Story",
    "narrator_card",
    "parse_story",
    "read_story",
    "story_from_card",
    "story_schema",
    "write_story",
]

MAX_STORY_BYTES = 32 * 1024 * 1024

_MARKED_JSON = re.compile(rf'[{{,]\s*"{MARKER}"\s*:'.encode())
_MARKED_TOML = re.compile(rf"""^[ \t]*["']?{MARKER}["']?[ \t]*=""".encode(), re.MULTILINE)
_MOST_FAULTS_SHOWN = 8
_FIXES = {
    "extra_forbidden": "there is no such field. Correct its spelling, or remove it",
    "missing": "it is missing. Add it",
    "tuple_type": "it must be a list, in square brackets",
    "model_type": "it must be a table of fields",
    "dict_type": "it must be a table, with an id for each entry",
    "string_pattern_mismatch": "write dice like 2d6, with up to 99 dice of up to 100 sides",
}


def read_story(data: bytes, filename: str) -> tuple[Story, list[str]] | None:
    """A story that can be played, with warnings; or None if the bytes are plainly no story."""
    story = parse_story(data, filename)
    if story is None:
        return None
    report = check_story(story)
    if report.errors:
        raise _broken(filename, [str(problem) for problem in report.errors])
    return story, [str(problem) for problem in report.warnings]


def parse_story(data: bytes, filename: str) -> Story | None:
    """As `read_story`, but only the fields are checked, and not how they fit together."""
    if not (encoding := json.detect_encoding(data)).startswith("utf-8"):
        data = data.decode(encoding, "replace").encode()
    body = data.removeprefix(b"\xef\xbb\xbf").lstrip()
    is_json = body.startswith(b"{")
    named_toml = filename.lower().endswith(".toml") and not is_json
    if not named_toml and not (
        MARKER.encode() in body and (_MARKED_JSON if is_json else _MARKED_TOML).search(body)
    ):
        return None
    if len(data) > MAX_STORY_BYTES:
        raise TooLarge(f"{filename} is larger than a story's limit of 32 MB. Trim its background.")
    try:
        text = data.decode("utf-8-sig")
        fields = json.loads(text) if is_json else tomllib.loads(text)
    except UnicodeDecodeError:
        raise InvalidFile(f"{filename} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        language = "JSON" if is_json else "TOML"
        raise InvalidFile(f"{filename} is not valid {language}: {error}. Mend that.") from None
    if MARKER not in fields:
        if named_toml and "places" in fields:
            raise _broken(filename, [f"{MARKER}: it is missing. Begin with `{MARKER} = 1`."])
        return None
    fields.pop("$schema", None)
    try:
        return Story.model_validate(fields)
    except ValidationError as error:
        raise _broken(filename, [_fault(f) for f in error.errors(include_input=False)]) from None


def write_story(story: Story) -> bytes:
    return story.model_dump_json(indent=2, exclude_defaults=True).encode() + b"\n"


def story_schema() -> dict[str, Any]:
    """The JSON Schema of a story file, in either notation."""
    schema = Story.model_json_schema()
    schema["properties"]["$schema"] = {"type": "string"}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _fault(fault: Mapping[str, Any]) -> str:
    field = ".".join(str(part) for part in fault["loc"] if part != "[key]")[:200]
    fix = _FIXES.get(fault["type"], fault["msg"].removeprefix("Value error, "))
    if field == MARKER:
        fix = "this Greenroom reads version 1 of the format. Write 1, or upgrade Greenroom"
    return f"{field}: {fix}." if field else f"{fix}."


def _broken(filename: str, faults: list[str]) -> InvalidFile:
    more = len(faults) - _MOST_FAULTS_SHOWN
    lines = faults[:_MOST_FAULTS_SHOWN] + ([f"And {more} more."] if more > 0 else [])
    return InvalidFile("\n".join([f"The story {filename} cannot be played.", *lines]))
