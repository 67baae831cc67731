"""An OpenAPI document, reduced to what a reader of /docs needs."""

import json
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]
TypeText = list[tuple[str, bool]]
"""The pieces of a type's description, and whether each names a shape."""


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    type: TypeText
    required: bool
    description: str
    default: str | None


@dataclass(frozen=True, slots=True)
class Route:
    method: str
    path: str
    description: str
    parameters: list[Field]
    takes: TypeText
    gives: list[tuple[str, TypeText]]


@dataclass(frozen=True, slots=True)
class Outline:
    version: str
    subjects: dict[str, list[Route]]
    shapes: dict[str, tuple[str, list[Field]]]


def outline(document: Json) -> Outline:
    subjects = defaultdict(list)
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            subjects[operation.get("tags", ["other"])[0]].append(_route(method, path, operation))
    shapes = {
        name: (schema.get("description", ""), _fields(schema))
        for name, schema in document["components"]["schemas"].items()
    }
    return Outline(document["info"]["version"], subjects, shapes)


def _route(method: str, path: str, operation: Json) -> Route:
    return Route(
        method.upper(),
        path,
        operation.get("description") or f"{operation.get('summary', path).capitalize()}.",
        [
            _field(f"{given['name']} ({given['in']})", given["schema"], given["required"])
            for given in operation.get("parameters", ())
            if given["in"] != "path"
        ],
        _content(operation.get("requestBody", {})),
        [
            (status, _content(response))
            for status, response in operation["responses"].items()
            if status.startswith("2")
        ],
    )


def _content(body: Json) -> TypeText:
    return _either(
        [
            _type(content["schema"]) if content.get("schema") else [(media_type, False)]
            for media_type, content in body.get("content", {}).items()
        ]
    )


def _fields(schema: Json) -> list[Field]:
    required = schema.get("required", ())
    return [
        _field(name, part, name in required) for name, part in schema.get("properties", {}).items()
    ]


def _field(name: str, schema: Json, required: bool) -> Field:
    default = json.dumps(schema["default"], ensure_ascii=False) if "default" in schema else None
    return Field(name, _type(schema), required, schema.get("description", ""), default)


def _type(schema: Json) -> TypeText:
    if "$ref" in schema:
        return [(schema["$ref"].rpartition("/")[2], True)]
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return _either([_type(option) for option in options])
    if "enum" in schema:
        return _either([[(json.dumps(value), False)] for value in schema["enum"]])
    if isinstance(inner := schema.get("items"), dict):
        return [("list of ", False), *_type(inner)]
    if isinstance(inner := schema.get("additionalProperties"), dict):
        return [("map of ", False), *_type(inner)]
    return [(schema.get("type", "any"), False)]


def _either(options: list[TypeText]) -> TypeText:
    return [piece for option in options for piece in [(" or ", False), *option]][1:]
