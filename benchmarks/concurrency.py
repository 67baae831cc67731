"""How many streams one process holds with a p99 added delay under 250 ms, beside the LiteLLM proxy.

python -m benchmarks.concurrency [FIRST_LEVEL [SECONDS]]

Turns start at a steady rate, each in another chat, so that so many replies are always under way.
A chunk's added delay runs from when a model with no server before it would have sent it, so it
includes the wait for the turn. Ours plays the default scenario, with its background work. Half of
the players write Chinese. Needs LITELLM.
"""

import asyncio
import json
import math
import sys
import tempfile
import time
from pathlib import Path

import aiohttp

from benchmarks.relaying import CHUNKS, SCENARIO, FrontEnd, is_whole, litellm, paced_model
from benchmarks.serving import ACTOR, WORKLOADS, Served, greenroom, prose

CHUNK_SECONDS = 0.02
REPLY_SECONDS = CHUNKS * CHUNK_SECONDS
MOST_DELAY_MS = 250
BISECTIONS = 2
_IDLE_SECONDS, _IDLE_SHARE = 0.5, 0.1


class Crowd:
    """One server's players. They keep their chats from one level to the next."""

    def __init__(self, server: Served, model: str, texts: list[list[str]], seconds: float) -> None:
        self._server, self._model, self._texts, self._seconds = server, model, texts, seconds
        self._players: list[FrontEnd] = []

    async def most_held(self, first: int) -> int:
        """Doubles the streams until they are too many, and then bisects."""
        await asyncio.gather(*(self._delays(player, 0) for player in self._recruit(2)))  # Warm-up.
        held, too_many = 0, first
        while await self.holds(too_many):
            held, too_many = too_many, 2 * too_many
        for _ in range(BISECTIONS):
            if (middle := (held + too_many) // 2) > held:
                held, too_many = (middle, too_many) if await self.holds(middle) else (held, middle)
        return held

    async def holds(self, streams: int) -> bool:
        """Where only the worst delays fail, one stall may be to blame, so it is tried again."""
        median, p99 = await self._delay_ms(streams)
        if median < MOST_DELAY_MS <= p99:
            _, p99 = await self._delay_ms(streams)
        return p99 < MOST_DELAY_MS

    async def _delay_ms(self, streams: int) -> tuple[float, float]:
        """The median and the 99th percentile, over all chunks."""
        await self._until_idle()
        gap, start = REPLY_SECONDS / streams, time.perf_counter()
        players = self._recruit(round(self._seconds / gap))
        turns = [self._delays(player, start + n * gap) for n, player in enumerate(players)]
        delays = sorted(delay for turn in await asyncio.gather(*turns) for delay in turn)
        median, p99 = (round(delays[int(len(delays) * q)] * 1000, 0) for q in (0.5, 0.99))
        row = {"model": self._model, "streams": streams, "median_ms": median, "p99_ms": p99}
        print(json.dumps(row), flush=True)
        return median, p99

    def _recruit(self, count: int) -> list[FrontEnd]:
        for number in range(len(self._players), count):
            texts = self._texts[number % len(self._texts)]
            start = number % len(texts)
            self._players.append(FrontEnd(self._server, texts[start:] + texts[:start], self._model))
        return self._players[:count]

    async def _delays(self, player: FrontEnd, due: float) -> list[float]:
        """Of each chunk. A reply that fails, is cut, or takes twice its time never came."""
        await asyncio.sleep(due - time.perf_counter())
        try:
            parts = await asyncio.wait_for(player.say(), 2 * REPLY_SECONDS if due else None)
        except TimeoutError, aiohttp.ClientError:
            parts = []
        if not is_whole(parts):
            return [math.inf] * CHUNKS
        came = [at for at, text in parts for _ in text]
        width = len(came) // CHUNKS
        return [at - due - n * CHUNK_SECONDS for n, at in enumerate(came[width - 1 :: width])]

    async def _until_idle(self) -> None:
        before = -math.inf
        while (now := self._server.cpu_ms()) - before > 1000 * _IDLE_SECONDS * _IDLE_SHARE:
            before = now
            await asyncio.sleep(_IDLE_SECONDS)


async def measure(folder: Path, first: int, seconds: float) -> dict:
    texts = [prose(folder / "files", *case) for case in WORKLOADS]
    said = {language: own for (language, _), own in zip(WORKLOADS, texts, strict=True)}
    async with paced_model(said, CHUNK_SECONDS) as url:
        async with litellm(folder, url) as server:
            theirs = await Crowd(server, ACTOR, texts, seconds).most_held(first)
        async with greenroom(folder / "home", url) as server:
            own = await Crowd(server, SCENARIO, texts, seconds).most_held(max(2 * theirs, first))
    return {
        "litellm": theirs,
        "greenroom": own,
        "ratio": round(own / theirs, 1) if theirs else None,
    }


def run(first: int = 24, seconds: float = 12) -> dict:
    """Background work starts 7 seconds in, so a level must last well beyond that."""
    with tempfile.TemporaryDirectory() as folder:
        return asyncio.run(measure(Path(folder), first, seconds))


if __name__ == "__main__":
    print(json.dumps(run(*map(int, sys.argv[1:]))))
