import time

import pytest

from greenroom import Greenroom, Settings
from greenroom.errors import CapReached
from tests.conftest import LIA
from tests.support import on_both_databases
from tests.users.world import OWNER, Caller, new_user


async def turns_path(user):
    character = await user("POST", "characters", {"name": "Lia"})
    return f"chats/{await user.start(character=character['id'])}/turns"


@on_both_databases
async def test_turns_are_counted_across_servers_and_a_refusal_says_when_to_retry(http, second):
    alice, bob = [await new_user(http, name, tier="slow") for name in ("alice", "bob")]
    path = await turns_path(alice)
    alice.headers["Idempotency-Key"] = "first"
    first = await alice("POST", path, {"text": "One."})
    again = Caller(second, dict(alice.headers))
    del alice.headers["Idempotency-Key"]
    await alice.at(second)("POST", path, {"text": "Two."})

    refused = await alice.request("POST", path, {"text": "Three.", "stream": True})

    assert refused.status_code == 429 and 1 <= int(refused.headers["Retry-After"]) <= 60
    assert "2 turns a minute" in refused.json()["detail"]
    assert "Three." not in (await alice.request("GET", path.replace("turns", "messages"))).text
    assert (await again("POST", path, {"text": "One."}))["message"] == first["message"]
    await bob("POST", await turns_path(bob), {"text": "One."})


async def test_the_count_of_turns_starts_again_after_a_minute(room, monkeypatch):
    await room.users.create("alice", tier="slow")
    alice = await room.for_user("alice")
    chat = await alice.start_chat((await alice.characters.create(LIA)).id)
    for text in ("One.", "Two."):
        await chat.send(text)
    with pytest.raises(CapReached):
        await chat.send("Three.")

    clock = time.time
    monkeypatch.setattr(time, "time", lambda: clock() + 61)

    assert (await chat.send("Three.")).text


@on_both_databases
async def test_a_tiers_tokens_run_out_for_that_user_alone_until_the_tier_changes(http, second):
    alice, bob = [await new_user(http, name, tier="thrifty") for name in ("alice", "bob")]
    path = await turns_path(alice)
    await alice("POST", path, {"text": "One."})

    turn = {"model": "direct", "messages": [{"role": "user", "content": "Hello."}], "stream": True}
    for request in ((path, {"text": "Two.", "stream": True}), ("/v1/chat/completions", turn)):
        refused = await alice.at(second).request("POST", *request)
        assert refused.status_code == 429 and 0 < int(refused.headers["Retry-After"]) <= 86_400

    assert (await alice("GET", "me"))["tokens_today"] > 0
    await bob("POST", await turns_path(bob), {"text": "One."})
    await Caller(http, OWNER)("PATCH", "users/alice", {"tier": "standard"})
    await alice.at(second)("POST", path, {"text": "Two."})


async def test_the_servers_daily_cap_counts_all_users_together(settings, model):
    async with Greenroom(Settings(**dict(settings) | {"daily_tokens": 1}), model=model) as room:
        chats = []
        for name in ("alice", "bob"):
            view = room.view(await room.users.create(name))
            chats.append(await view.start_chat((await view.characters.create(LIA)).id))
        await chats[0].send("One.")
        with pytest.raises(CapReached, match="server's daily cap"):
            await chats[1].send("One.")


async def test_a_flood_of_requests_is_refused_for_that_end_user_alone(http):
    app = await new_user(http, "app", service=True, tier="quiet")
    statuses = [await app.acting_for("alice").status("GET", "chats") for _ in range(4)]
    assert statuses == [200, 200, 200, 429]
    assert await app.acting_for("bob").status("GET", "chats") == 200


@on_both_databases
async def test_the_ledger_is_paged_and_added_up_for_whoever_manages_its_users(http):
    owner, app = Caller(http, OWNER), await new_user(http, "app", service=True)
    alice, apple = await new_user(http, "alice"), await new_user(http, "apple", service=True)
    for user, turns in ((app.acting_for("a"), 3), (app.acting_for("b"), 2), (alice, 1)):
        path = await turns_path(user)
        for number in range(turns):
            await user("POST", path, {"text": f"Turn {number}."})

    lines, page = [], {"next": "z"}
    while page["next"]:
        page = await app("GET", "billing/calls", params={"limit": 2, "before": page["next"]})
        lines += page["calls"]

    assert [line["user"] for line in lines] == ["app:b"] * 2 + ["app:a"] * 3
    first = await app("GET", "billing/totals?limit=1")
    rest = await app("GET", "billing/totals", params={"after": first["next"]})
    spent = {t["user"]: t["spent"][0] for t in first["totals"] + rest["totals"]}
    assert {user: total["calls"] for user, total in spent.items()} == {"app:a": 3, "app:b": 2}
    assert spent["app:b"]["input_tokens"] == sum(line["input_tokens"] for line in lines[:2])
    assert len((await owner("GET", "billing/calls?since=2020-01-01T00:00:00Z"))["calls"]) == 6
    for caller, query in ((owner, "until=1600000000"), (app, "user=alice"), (apple, "")):
        assert (await caller("GET", f"billing/calls?{query}"))["calls"] == []
    assert await alice.status("GET", "billing/calls") == 403
    assert len((await alice("GET", "ledger"))["calls"]) == 1
