"""From a scenario's file to its modules."""

from greenroom.compact.governance import Governance
from greenroom.compact.module import Compact
from greenroom.director.module import Director
from greenroom.director.pre_actor import PreActorDirector
from greenroom.engine.scenarios.spec import ScenarioSpec
from greenroom.memory.module import MemoryCaches, mount_memory
from greenroom.search import Embedder
from greenroom.slots.module import Module
from greenroom.story.module import StoryMode
from greenroom.worldbook.module import Worldbook
from greenroom.worldbook.semantic import Meanings
from greenroom.worldbook.stored import BookIndexes


class Mounts:
    """Holds the caches that the modules of all scenarios share."""

    def __init__(self, embedder: Embedder | None) -> None:
        self.embedder = embedder
        self.books = BookIndexes()
        self.meanings = Meanings(embedder, self.books)
        self.memory = MemoryCaches(embedder)

    def modules(self, spec: ScenarioSpec) -> list[Module]:
        """Governance is last, so that it sees what all the others have added."""
        compact = spec.compact and Compact(spec.compact)
        modules = [
            spec.director and Director(spec.director, compact.summary if compact else None),
            spec.story and StoryMode(spec.story),
            spec.worldbook and Worldbook(spec.worldbook, self.books, self.meanings),
            compact,
            spec.memory and mount_memory(spec.memory, self.memory),
            spec.pre_actor and PreActorDirector(spec.pre_actor),
            spec.governance and Governance(spec.governance),
        ]
        return [module for module in modules if isinstance(module, Module)]

    async def close(self) -> None:
        self.meanings.close()
        await self.memory.close()
        if self.embedder:
            await self.embedder.close()
