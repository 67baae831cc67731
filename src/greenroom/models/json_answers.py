"""Reads a typed value from the JSON that models really write."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, ValidationError

from greenroom.transcript.text import storable_json

_PROBLEMS_REPORTED = 5


@lru_cache(maxsize=128)
def schema_of(output: type[BaseModel]) -> Mapping[str, Any]:
    return output.model_json_schema()


def read_json[T: BaseModel](text: str, output: type[T]) -> T:
    """Allows fences, prose around the object and slips of syntax. Raises ValueError."""
    try:
        value = _first_object(text)
        return output.model_validate_json(json.dumps(storable_json(value)))
    except RecursionError:
        raise ValueError("its JSON is nested too deeply") from None
    except ValidationError as error:
        problems = dict.fromkeys(map(_described, error.errors()[:_PROBLEMS_REPORTED]))
        raise ValueError("; ".join(problems)) from None


def _described(problem: Mapping[str, Any]) -> str:
    """A key that the model made up may quote the story, and reasons outlive a delete."""
    path, fault = problem["loc"], problem["msg"]
    if problem["type"] == "extra_forbidden":
        path, fault = path[:-1], "it has a field that was not asked for"
    return f"{'.'.join(map(str, path)) or 'the object'}: {fault}"


def _first_object(text: str) -> Any:
    start = text.find("{")
    if start < 0:
        raise ValueError("it must be one JSON object")
    try:
        value, end = json.JSONDecoder(strict=False).raw_decode(text, start)
        if '{"' not in text[end:]:
            return value
    except json.JSONDecodeError:
        pass
    # The repair would close what is open, and so pass a part off as the whole.
    if text.count("{") > text.count("}"):
        raise ValueError("its JSON was cut off before the closing brace")
    import json_repair

    return json_repair.loads(text[start : text.rfind("}") + 1])
