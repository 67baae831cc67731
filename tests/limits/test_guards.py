"""Faults that other servers have shipped. Every server here is the test's own, on loopback."""

import asyncio
import io
import json
import zipfile

import pytest

from greenroom import Greenroom
from greenroom.server.serving import LOOPBACK
from greenroom.testing.server import ScriptedServer
from tests.formats.files import HEADER, chunk, encoded, jsonl, png, said, text_chunk, v2
from tests.serving import TOKEN, serving
from tests.support import everything_stored, on_both_databases, play

SCRIPT = "<script>window.ran = 1</script>"


@pytest.fixture
async def http(room):
    async with serving(room, pages=True) as client:
        yield client


async def upload(http, data, name="file"):
    response = await http.post("/api/import", files={"file": (name, data)})
    assert response.status_code == 200, response.text
    return response.json()["id"]


@pytest.mark.parametrize("path", ["/", f"/?token={TOKEN}", "/static/js/app.js", "/v1/models"])
async def test_a_rebound_name_gets_no_page_and_no_cookie(http, path):
    response = await http.get(path, headers={"Host": "rebound.example"})
    assert response.status_code == 403 and "set-cookie" not in response.headers


@pytest.mark.parametrize(
    "headers", [{"Origin": "https://other.example"}, {"Sec-Fetch-Site": "cross-site"}]
)
async def test_another_sites_form_cannot_use_the_browsers_cookie(http, room, headers):
    del http.headers["Authorization"]
    await http.get(f"/?token={TOKEN}")
    form = {"file": ("card.json", encoded(v2()))}

    forged = await http.post("/api/import", files=form, headers=headers)
    asked = await http.options("/api/import", headers=headers)

    assert forged.status_code == 403 and await room.characters.list() == []
    assert "access-control-allow-origin" not in asked.headers
    assert (await http.post("/api/import", files=form)).status_code == 200


@pytest.mark.parametrize("step", ["../", "%2e%2e/", "..%2f", "..%5c", "..\\", "%252e%252e/"])
async def test_no_static_path_leads_out_of_its_folder(http, step):
    async def status(path):
        # By hand, since a client would tidy the path.
        reader, writer = await asyncio.open_connection(LOOPBACK, http.base_url.port)
        writer.write(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        line = await reader.readline()
        writer.close()
        return int(line.split()[1])

    assert await status("/static/icon.svg") == 200
    assert await status(f"/static/{step}pages.py") in (400, 404)


async def test_no_name_in_a_file_becomes_a_path(http, tmp_path):
    outside = "../../planted"
    asset = chunk(b"tEXt", b"chara-ext-asset_:%b\0AAAA" % outside.encode())
    named = text_chunk(b"chara", v2(name=outside))
    refused = await http.post("/api/import", files={"file": ("a.png", png(named, asset))})
    assert "leads out" in refused.json()["detail"]
    card = await upload(http, png(named), f"{outside}.png")
    await upload(http, jsonl(HEADER, said("Hi.")), str(tmp_path / "planted.jsonl"))

    for route in (f"/api/characters/{card}/export?format=charx", "/api/me/export"):
        response = await http.get(route)
        assert "%2F" not in response.headers["content-disposition"]
        names = zipfile.ZipFile(io.BytesIO(response.content)).namelist()
        assert names and not [n for n in names if ".." in n.split("/") or n.startswith("/")]
    assert not list(tmp_path.rglob("planted*"))


async def test_what_a_card_holds_is_never_served_as_a_page(http):
    svg = "data:image/svg+xml;base64,PHN2ZyBvbmxvYWQ9ImdvKCkiLz4="
    document = v2(name=SCRIPT, first_mes=SCRIPT, assets=[{"type": "icon", "uri": svg}])
    card = await upload(http, encoded(document))
    chat = (await http.post("/api/chats", json={"character": card})).json()["id"]

    assert (await http.get(f"/api/characters/{card}/avatar")).status_code == 404
    for route in (
        f"characters/{card}",
        f"characters/{card}/export?format=json",
        f"chats/{chat}/export?format=md",
        "characters/%3Cscript%3E",
    ):
        headers = (await http.get(f"/api/{route}")).headers
        assert "html" not in headers["content-type"]
        assert headers["x-content-type-options"] == "nosniff"
        assert "script-src 'self';" in headers["content-security-policy"]


async def test_no_address_in_a_card_is_fetched(http, room, model):
    async with ScriptedServer() as bait:
        text = f'<img src="{bait.url}"> ![a]({bait.url}) {{{{img::{bait.url}}}}} {bait.url}'
        assets = [{"type": kind, "name": "main", "uri": bait.url} for kind in ("icon", "emotion")]
        book = {"entries": [{"constant": True, "content": text}]}
        document = v2(description=text, first_mes=text, assets=assets, character_book=book)
        card = await upload(http, encoded(document | {"avatar": bait.url}))
        await play(await room.start_chat(card, scenario="agentic-worldbook"), model, text, text)
        await http.get(f"/api/portraits/characters/{card}")
        for form in ("png", "charx"):
            assert (await http.get(f"/api/characters/{card}/export?format={form}")).is_success
    assert bait.url in model.prompts("act")[0] and bait.received == []


@on_both_databases
@pytest.mark.parametrize("whole_chat", [False, True], ids=["message", "chat"])
async def test_a_delete_leaves_the_text_in_no_table_and_no_index(settings, whole_chat):
    word = "zibeline"
    lines = [said(f"Line {number} is about the harbour.") for number in range(6)]
    lines[3] = said(
        f"I hid the {word}. <tableEdit>insertRow(5, {{0: '{word}'}})</tableEdit>",
        extra={"reasoning": f"A {word}.", "display_text": f"Le {word}."},
    )

    def answer(body):
        """Only the table's repair gets a usable answer: other helpers' failures hold nothing up."""
        schema = body.get("response_format", {}).get("json_schema", {}).get("schema", {})
        return '{"edits": []}' if "edits" in schema.get("properties", {}) else "She nods."

    async with ScriptedServer() as provider:
        provider.always(answer)
        model = settings.model.model_copy(update={"url": provider.url})
        own = settings.model_copy(update={"model": model, "scenario": "agentic-worldbook"})
        async with Greenroom(own) as room:
            chat = await room.chat((await room.import_bytes(jsonl(HEADER, *lines), "log")).id)
            await chat.configure(note="Before: {{lastCharMessage}}")
            await chat.send("What did you hide?")
            await chat.wait()
            [hit] = await chat.recall(word, limit=1)
            assert word in hit.text and word in everything_stored(settings)

            if whole_chat:
                await chat.delete()
            else:
                await chat.delete_message(hit.message)
                assert (await chat.wait()).failures
                assert word not in json.dumps([hit.text for hit in await chat.recall(word)])
            assert "zibelin" not in everything_stored(settings)
