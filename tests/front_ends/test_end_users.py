import pytest

from tests.front_ends.tavern import Tavern, post, unique
from tests.serving import client_for


@pytest.fixture
async def app(http):
    """A client with a service's key."""
    service = (await http.post("/api/users", json={"name": "app", "service": True})).json()
    key = (await http.post("/api/keys", json={"user": service["id"]})).json()
    async with client_for(str(http.base_url), key["secret"]) as client:
        yield client


@pytest.mark.parametrize(
    ("key", "headers"), [("service", {}), ("service", {"X-Greenroom-Chat": "same"}), ("owner", {})]
)
async def test_another_end_user_with_the_same_history_inherits_nothing(
    http, app, model, replies, key, headers
):
    client = app if key == "service" else http
    ann, bob = (Tavern(client, window=3, user=name, headers=headers) for name in ("ann", "bob"))
    await ann.say("The word is xylem.", unique(1), unique(2))
    assert "xylem" in model.prompts("act")[-1]
    bob.lines = list(ann.lines)

    await bob.say(unique(3))

    assert bob.chat != ann.chat
    assert "xylem" not in model.prompts("act")[-1]


async def test_two_people_on_one_key_cannot_share_a_chats_name(http, replies):
    named = {"headers": {"X-Greenroom-Chat": "1"}}
    ann = Tavern(http, user="ann", **named)
    await ann.say(unique(1))

    response = await post(http, ann.messages()[:-1], user="bob", **named)

    assert response.status_code == 409
    assert "another `user`" in response.json()["error"]["message"]


async def test_a_service_lists_models_without_naming_anybody(app):
    listed = (await app.get("/v1/models")).json()["data"]

    assert "story:north-tower" in [model["id"] for model in listed]


async def test_an_end_user_plays_a_shared_story_and_cannot_read_it(app, model, replies):
    model.always("story_intent", "{}")
    tavern = Tavern(app, model="story:north-tower", user="ann")

    await tavern.say("I wait.")

    as_ann = {"X-Greenroom-User": "ann"}
    secrets = await app.get(f"/api/chats/{tavern.chat}/author-view", headers=as_ann)
    assert secrets.status_code == 403
