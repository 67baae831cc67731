"""Schemathesis on our own server, on loopback: no request may give a 500."""

import asyncio
import json
import os
import sys

from greenroom import Book, Entry, Greenroom, Persona
from greenroom.prompt.authored import Preset
from greenroom.testing.server import ScriptedServer
from tests.conftest import LIA
from tests.fuzz.effort import EFFORT
from tests.serving import TOKEN, serving

# Those of the web app take an address or open a port, and `serving` does not mount them.
LEFT_OUT = ("/api/connection", "/api/phone")


async def furnish(room):
    """Path parameters that lead to something, by the routes that take them."""
    book = await room.worldbooks.create(Book(entries=[Entry(uid=1, keys=["a"], content="Oak.")]))
    lia = await room.characters.create(LIA)
    chat = await room.start_chat(lia.id, scenario="agentic-worldbook", worldbooks=[book.id])
    reply = (await chat.send("I knock.")).message
    items = {
        "characters": lia,
        "worldbooks": book,
        "personas": await room.personas.create(Persona()),
        "presets": await room.presets.create(Preset(name="Terse")),
        "stories": await room.stories.create(await room.stories.get("north-tower")),
    }
    in_chat = {"chat_id": chat.id, "message": reply.id, "turn": "latest", "collection": "facts"}
    return {"chats": in_chat, "mirror": {"own_chat": "theirs"}} | {
        plural: {"item_id": item.id, "uid": 1} for plural, item in items.items()
    }


def configuration(parameters):
    """Deletes get ids of their own making, so that the rest still find their subjects."""
    return "".join(
        f'[[operations]]\ninclude-path-regex = "^/api/{subject}/"\nexclude-method = "DELETE"\n'
        + "".join(f'parameters."path.{k}" = {json.dumps(v)}\n' for k, v in values.items())
        for subject, values in parameters.items()
    )


async def test_no_request_gives_a_server_error(settings, tmp_path):
    async with ScriptedServer() as provider:
        provider.always("The door opens.")
        model = settings.model.model_copy(update={"url": provider.url})
        async with (
            Greenroom(settings.model_copy(update={"model": model})) as room,
            serving(room) as http,
        ):
            paths = (await http.get("/openapi.json")).json()["paths"]
            assert not [path for path in paths if path.startswith(LEFT_OUT)]
            (tmp_path / "schemathesis.toml").write_text(configuration(await furnish(room)))
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", "schemathesis.cli", "run", "--no-color"),
                *(str(http.base_url.join("/openapi.json")), "--checks", "not_a_server_error"),
                *("--header", f"Authorization: Bearer {TOKEN}", "--request-timeout", "60"),
                *("--max-examples", str(4 * EFFORT), "--suppress-health-check", "all"),
                *(("--phases", "fuzzing", "--seed", "1") if EFFORT == 1 else ()),
                cwd=tmp_path,
                env=os.environ | {"PYTHONUTF8": "1", "NO_PROXY": "*"},
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.STDOUT,
            )
            try:
                report = (await process.communicate())[0].decode()
            finally:
                if process.returncode is None:
                    process.kill()

    assert process.returncode == 0, report
    assert len(provider.requests) > 1, report
