"""Input past a limit, sent to a real server whose memory and processor time are capped."""

import asyncio
import json
import struct
import sys
import zlib
from urllib.parse import urlsplit

import psutil
import pytest

from greenroom.testing.server import ScriptedServer
from tests.formats.files import HEADER, chunk, encoded, jsonl, png, said, text_chunk, v2, zipped
from tests.serving import TOKEN, client_for, serve_command

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux caps another process.")

MB = 2**20
MEMORY_CAP = 768 * MB
"""Beyond what the idle server holds."""
PROCESSOR_SECONDS = 10
"""For each refusal. The kernel ends a server that takes more."""

HUGE_PICTURE = chunk(b"IHDR", struct.pack(">IIBBBBB", 50_000, 50_000, 8, 2, 0, 0, 0))
CARD = png(text_chunk(b"chara", v2()))
ENTRY = {"keys": ["a"], "content": "b"}
FILES = {
    "96 MB": lambda: b'{"name": "%b"}' % (b"a" * 97 * MB),
    "pixels": lambda: CARD[:8] + HUGE_PICTURE + CARD[33:],
    "chunks": lambda: png(chunk(b"tEXt", b"a\0") * 200_001),
    "Unpacked": lambda: png(chunk(b"zTXt", b"chara\0\0" + zlib.compress(bytes(200 * MB), 1))),
    "zip bomb": lambda: zipped({"card.json": bytes(40 * MB)}),
    "20,000 files": lambda: zipped({str(number): b"" for number in range(20_001)}),
    "100 levels": lambda: b"[" * 5 * MB,
    "commas and brackets": lambda: b"[%b[]]" % (b"[]," * 20 * MB),
    "10,000,000 lines": lambda: b"\n" * 60 * MB,
    "1,000,000 messages": lambda: jsonl(HEADER) + b'{"mes":""}\n' * 1_000_001,
    "200,000": lambda: jsonl(HEADER, said("a" * 20 * MB)),
    "100,000": lambda: encoded({"entries": [ENTRY] * 100_001}),
    "description": lambda: encoded(v2(description="<div>" * 4 * MB)),
}
GREETINGS = {
    "4,000,000 characters": ["{{setvar::x::ab}}" + "{{addvar::x::{{getvar::x}}}}" * 100],
    "16,000,000 characters": ["{{setvar::x::{{space::999}}}}" + "{{getvar::x}}" * 3_000] * 200,
    "32 deep": ["{{random:" * 15_000 + "}}" * 15_000],
    "1,000 dice": ["{{roll:999999999d6}}"],
    "thousands of dice": ["{{roll:1000d6}}" * 13_000],
}
UNITS = [
    *("{{", "}}", "{{#if a}}", "{{#if 1}}a{{/if}}", "{{else}}", "<% if (a) { %>", "<%}%>"),
    *("{% if %}", "<script>", "<style>a{", "<svg ", '<a b="', "<div>", "&a", "```html\n"),
]


@pytest.fixture
async def capped(tmp_path):
    """A client of the server. Each of its requests gets a new allowance of time."""
    async with ScriptedServer() as provider:
        options = {"home": tmp_path, "token": TOKEN, "embedder": "none", "scenario": "direct"}
        async with serve_command(model_url=provider.url, **options) as (process, link):
            server = psutil.Process(process.pid)
            server.rlimit(psutil.RLIMIT_DATA, (server.memory_info().data + MEMORY_CAP,) * 2)

            async def allow_time(_):
                seconds = int(sum(server.cpu_times()[:2])) + PROCESSOR_SECONDS
                server.rlimit(psutil.RLIMIT_CPU, (seconds, psutil.RLIM_INFINITY))

            async with client_for(f"http://{urlsplit(link).netloc}") as http:
                http.event_hooks = {"request": [allow_time]}
                yield http
                assert (await http.get("/health")).status_code == 200


def assert_refused(response, cause):
    problem = response.json()
    assert (response.status_code, problem["code"]) == (413, "too_large"), (cause, problem)
    assert cause in problem["detail"]


async def test_a_file_past_a_limit_is_refused_and_nothing_is_stored(capped):
    for cause, build in FILES.items():
        assert_refused(await capped.post("/api/import", files={"file": ("a", build())}), cause)
    for plural in ("characters", "worldbooks", "chats"):
        assert (await capped.get(f"/api/{plural}")).json()[plural] == []

    reader, writer = await asyncio.open_connection(capped.base_url.host, capped.base_url.port)
    writer.write(
        f"POST /api/import HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
        f"Content-Length: {258 * MB}\r\n\r\n".encode()
    )
    assert b" 413 " in await reader.readline()  # Before any of it has been sent.
    writer.close()


async def test_a_request_or_a_macro_past_a_limit_is_refused_and_nothing_is_stored(capped):
    async def post(route, body):
        content = body if isinstance(body, bytes) else json.dumps(body)
        return await capped.post(
            route, content=content, headers={"Content-Type": "application/json"}
        )

    async def start(greetings):
        card = await post("/api/characters", {"name": "Lia", "greetings": greetings})
        return await post("/api/chats", {"character": card.json()["id"]})

    for cause, greetings in GREETINGS.items():
        assert_refused(await start(greetings), cause)
    assert (await capped.get("/api/chats")).json()["chats"] == []

    chat = f"/api/chats/{(await start([])).json()['id']}"
    assert_refused(await post(f"{chat}/turns", {"text": "a" * 200_001}), "200,000")
    assert_refused(await post(f"{chat}/turns", b"[" * 5 * MB), "100 levels")
    flood = FILES["commas and brackets"]()
    assert_refused(await post("/api/worldbooks", flood), "commas and brackets")
    assert (await post("/v1/chat/completions", flood)).json()["error"]["code"] == "too_large"
    assert (await capped.get(f"{chat}/messages")).json()["messages"] == []


async def test_the_longest_field_is_read_in_linear_time_whatever_it_repeats(capped):
    for unit in UNITS:
        card = encoded(v2(description=unit * (1_000_000 // len(unit))))
        response = await capped.post("/api/import", files={"file": ("a", card)})
        assert response.status_code == 200, unit
