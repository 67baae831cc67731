import asyncio
import os
from contextlib import asynccontextmanager, suppress

import pytest

from greenroom import Greenroom, Settings
from greenroom.engine.scenarios import Scenario
from greenroom.models.request import PromptMessage, Request
from greenroom.slots.module import Job, Module, Quote
from greenroom.transcript.records import piece
from tests.serving import GREENROOM

on_postgresql = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)


def changed(settings, **values):
    return Settings(**dict(settings) | values)


async def until(condition):
    while not await condition():
        await asyncio.sleep(0.05)


async def command(*arguments, status=0, **settings):
    """Runs `greenroom`. Gives its output or, where it is to fail, its error."""
    variables = {f"GREENROOM_{name.upper()}": str(value) for name, value in settings.items()}
    process = await asyncio.create_subprocess_exec(
        *GREENROOM,
        *map(str, arguments),
        env=os.environ | {"GREENROOM_EMBEDDER": "none"} | variables,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    out, err = (part.decode() for part in await process.communicate())
    assert process.returncode == status and "Traceback" not in err, err
    return err if status else out


class Noting(Module):
    """Has a helper write a note on each reply."""

    priority = 1

    def __init__(self, name):
        self.name, self.chores = name, (self,)

    async def next_job(self, play):
        def unnoted(path):
            replies = [m for m in path.messages() if m.role == "assistant" and m.position]
            noted = {record.anchor for record in path.pieces(self.name)}
            return next((reply for reply in replies if reply.id not in noted), None)

        if (reply := await play.read(unnoted)) is None:
            return None

        async def run():
            request = Request(self.name, "", (PromptMessage("user", reply.text),), 100)
            note = (await play.helper.model.complete(request, play.helper.log)).text
            await play.save(piece(self.name, reply, note))

        return Job(reply.id, run, reply.position)

    async def backlog(self, play):
        return Quote()

    async def state(self, play):
        return [record.data for record in await play.read(lambda path: path.pieces(self.name))]


@asynccontextmanager
async def engine(settings, model, **values):
    """Its usual scenario has the modules "notes" and "more_notes"."""
    async with Greenroom(changed(settings, scenario="noted", **values), model=model) as room:
        room.scenarios.add(Scenario("noted", [Noting("notes"), Noting("more_notes")]))
        yield room


@asynccontextmanager
async def working(room, started):
    task = asyncio.create_task(room.work(started=started))
    try:
        yield task
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
