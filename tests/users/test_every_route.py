"""Walks over the whole OpenAPI document, so a new route is covered without being listed here."""

from dataclasses import dataclass

import pytest
import sqlalchemy as sa

from greenroom.server.guard import USER_HEADER
from greenroom.store.tables import metadata
from tests.serving import serving
from tests.support import chat_log, connect, on_both_databases
from tests.users.world import (
    OWNER,
    Caller,
    furnish,
    new_user,
    picture,
    play,
    publish,
    share,
    story,
    text_of,
)

MARK = "zq7secret"
SHELVES = {
    "characters": "character",
    "worldbooks": "book",
    "personas": "persona",
    "presets": "preset",
    "stories": "story",
    "portraits": "character",
}
# Each user has names of their own for these, so another's name is merely an unused one.
OWN_NAMES = {"own_chat": "our-chat", "own_message": "our-message", "model": "direct"}
FOR_THE_OWNER = ("/metrics", "/api/connection", "/api/phone", "/api/prices", "/api/story-drafts")


@pytest.fixture
async def http(room):
    async with serving(room, pages=True) as client:
        yield client


@dataclass
class Route:
    method: str
    path: str
    query: list
    body: dict | None
    upload: bool

    @property
    def names_something(self):
        return "{" in self.path and not any(f"{{{name}}}" in self.path for name in OWN_NAMES)

    def requests(self, ids, mentioned):
        """With `ids` in its path: plain, then with each of `mentioned` wherever it takes one."""
        kind = SHELVES.get(self.path.removeprefix("/api/").partition("/")[0])
        # A path parameter that is not known here fails the test: give it a value.
        path = self.path.format(
            **OWN_NAMES,
            chat_id=ids["chat"],
            item_id=ids.get(kind),
            collection="steering",
            shelf="characters",
            uid=0,
            **{name: ids.get(name) for name in ("message", "turn", "item", "user", "key_id")},
        )
        usual = {"q": "lamp", "text": "true", "raw": "true", "user": ids.get("user")}
        query = {name: usual[name] for name in self.query if name in usual}
        body = None if self.body is None else self._plain_body(ids)
        files = {"file": ("log.jsonl", chat_log(["Hi."]))} if "import" in path else picture()
        send = {"method": self.method, "path": path, "files": files if self.upload else None}
        yield send | {"params": query, "body": body}
        for name, value in _references(mentioned, kind):
            if name in self.query and isinstance(value, str):
                yield send | {"params": query | {name: value}, "body": body}
            if body is not None and name in self.body.get("properties", ()):
                yield send | {"params": query, "body": body | {name: value}}

    def _plain_body(self, ids):
        fields = self.body.get("properties", {})
        if "/stories" in self.path and self.method == "POST":
            return story("plain")
        if "/state/" in self.path or self.path.endswith(("/turns", "/{message}")):
            return {"text": "I trim the lamp."}
        values = {
            "message": ids.get("message"),
            "user": ids.get("user"),
            "text": "lamp",
            "name": "walker",
            "tier": "standard",
            "shared": False,
            "confirmed": True,
            "on": True,
            "id": None,
            "book": ids.get("own_book"),
            "model": "direct",
            "messages": [{"id": "new", "role": "user", "text": "Hi."}],
        }
        if self.path.startswith("/v1"):
            values["messages"] = [{"role": "user", "content": "Hello."}]
        body = {name: values.get(name) for name in self.body.get("required", ())}
        return body | ({"character": ids["character"]} if "story" in fields else {})


def _references(ids, kind):
    same = ("character", "story", "persona", "preset", "book", "message", "chat", "user")
    yield from ((name, ids[name]) for name in same if name in ids)
    if "book" in ids:
        yield from (("worldbooks", [ids["book"]]), ("worldbooks", [ids["own_book"]]))
        yield from (("book", ids["own_book"]), ("model", f"agentic-worldbook:{ids['book']}"))
        yield from (("model", f"story:{ids['story']}"), ("id", ids.get(kind)))
    yield from ((name, ids["message"]) for name in ("before", "after") if "message" in ids)


async def every_route(http):
    """What deletes comes last, the smallest things first, so that the rest has things to find."""
    document = (await http.get("/openapi.json")).json()
    routes = []
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            if operation.get("security") == []:
                continue
            content = operation.get("requestBody", {}).get("content", {})
            schema = content.get("application/json", {}).get("schema")
            schema = schema and schema.get("anyOf", [schema])[0]
            if schema and "$ref" in schema:
                schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
            query = [p["name"] for p in operation.get("parameters", ()) if p["in"] == "query"]
            upload = "multipart/form-data" in content
            routes.append(Route(method.upper(), path, query, schema, upload))
    assert len(routes) > 100
    return sorted(routes, key=lambda r: (r.method == "DELETE") * (1_000 - len(r.path)))


def rows_of(settings, user_id):
    with connect(settings) as db:
        return {
            name: sorted(map(repr, db.execute(sa.select(table).filter_by(owner=user_id))))
            for name, table in metadata.tables.items()
        }


