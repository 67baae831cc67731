"""A memory service that follows the protocol, and remembers every word."""

import asyncio
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import TestServer


class Recorder:
    def __init__(self):
        self.events, self.headers = [], []
        self.kept, self.retracted = {}, set()
        self.faults = {}
        """By event: a function that gives the response in place of the usual one."""

    def of(self, kind):
        return [event for event in self.events if event["event"] == kind]

    def texts(self, chat):
        """What it holds of a chat, by message id."""
        held = [event for event in self.kept.values() if event["chat"] == chat]
        pairs = [(m["id"], m["text"]) for event in held for m in event["messages"]]
        assert len(pairs) == len(dict(pairs)), "A message is held twice."
        return dict(pairs)

    def __call__(self, event):
        self.events.append(event)
        memory = " ".join(self.texts(event["chat"]).values())
        match event["event"]:
            case "recall":
                return {"variables": {"past": memory}}
            case "prepare":
                return {"memory": memory, "claim": f"claim-{len(self.of('prepare'))}"}
            case "ingest" | "commit" if event["key"] not in self.retracted:
                self.kept[event["key"]] = event
            case "retract":
                for delivery in event["deliveries"]:
                    self.retracted.add(delivery["key"])
                    self.kept.pop(delivery["key"], None)
            case "forget":
                self.kept = {k: e for k, e in self.kept.items() if e["chat"] != event["chat"]}
        return {}

    @asynccontextmanager
    async def serving(self):
        async def handle(request):
            event = await request.json()
            self.headers.append(request.headers)
            if fault := self.faults.get(event["event"]):
                return await fault(event)
            return web.json_response(self(event))

        app = web.Application()
        app.router.add_post("/memory", handle)
        async with TestServer(app) as server:
            self.url = str(server.make_url("/memory"))
            yield self


def answering(**response):
    async def fault(event):
        return web.Response(**response)

    return fault


async def hanging(event):
    await asyncio.Event().wait()
