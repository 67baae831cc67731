"""Our own server, on loopback: no request may give a 500."""

import asyncio
import itertools
import json
import os
import sys

import pytest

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


@pytest.fixture
async def provider():
    async with ScriptedServer() as server:
        server.always("The door opens.")
        yield server


@pytest.fixture
async def room(settings, provider):
    model = settings.model.model_copy(update={"url": provider.url})
    async with Greenroom(settings.model_copy(update={"model": model})) as opened:
        yield opened


@pytest.fixture
async def http(room):
    async with serving(room) as client:
        yield client


async def test_no_request_gives_a_server_error(http, room, provider, tmp_path):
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


ODD = [
    None,
    True,
    -1,
    2**70,
    0.5,
    "",
    " ",
    "\0\ud83d",
    "{{roll:9999d6}}",
    "a" * 2_000,
    [[]],
    {"": {}},
]


async def test_no_odd_field_in_a_sound_request_gives_a_server_error(http, room):
    """For the routes whose bodies name real things, which Schemathesis cannot guess."""
    ids = await furnish(room)
    lia, book = ids["characters"]["item_id"], ids["worldbooks"]["item_id"]
    chat, reply = f"/api/chats/{ids['chats']['chat_id']}", ids["chats"]["message"]
    own = {"title": "A", "persona": {"name": "Sam"}, "worldbooks": [book], "reply_tokens": 50}
    own |= {"character": lia, "scenario": "agentic-worldbook", "lore": {}, "note": "Rain."}
    said = {"id": "1", "role": "user", "text": "Hello.", "name": "Sam", "created": 1}
    requests = [
        ("POST", f"{chat}/turns", {"text": "I knock.", "stream": False}),
        ("POST", f"{chat}/select", {"message": reply, "follow": True}),
        ("PATCH", f"{chat}/messages/{reply}", {"text": "It creaks.", "hidden": False}),
        ("POST", f"{chat}/fork", {"message": reply, "title": "A"}),
        ("POST", f"{chat}/lore", {"text": "a", "book": book, "entry": 1}),
        ("POST", f"{chat}/state/steering", {"text": "Slow down."}),
        ("POST", "/api/chats", own),
        ("POST", "/api/chats", {"story": "north-tower", "preset": None}),
        ("PUT", "/api/mirror/theirs", {"character": lia}),
        ("POST", "/api/mirror/theirs/messages", {"messages": [said]}),
        ("PATCH", "/api/mirror/theirs/messages/1", {"text": "Hi."}),
        ("PATCH", f"/api/worldbooks/{book}/entries/1", {"keys": ["a"], "order": 1, "extra": {}}),
        ("PATCH", chat, own),
    ]

    async def send(method, path, body):
        headers = {"Content-Type": "application/json"}
        return await http.request(method, path, content=json.dumps(body), headers=headers)

    for method, path, sound in requests:
        assert (await send(method, path, sound)).is_success, path
        for field, value in itertools.product(sound, ODD):
            response = await send(method, path, sound | {field: value})
            assert response.status_code < 500, (path, field, value, response.text)
