"""Short ways to make a request and to reach a scripted server."""

from contextlib import aclosing, asynccontextmanager

from greenroom.models.endpoint import Endpoint, connect
from greenroom.models.model import Model, Recovery
from greenroom.models.request import PromptMessage, Request

NO_WAIT = Recovery(backoff_seconds=0)


def ask(text="Open the door.", **fields):
    defaults = {"system": "Narrate.", "messages": (PromptMessage("user", text),), "max_tokens": 50}
    return Request(purpose="act", **{**defaults, **fields})


def ignore(call):
    pass


@asynccontextmanager
async def model_at(url, recovery=NO_WAIT, **endpoint):
    model = Model(connect(Endpoint(url=url, **endpoint)), recovery=recovery)
    try:
        yield model
    finally:
        await model.close()


async def answer_of(server, request=None, **endpoint):
    async with model_at(server.url, **endpoint) as model:
        return await model.complete(request or ask(), ignore)


async def body_sent(server, request=None, **endpoint):
    server.expect("Done.")
    await answer_of(server, request, **endpoint)
    return server.requests[-1]


async def collect(stream, into):
    async with aclosing(stream):
        async for event in stream:
            into.append(event)
    return into
