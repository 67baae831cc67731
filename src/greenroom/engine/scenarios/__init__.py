"""Scenarios: named choices of modules."""

import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from typing import TypeVar

from greenroom.engine.scenarios.mounting import Mounts
from greenroom.engine.scenarios.spec import ScenarioSpec
from greenroom.errors import InvalidInput
from greenroom.slots.module import Chore, Module

M = TypeVar("M", bound=Module)


@dataclass(frozen=True)
class Scenario:
    name: str
    modules: Sequence[Module]
    description: str = ""

    @cached_property
    def chores(self) -> tuple[Chore, ...]:
        return tuple(chore for module in self.modules for chore in module.chores)

    def module(self, kind: type[M]) -> M | None:
        return next((module for module in self.modules if isinstance(module, kind)), None)


class Scenarios:
    def __init__(self, mounts: Mounts) -> None:
        self.mounts = mounts
        self._by_name: dict[str, Scenario] = {}
        for file in sorted(files(__name__).iterdir(), key=lambda file: file.name):
            if file.name.endswith(".toml"):
                spec = ScenarioSpec.model_validate(tomllib.loads(file.read_text(encoding="utf-8")))
                name = file.name.removesuffix(".toml")
                self.add(Scenario(name, mounts.modules(spec), spec.description))

    def __iter__(self) -> Iterator[Scenario]:
        return iter(self._by_name.values())

    def add(self, scenario: Scenario) -> None:
        self._by_name[scenario.name] = scenario

    def get(self, name: str) -> Scenario:
        if name not in self._by_name:
            raise InvalidInput(
                f"There is no scenario {name[:100]!r}. Choose one of: {', '.join(self._by_name)}."
            )
        return self._by_name[name]

    def modules_that_may_know(self, name: str) -> Sequence[Module]:
        """Those of a chat's scenario, or none where its file has since been removed."""
        return self._by_name[name].modules if name in self._by_name else ()

    async def close(self) -> None:
        for module in {id(m): m for scenario in self for m in scenario.modules}.values():
            await module.close()
