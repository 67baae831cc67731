"""Rewrites a JSON Schema into the subsets that providers enforce."""

import json
from collections.abc import Mapping
from typing import Any

_KEPT = frozenset(["type", "enum", "const", "description"])
_DROPPED = frozenset(["title", "default", "discriminator", "required", "additionalProperties"])
_LONGEST_REPEAT = 1000
_REPEATS = frozenset(["maxLength", "minLength", "maxItems", "minItems"])


class _Open(Exception):
    """The schema allows any key or any value somewhere, which the subset cannot say."""


def for_grammar(schema: Any) -> Any:
    """Without patterns and long bounds, on which llama.cpp's grammar fails and Ollama crashes."""
    if isinstance(schema, list):
        return [for_grammar(part) for part in schema]
    if not isinstance(schema, Mapping):
        return schema
    return {
        key: for_grammar(value)
        for key, value in schema.items()
        if not (key == "pattern" and isinstance(value, str))
        and not (key in _REPEATS and isinstance(value, int) and value > _LONGEST_REPEAT)
    }


def closed(schema: Mapping[str, Any]) -> dict[str, Any] | None:
    """Every key required, no others allowed, bounds moved into descriptions; None if it can't."""
    try:
        return _close(schema)
    except _Open:
        return None


def _close(schema: Any) -> dict[str, Any]:
    if not isinstance(schema, Mapping) or schema.get("additionalProperties"):
        raise _Open
    result: dict[str, Any] = {}
    bounds = {}
    for key, value in schema.items():
        if key in ("properties", "$defs"):
            result[key] = {name: _close(part) for name, part in value.items()}
        elif key in ("anyOf", "oneOf"):
            result["anyOf"] = [_close(part) for part in value]
        elif key == "items":
            result[key] = _close(value)
        elif key in _KEPT or key == "$ref":
            result[key] = value
        elif key not in _DROPPED:
            bounds[key] = value
    if "$ref" in result:
        return {key: result[key] for key in ("$ref", "$defs") if key in result}
    is_tuple = result.get("type") == "array" and "items" not in result
    if is_tuple or not result.keys() & {"type", "enum", "const", "anyOf"}:
        raise _Open
    if result.get("type") == "object":
        result.update(
            required=list(result.setdefault("properties", {})), additionalProperties=False
        )
    if bounds:
        result["description"] = f"{result.get('description', '')} {json.dumps(bounds)}".strip()
    return result
