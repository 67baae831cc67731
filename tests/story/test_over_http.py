"""Both bundled stories through HTTP, with every module, on a model that knows nothing of them."""

import json
import random
import tomllib
from contextlib import asynccontextmanager

import pytest

from greenroom import Greenroom
from greenroom.models.endpoint import Endpoint
from greenroom.samples.stories import story_files
from greenroom.testing.server import Plain, ScriptedServer
from tests.serving import serving

PROSE = "The lamp gutters, and somebody clears their throat."
DOWN = Plain({"error": {"message": "Out of order."}}, 500)
MOST_HELPER_CALLS_A_TURN = 14


def filled(schema, root):
    if "$ref" in schema:
        return filled(root["$defs"][schema["$ref"].rsplit("/", 1)[1]], root)
    if "enum" in schema or "anyOf" in schema:
        return schema["enum"][0] if "enum" in schema else filled(schema["anyOf"][0], root)
    if schema["type"] == "object":
        return {name: filled(part, root) for name, part in schema["properties"].items()}
    if schema["type"] == "array":
        return [filled(schema["items"], root)]
    return {"string": "Some words.", "boolean": True}.get(schema["type"], 1)


def filling(body):
    schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
    return json.dumps(filled(schema, schema)) if schema else PROSE


HELPERS = {"prose": PROSE, "filling": filling, "down": DOWN}


class Game:
    def __init__(self, server, client, chat):
        self.server, self.client, self.url = server, client, f"/api/chats/{chat}"

    async def post(self, route, **body):
        """Gives the answer, and how many helper calls came before the Actor's."""
        since = len(self.server.requests)
        response = await self.client.post(f"{self.url}/{route}", json=body)
        assert response.is_success, response.text
        models = [request["model"] for request in self.server.requests[since:]]
        return response.json() if response.content else None, [*models, "lark"].index("lark")

    async def state(self):
        return (await self.client.get(f"{self.url}/state")).json()


@asynccontextmanager
async def playing(settings, story, helper):
    async with ScriptedServer(name="lark", window=32_000) as server:
        server.always(lambda body: PROSE if body["model"] == "lark" else helper)
        models = {
            "model": Endpoint(url=server.url, name="lark"),
            "helper_model": Endpoint(name="wren"),
        }
        async with Greenroom(settings.model_copy(update=models)) as room, serving(room) as client:
            chat = (await client.post("/api/chats", json={"story": story})).json()
            yield Game(server, client, chat["id"])


def never_shown(story):
    fields = tomllib.loads(dict(story_files())[f"{story.replace('-', '_')}.toml"].decode())
    truths = [truth["text"] for truth in fields["truths"] if truth.get("secret")]
    return [*truths, *(member["secret"] for member in fields["cast"].values())]


@pytest.mark.parametrize("helper", HELPERS)
@pytest.mark.parametrize("story", ["north-tower", "fog-ferry"])
async def test_a_long_game_waits_for_no_helper_but_the_intent(settings, story, helper):
    chance = random.Random(story + helper)
    async with playing(settings, story, HELPERS[helper]) as game:
        shown = [(await game.client.get("/api/stories")).json()]
        choices = (await game.state())["story"]["choices"]
        for number in range(1, 33):
            since = len(game.server.requests)
            await game.post("wait")
            if choices and number % 4:
                result, waited = await game.post("turns", choice=chance.choice(choices)["id"])
                assert waited == 0
            else:
                result, waited = await game.post("turns", text="What was that noise?")
                repairs = helper == "prose"
                assert waited == (1 + repairs if choices else 0)
            assert len(game.server.requests) - since - 1 <= MOST_HELPER_CALLS_A_TURN
            state, choices = await game.state(), result["choices"]
            assert (state["story"]["turn"], state["story"]["choices"]) == (number, choices)
            assert bool(choices) != bool(state["story"]["ending"])
            if number % 8 == 3:
                _, waited = await game.post("regenerate")
                assert (waited, (await game.state())["story"]) == (0, state["story"])
            shown += [result, state]

        shown += [request for request in game.server.requests if request["model"] == "lark"]
        assert [secret for secret in never_shown(story) if secret in repr(shown)] == []


async def test_a_failed_actor_leaves_the_whole_state_as_it_was(settings):
    async with playing(settings, "north-tower", filling) as game:
        result, _ = await game.post("turns", text="I go to the archive.")
        await game.post("wait")
        before, choice = await game.state(), result["choices"][0]["id"]
        game.server.expect(DOWN)

        failed = await game.client.post(f"{game.url}/turns", json={"choice": choice})
        await game.post("wait")

        assert (failed.is_server_error, await game.state()) == (True, before)
        retried, waited = await game.post("turns", choice=choice)
        assert (waited, retried["receipt"]["modules"]["story"]["turn"]) == (0, 2)
