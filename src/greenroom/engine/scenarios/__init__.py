"""Scenarios: named choices of modules."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from greenroom.engine.scenarios.mounting import Mounts
from greenroom.engine.scenarios.reading import read_scenario, scenario_files
from greenroom.errors import InvalidFile, InvalidInput
from greenroom.models.recovery import Recovery
from greenroom.slots.module import Chore, Module

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scenario:
    name: str
    modules: Sequence[Module]
    description: str = ""
    recovery: Recovery | None = None
    """What is set in it overrides the settings' for the Actor."""

    @cached_property
    def chores(self) -> tuple[Chore, ...]:
        return tuple(chore for module in self.modules for chore in module.chores)

    def module[M: Module](self, kind: type[M]) -> M | None:
        return next((module for module in self.modules if isinstance(module, kind)), None)


class Scenarios:
    def __init__(self, mounts: Mounts, home: Path) -> None:
        """A file that is refused stops only the chats that name it."""
        self.mounts = mounts
        self._by_name: dict[str, Scenario] = {}
        self._refused: dict[str, str] = {}
        known = scenario_files(home)
        for name, file in known.items():
            try:
                spec = read_scenario(file, known)
            except InvalidFile as refusal:
                _log.warning("%s", refusal)
                self._refused[name] = str(refusal)
            else:
                self.add(Scenario(name, mounts.modules(spec), spec.description, spec.recovery))

    def __iter__(self) -> Iterator[Scenario]:
        return iter(self._by_name.values())

    def add(self, scenario: Scenario) -> None:
        self._by_name[scenario.name] = scenario

    def get(self, name: str) -> Scenario:
        if name not in self._by_name:
            known = ", ".join(self._by_name)
            unknown = f"There is no scenario {name[:100]!r}. Choose one of: {known}."
            raise InvalidInput(self._refused.get(name, unknown))
        return self._by_name[name]

    def find(self, name: str) -> Scenario | None:
        """For what must work even when a chat's scenario file has been removed."""
        return self._by_name.get(name)

    async def close(self) -> None:
        for module in {id(m): m for scenario in self for m in scenario.modules}.values():
            await module.close()
        await self.mounts.close()
