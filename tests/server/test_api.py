import asyncio
import json

import pytest

from greenroom.errors import StreamBroken
from greenroom.samples import sample_files
from tests.serving import events
from tests.support import chat_log, everything_stored


async def said(http, path):
    return [message["text"] for message in (await http.get(f"{path}/messages")).json()["messages"]]


@pytest.fixture
def path(chat):
    return f"/api/chats/{chat.id}"


async def test_a_card_is_imported_and_played(http, model):
    imported = (await http.post("/api/import", files={"file": sample_files()[0]})).json()
    assert (imported["kind"], imported["messages"]) == ("character", 0)
    assert imported["greetings"] > 1 and imported["entries"] > 1
    persona = {"name": "Sam", "description": "A locksmith."}
    started = await http.post("/api/chats", json={"character": imported["id"], "persona": persona})
    path = f"/api/chats/{started.json()['id']}"
    assert "goes unused" in started.json()["warnings"][0]
    model.expect("act", "The door gives.")

    turn = (await http.post(f"{path}/turns", json={"text": "I push."})).json()

    assert (turn["message"]["role"], turn["message"]["name"]) == ("assistant", "Lia")
    assert turn["choices"] == [] and turn["receipt"]["calls"][0]["purpose"] == "act"
    assert (await said(http, path))[1:] == ["I push.", "The door gives."]
    assert "A locksmith." in model.requests[0].system
    assert [chat["id"] for chat in (await http.get("/api/chats")).json()["chats"]] == [path[11:]]
    assert (await http.get(f"{path}/state")).json() == {}
    assert (await http.post(f"{path}/wait")).json()["failures"] == {}


async def test_a_stream_ends_with_what_a_plain_turn_gives(http, model, path):
    model.expect("act", ["<think>hm</think>", "One ", "two."])
    request = {"json": {"text": "Go.", "stream": True}, "headers": {"Idempotency-Key": "k"}}

    streamed = await http.post(f"{path}/turns", **request)
    plain = await http.post(f"{path}/turns", json={"text": "Go."}, headers=request["headers"])

    (first, start), *deltas, last = events(streamed.text)
    assert streamed.headers["content-type"].startswith("text/event-stream")
    assert (first, start["answers"]["text"]) == ("start", "Go.")
    assert "".join(delta.get("text", "") for _, delta in deltas) == "One two."
    assert last == ("done", plain.json())


async def test_a_stream_that_breaks_ends_with_a_problem_and_keeps_the_text(http, model, path):
    model.expect("act", ["Half", StreamBroken("It broke. Try again.")])

    response = await http.post(f"{path}/turns", json={"text": "Go.", "stream": True})

    name, problem = events(response.text)[-1]
    assert (name, problem["status"], problem["code"]) == ("error", 502, "stream_broken")
    assert (await http.get(f"{path}/messages")).json()["messages"][-1]["incomplete"]


async def test_a_reply_outlives_its_connection_and_can_be_rejoined(http, model, path):
    finish = asyncio.Event()
    model.expect("act", ["One ", finish, "two."])
    async with http.stream("POST", f"{path}/turns", json={"text": "Go.", "stream": True}) as first:
        async for line in first.aiter_lines():
            if "One" in line:
                break

    async with http.stream("GET", f"{path}/stream") as rejoined:
        finish.set()
        found = events((await rejoined.aread()).decode())

    assert "".join(data["text"] for name, data in found if name == "delta") == "One two."
    assert (await http.get(f"{path}/stream")).status_code == 204


async def test_a_second_turn_is_refused_until_the_first_is_stopped(http, model, path):
    asked = asyncio.Event()
    model.expect("act", lambda _: asked.set() or ["So far", asyncio.Event()])
    first = asyncio.ensure_future(http.post(f"{path}/turns", json={"text": "One."}))
    await asked.wait()

    second = await http.post(f"{path}/turns", json={"text": "Two.", "stream": True})
    await http.post(f"{path}/stop")

    assert (second.status_code, second.json()["code"]) == (409, "chat_busy")
    assert (await first).json()["message"]["incomplete"]


async def test_every_move_on_the_transcript_has_a_route(http, model, path):
    model.expect("act", "first", "second", "and more", "reworded")
    model.expect("impersonate", "A draft.")
    first = (await http.post(f"{path}/turns", json={"text": "Go."})).json()["message"]
    await http.post(f"{path}/regenerate")
    await http.post(f"{path}/continue")
    assert (await said(http, path))[-1] == "second and more"
    assert (await http.post(f"{path}/impersonate")).json()["text"] == "A draft."

    await http.post(f"{path}/select", json={"message": first["id"]})
    edited = await http.patch(f"{path}/messages/{first['id']}", json={"text": "Edited"})
    fork = (await http.post(f"{path}/fork")).json()
    found = (await http.get(f"{path}/search", params={"q": "edit"})).json()["messages"]
    assert edited.json()["id"] == found[0]["id"] == first["id"]

    await http.post(f"{path}/regenerate", json={"message": first["parent"], "text": "Stay."})
    assert (await said(http, path))[1:] == ["Stay.", "reworded"]
    branches = (await http.get(f"{path}/branches")).json()["branches"]
    assert [(b["text"], b["played_on"]) for b in branches if b["kept"]][1:] == [("Stay.", True)]

    await http.post(f"{path}/rewind")
    await http.delete(f"/api/chats/{fork['id']}/messages/{first['parent']}")
    assert await said(http, path) == ["Well met, Sam."]
    assert await said(http, f"/api/chats/{fork['id']}") == ["Well met, Sam.", "Edited"]
    spent = (await http.get(f"{path}/spent")).json()["spent"]
    assert {line["purpose"]: line["calls"] for line in spent} == {"act": 4, "impersonate": 1}


