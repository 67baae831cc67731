"""Real servers for tests: one inside the test's own loop, and one as the installed command."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager

import httpx

from greenroom import web
from greenroom.server.app import create_app
from greenroom.server.serving import LOOPBACK, Server, address, listen
from greenroom.server.tokens import OwnerToken

TOKEN = "the-owners-token"
GREENROOM = (sys.executable, "-m", "greenroom")


def client_for(url, token=TOKEN):
    headers = {"Authorization": f"Bearer {token}"}
    # Loading the system's certificates would take longer than most tests.
    return httpx.AsyncClient(
        base_url=url, headers=headers, timeout=None, trust_env=False, verify=False
    )


@asynccontextmanager
async def listening(app):
    """Gives the URL at which the application is served."""
    listener, server = listen(LOOPBACK, 0), Server(app)
    task = asyncio.create_task(server.serve([listener]))
    await server.ready.wait()
    try:
        yield address(listener)
    finally:
        server.should_exit = True
        await task


@asynccontextmanager
async def serving(room, *, pages=False):
    """Gives a signed-in HTTP client. `pages` adds the web app."""
    app = create_app(room, OwnerToken(TOKEN))
    if pages:
        web.mount(app)
    async with listening(app) as url, client_for(url) as client:
        yield client


@asynccontextmanager
async def serve_command(**settings):
    """Runs `greenroom serve`. Gives the process and the link that it prints."""
    variables = {f"GREENROOM_{name.upper()}": str(value) for name, value in settings.items()}
    process = await asyncio.create_subprocess_exec(
        *GREENROOM, "serve", "--port", "0", "--no-browser",
        env=os.environ | variables, stdout=asyncio.subprocess.PIPE,
    )  # fmt: skip
    try:
        yield process, (await process.stdout.readline()).decode().split()[-1]
    finally:
        if process.returncode is None:
            process.terminate()
        await process.communicate()


def events(text):
    """The (name, data) pairs of a stream of server-sent events."""
    blocks = [block.split("\n") for block in text.split("\n\n") if block.startswith("event:")]
    return [(name.removeprefix("event: "), json.loads(data[5:])) for name, data in blocks]
