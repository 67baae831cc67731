"""A memory service that does what docs/memory-protocol.md asks, and recalls all that it holds."""

import asyncio
import json
from collections import Counter, defaultdict
from contextlib import AbstractAsyncContextManager

from tests.simulation.helpers import MOODS
from tests.simulation.markers import markers_in

_MOST_RECALLED = 30


class _Response(AbstractAsyncContextManager):
    def __init__(self, status, body):
        self.status, self.content, self._unread = status, self, body

    async def readany(self):
        read, self._unread = self._unread, b""
        return read

    async def __aexit__(self, *error):
        pass


class MemoryService:
    """It is called as an aiohttp session is, and has the same moods as the helpers."""

    def __init__(self, stage):
        self._stage = stage
        self._held = defaultdict(dict)
        """By chat and key, the markers of a delivery. None are left of one that was retracted."""

    def markers_of(self, chat_id):
        return Counter(word for words in self._held[chat_id].values() for word in sorted(words))

    async def request(self, method, url, *, data, **options):
        mood, dice = self._stage.mood, self._stage.dice
        if mood == "flaky":
            mood = dice.choice(MOODS[:-1])
        delay = {"slow": dice.uniform(0.5, 9), "hanging": 200}.get(mood, 0.01)
        event, answer = json.loads(data), asyncio.get_running_loop().create_future()
        if mood != "failing" or dice.random() < 0.5:
            # It acts on a request whose sender has given up, too.
            arrives = dice.choice((0, delay))
            self._stage.loop.call_later(arrives, self._receive, event, answer)
        await asyncio.sleep(delay + 0.001)
        if mood == "failing":
            return _Response(500, b"")
        return _Response(200, b"{" if mood == "garbled" else json.dumps(answer.result()).encode())

    async def close(self):
        pass

    def _receive(self, event, answer):
        held = self._held[event["chat"]]
        if "key" in event:
            said = [message["text"] for message in event["messages"]]
            held.setdefault(event["key"], markers_in(" ".join(said)))
        for delivery in event.get("deliveries", ()):
            held[delivery["key"]] = frozenset()
        words = list(self.markers_of(event["chat"]))
        memory = " ".join(self._stage.dice.sample(words, min(len(words), _MOST_RECALLED)))
        prepared = {"memory": memory, "claim": event.get("turn")}
        answer.set_result(
            prepared if event["event"] == "prepare" else {"variables": {"all": memory}}
        )