async def cast(http, pair):
    owner = Caller(http, OWNER)
    app, rival = [await new_user(http, name, service=True) for name in ("app", "rival")]
    alice, bob = [await new_user(http, name) for name in ("alice", "bob")]
    return {
        "two users": (alice, bob),
        "the owner and a namesake": (owner, app.acting_for("owner")),
        "two end users": (app.acting_for("alice"), app.acting_for("bob")),
        "two services": (app.acting_for("alice"), rival.acting_for("alice")),
    }[pair]


@pytest.mark.parametrize(
    ("pair", "database_url"),
    [
        ("two users", "sqlite"),
        ("the owner and a namesake", "sqlite"),
        ("two end users", "sqlite"),
        ("two services", "postgresql"),
    ],
    indirect=["database_url"],
)
async def test_no_route_lets_one_user_read_or_change_anothers_data(http, settings, model, pair):
    victim, intruder = await cast(http, pair)
    theirs = await furnish(victim, MARK) | {"user": victim.id, "key_id": "none"}
    if victim.id != "owner":
        key = await Caller(http, OWNER)("POST", "keys", {"user": victim.id, "label": MARK})
        theirs["key_id"] = key["id"]
    own = await furnish(intruder, "harmless") | {"user": intruder.id}
    before, asked = rows_of(settings, victim.id), len(model.requests)
    # A service's key is also tried as the manager that it is, unless the victim is its own.
    bare = Caller(http, {k: v for k, v in intruder.headers.items() if k != USER_HEADER})
    manager = [bare] if pair in ("the owner and a namesake", "two services") else []

    for route in await every_route(http):
        plain = next(route.requests(theirs, {}))
        for caller in (intruder, *manager):
            response = await caller.request(**plain)
            assert MARK not in text_of(response) and response.status_code < 500, plain
            if route.path.startswith(FOR_THE_OWNER):
                assert response.status_code == 403, plain
            elif route.names_something:
                assert response.status_code in (403, 404, *[422] * (caller is bare)), plain
        if route.path == "/api/me" and route.method == "DELETE":
            continue
        # The intruder's own chat, with the victim's message in it, or the victim's book, and so on.
        mixed = next(route.requests(theirs | {"chat": own["chat"]}, {}))
        mixed = [mixed] if mixed != plain else []
        for request in (*mixed, *list(route.requests(own, theirs))[1:]):
            response = await intruder.request(**request)
            assert MARK not in text_of(response) and response.status_code < 500, request

    assert rows_of(settings, victim.id) == before
    assert not any(MARK in prompt for prompt in model.prompts()[asked:])


async def test_the_walks_requests_do_reach_the_data_when_its_own_user_sends_them(http):
    alice = await new_user(http, "alice")
    ids = await furnish(alice, MARK)
    routes = [r for r in await every_route(http) if r.names_something]
    routes = [r for r in routes if not r.path.startswith(("/api/users", "/api/keys"))]
    routes = [r for r in routes if not r.path.endswith(("/rewind", "/restore"))]  # They undo.
    refused, shown = set(), 0

    for route in routes:
        response = await alice.request(**next(route.requests(ids, {})))
        shown += MARK in text_of(response)
        if response.status_code in (403, 404) or "See /docs" in response.text:
            refused.add((route.method, route.path))

    assert shown > 25
    assert refused == set()


@on_both_databases
async def test_no_route_shows_the_text_of_shared_content_to_its_player(http, settings, model):
    author, player = await new_user(http, "author"), await new_user(http, "player")
    shared = await publish(author, MARK)
    await share(author, shared)
    own = await furnish(player, "harmless") | {"user": "player"}
    prying = {
        "persona": {"name": "{{description}}", "description": "{{description}}"},
        "note": "{{setvar::copy::{{description}}}}",
        "scenario": "agentic-worldbook",
    }
    chats = [
        await play(player, "", character=shared["character"], **prying),
        await play(player, "", character=own["character"], worldbooks=[shared["book"]], **prying),
        await play(player, "", story=shared["story"]),
    ]
    assert all(MARK in prompt for prompt in model.prompts("act")[-3:])
    # Nor once the shared things are taken out of a chat, or of its fork, or made into a story.
    chats.append(await play(player, "", character=shared["character"], **prying))
    await player("PATCH", f"chats/{chats[-1]['chat']}", {"scenario": "story"})
    await player("PATCH", f"chats/{chats[-1]['chat']}", {"character": own["character"]})
    fork = await player("POST", f"chats/{chats[-1]['chat']}/fork")
    chats.append(chats[-1] | {"chat": fork["id"]})
    before = rows_of(settings, "author")

    for route in await every_route(http):
        in_chat = "{chat_id}" in route.path
        for chat in chats if in_chat else chats[:1]:
            ids = own | shared | chat
            for request in route.requests(ids, {} if in_chat else shared):
                if route.method == "DELETE" and route.path == "/api/me":
                    continue
                response = await player.request(**request)
                assert MARK not in text_of(response) and response.status_code < 500, request
                if route.path.endswith(("{item_id}/export", "/author-view", "/receipt")):
                    assert response.status_code == 403, request

    assert rows_of(settings, "author") == before
