"""Scenario files: the built-in ones, and the user's own."""

import tomllib
from collections.abc import Mapping
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from greenroom.engine.scenarios.spec import ScenarioSpec
from greenroom.engine.validation import explain
from greenroom.errors import InvalidFile

FOLDER = "scenarios"


def scenario_files(home: Path) -> dict[str, Traversable]:
    """By name. A user's file takes the place of the built-in one of that name."""
    own = home / FOLDER
    return _in(files(__package__)) | (_in(own) if own.is_dir() else {})


def read_scenario(file: Traversable, known: Mapping[str, Traversable]) -> ScenarioSpec:
    try:
        spec = ScenarioSpec.model_validate(_values(file, known, ()))
    except ValidationError as error:
        raise _refused(file, f"{explain(error)}.") from None
    if refusals := list(spec.refusals()):
        raise _refused(file, " ".join(refusals))
    return spec


def _in(folder: Traversable) -> dict[str, Traversable]:
    found = (file for file in folder.iterdir() if not file.name.startswith("."))
    tomls = {file.name[:-5]: file for file in found if file.name.lower().endswith(".toml")}
    return dict(sorted(tomls.items()))


def _values(
    file: Traversable, known: Mapping[str, Traversable], below: tuple[Traversable, ...]
) -> dict[str, Any]:
    try:
        values = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise _refused(file, f"It cannot be read: {error}. Save it as UTF-8 TOML.") from None
    base: dict[str, Any] = {}
    if (name := values.pop("extends", None)) is not None:
        # A file that replaces a built-in scenario may extend the one that it replaces.
        candidates = (known.get(str(name)), _in(files(__package__)).get(str(name)))
        parent = next((found for found in candidates if found not in (None, file, *below)), None)
        if parent is None:
            raise _refused(file, f"It cannot extend {name!r}. Name one of: {', '.join(known)}.")
        base = _values(parent, known, (*below, file))
    for name, value in values.items():
        if isinstance(value, dict) and isinstance(base.get(name), dict):
            value = base[name] | value
        elif isinstance(value, bool) and name != "direct":
            value = (base.get(name) or {}) if value else None
        base[name] = value
    return base


def _refused(file: Traversable, reason: str) -> InvalidFile:
    return InvalidFile(f"The scenario {file.name} is refused. {reason}")
