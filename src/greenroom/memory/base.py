"""The one interface of all memory runtimes."""

from typing import Any

from greenroom.errors import InvalidInput
from greenroom.memory.caches import MemoryCaches
from greenroom.memory.recall.searching import Hit
from greenroom.memory.settings import MemorySettings
from greenroom.slots.module import Module
from greenroom.slots.play import Play
from greenroom.slots.turn import Turn


class Memory(Module):
    """It recalls while a turn is prepared, and its chores ingest the replies that are kept."""

    name = "memory"

    def __init__(self, settings: MemorySettings, shared: MemoryCaches) -> None:
        self.settings = settings
        self._shared = shared

    async def search(self, play: Play, query: str, limit: int = 10) -> list[Hit]:
        """Single messages of the kept path, best first."""
        return await self._shared.search(play, query, limit)

    async def shadow_report(self, play: Play) -> dict[str, Any]:
        """How the hooks' recall and the built-in recall have differed."""
        raise InvalidInput(
            f"This chat's memory runtime is {self.settings.runtime}, which compares nothing. "
            'Use a scenario whose memory has runtime = "shadow".'
        )

    async def forget(self, play: Play) -> None:
        self._shared.indexes.forget(play.chat.id)

    def _allowance(self, turn: Turn) -> int:
        return min(int(turn.budget.prompt * self.settings.share), self.settings.most_tokens)
