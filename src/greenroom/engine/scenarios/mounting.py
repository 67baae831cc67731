"""From a scenario's file to its modules."""

from greenroom.engine.scenarios.spec import ScenarioSpec
from greenroom.slots.module import Module
from greenroom.worldbook.module import Worldbook
from greenroom.worldbook.stored import BookIndexes


class Mounts:
    """Holds the caches that the modules of all scenarios share."""

    def __init__(self) -> None:
        self.books = BookIndexes()

    def modules(self, spec: ScenarioSpec) -> tuple[Module, ...]:
        modules: list[Module] = []
        if spec.worldbook:
            modules.append(Worldbook(spec.worldbook, self.books))
        return tuple(modules)