async def test_prompt_text_is_in_a_receipt_only_on_request(http, model, path):
    model.expect("act", "Yes.")
    turn = await http.post(f"{path}/turns", json={"text": "Go."})
    receipt = f"{path}/turns/{turn.json()['receipt']['turn']}/receipt"

    assert "keeps the keys" not in turn.text + (await http.get(receipt)).text
    assert "keeps the keys" in (await http.get(receipt, params={"text": True})).text


@pytest.mark.parametrize(
    ("method", "route", "body", "status", "says"),
    [
        ("POST", "/api/chats", {"character": "nobody"}, 404, "no character"),
        ("POST", "/api/chats", {}, 422, "needs a `character`"),
        ("GET", "/api/chats/nothing%00/messages", None, 404, "no chat"),
        ("GET", "/api/chats?after=x", None, 422, "`after`"),
        ("GET", "{path}/messages?limit=1001", None, 422, "limit"),
        ("GET", "{path}/messages?before=x", None, 404, "no message"),
        ("PATCH", "{path}", {"scenario": "nope"}, 422, "direct"),
        ("PATCH", "{path}", {"worldbooks": ["nope"]}, 404, "no worldbook"),
        ("PATCH", "{path}", {"lore": {"scan_dept": 3}}, 422, "scan_dept"),
        ("POST", "{path}/turns", {"txt": "typo"}, 422, "txt"),
        ("POST", "{path}/turns", {"text": " "}, 422, "empty"),
        ("POST", "{path}/turns", {"text": "a" * 200_001}, 413, "200,000"),
        ("POST", "{path}/turns", {"choice": "x", "stream": True}, 422, "not on offer"),
        ("POST", "{path}/select", {"message": "x"}, 404, "no message"),
        ("GET", "{path}/state/diary", None, 404, "keeps no"),
        ("GET", "/api/nothing", None, 404, "/docs"),
    ],
)
async def test_errors_are_problem_documents(http, path, method, route, body, status, says):
    content = None if body is None else json.dumps(body)
    headers = {"Content-Type": "application/json"}
    response = await http.request(method, route.format(path=path), content=content, headers=headers)

    assert response.headers["content-type"] == "application/problem+json"
    assert response.status_code == response.json()["status"] == status
    assert says in response.json()["detail"]


async def test_a_file_that_is_no_card_is_refused_by_name_with_nothing_stored(http, settings):
    before = everything_stored(settings)

    response = await http.post("/api/import", files={"file": ("notes.json", b'{"a": 1}')})

    assert response.status_code == 422 and "notes.json" in response.json()["detail"]
    assert everything_stored(settings) == before


@pytest.mark.parametrize(
    ("plural", "field"),
    [
        ("characters", "description"),
        ("worldbooks", "description"),
        ("personas", "description"),
        ("presets", "system_prompt"),
    ],
)
async def test_library_items_are_made_changed_and_deleted(http, plural, field):
    item = (await http.post(f"/api/{plural}", json={"name": "Old", field: "Kept."})).json()
    one = f"/api/{plural}/{item['id']}"

    changed = await http.patch(one, json={"name": "New"}, params={"version": 1})
    stale = await http.patch(one, json={"name": "Lost"}, params={"version": 1})

    assert (changed.json()["version"], stale.status_code) == (2, 409)
    assert (await http.get(one)).json()["value"][field] == "Kept."
    assert [i["name"] for i in (await http.get(f"/api/{plural}")).json()[plural]] == ["New"]
    assert (await http.delete(one)).status_code == 204
    assert (await http.get(one)).status_code == 404


async def test_a_character_with_chats_is_not_deleted(http, chat, lia):
    assert (await http.delete(f"/api/characters/{lia}")).status_code == 409


async def test_entries_are_edited_one_at_a_time_and_tried_out(http):
    book = (
        f"/api/worldbooks/{(await http.post('/api/worldbooks', json={'name': 'B'})).json()['id']}"
    )
    for key in ("tower", "moat"):
        await http.post(f"{book}/entries", json={"keys": [key], "content": f"The {key}."})

    await http.patch(f"{book}/entries/1", json={"keys": ["ditch"]})
    tried = (await http.post(f"{book}/try", json={"text": "Tower, ditches", "entry": 1})).json()
    await http.delete(f"{book}/entries/0")

    assert [line["uid"] for line in tried["fired"]] == [0]
    assert "longer word" in tried["asked"]["reason"]
    [left] = (await http.get(f"{book}/entries")).json()["entries"]
    assert (left["keys"], left["content"]) == (["ditch"], "The moat.")


async def test_an_export_is_a_download_whose_name_cannot_leave_its_header(http, lia):
    await http.patch(f"/api/characters/{lia}", json={"name": '../北塔"; x=1'})
    log = await http.post("/api/import", files={"file": ("log", chat_log(["Hi.", "Hello."]))})

    card = await http.get(f"/api/characters/{lia}/export")
    chat = await http.get(f"/api/chats/{log.json()['id']}/export", params={"format": "md"})

    name = card.headers["content-disposition"].removeprefix("attachment; filename*=UTF-8''")
    assert card.content.startswith(b"\x89PNG") and not set(name) & set('/";') and "%2F" not in name
    assert "Hello." in chat.text


async def test_the_api_describes_itself(http):
    document = (await http.get("/openapi.json")).json()
    assert "post" in document["paths"]["/api/chats/{chat_id}/turns"]
    assert document["security"] == [{"token": []}]
