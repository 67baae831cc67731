"""What the memory of all scenarios shares in one engine."""

from greenroom.memory.recall.indexes import Indexes
from greenroom.memory.recall.searching import Hit, search_chat
from greenroom.memory.remote.calling import Caller
from greenroom.search import Embedder
from greenroom.slots.play import Play


class MemoryCaches:
    def __init__(self, embedder: Embedder | None = None, *, patience: float = 90) -> None:
        """`wait` gives a download `patience` seconds. The caller closes the embedder."""
        self.indexes = Indexes(embedder, patience)
        self.caller = Caller()

    async def search(self, play: Play, query: str, limit: int = 10) -> list[Hit]:
        """By words alone, for a chat whose scenario keeps no index."""
        return await search_chat(self.indexes, play, query, limit, by_meaning=False)

    async def close(self) -> None:
        await self.indexes.close()
        await self.caller.close()
