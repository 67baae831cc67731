from tests.front_ends.tavern import Tavern, unique
from tests.serving import client_for


async def test_another_end_user_with_the_same_history_inherits_nothing(http, model, replies):
    service = (await http.post("/api/users", json={"name": "app", "service": True})).json()
    key = (await http.post("/api/keys", json={"user": service["id"]})).json()
    async with client_for(str(http.base_url), key["secret"]) as app:
        for headers in ({}, {"X-Greenroom-Chat": "same"}):
            ann, bob = (
                Tavern(app, window=3, user=name, headers=headers) for name in ("ann", "bob")
            )
            await ann.say("The word is xylem.", unique(1), unique(2))
            assert "xylem" in model.prompts("act")[-1]
            bob.lines = list(ann.lines)

            await bob.say(unique(3))

            assert bob.chat != ann.chat
            assert "xylem" not in model.prompts("act")[-1]
