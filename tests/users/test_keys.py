import pytest

from greenroom.errors import Forbidden, InvalidInput, NotFound
from greenroom.server.guard import USER_HEADER
from tests.conftest import LIA
from tests.support import everything_stored, on_both_databases
from tests.users.world import OWNER, Caller, new_user


async def test_views_share_one_engine_and_each_sees_only_its_own(room, lia):
    await room.users.create("alice")
    alice = await room.for_user("alice")
    chat = await alice.start_chat((await alice.characters.create(LIA)).id)
    await chat.send("Hello.")

    assert alice.door is room.door and alice.models is room.models
    assert [line.user for line in await alice.ledger()] == ["alice"]
    assert await room.chats() == [] and await room.ledger() == []
    for wrong in (room.chat(chat.id), alice.start_chat(lia), room.for_user("nobody")):
        with pytest.raises(NotFound):
            await wrong
    for owners in (alice.for_user("alice"), alice.reconnect(room.settings)):
        with pytest.raises(Forbidden):
            await owners


@pytest.mark.parametrize("name", ["owner", "Owner", "app:alice", "", "a b", "(erased)", "a\n"])
async def test_a_name_that_could_pass_for_another_user_is_refused(room, name):
    with pytest.raises(InvalidInput, match="lower-case"):
        await room.users.create(name)


@on_both_databases
async def test_a_key_is_stored_hashed_and_revoking_it_holds_on_every_server(http, second, settings):
    owner, alice = Caller(http, OWNER), await new_user(http, "alice")
    secret = alice.headers["Authorization"].split()[1]
    assert (await alice.at(second)("GET", "me"))["id"] == "alice"
    assert secret[4:-4] not in everything_stored(settings)
    [key] = (await owner("GET", "keys?user=alice"))["keys"]
    assert key["ending"] == secret[-4:] and secret not in str(key)

    await owner("DELETE", f"keys/{key['id']}")

    assert [await alice.at(server).status("GET", "me") for server in (second, http)] == [401, 401]
    refusal = (await alice.request("GET", "/v1/models")).json()["error"]
    assert refusal["type"] == "authentication_error"


async def test_a_service_must_name_its_end_user_by_header_or_in_the_body(http):
    app = await new_user(http, "app", service=True, tier="slow")
    turn = {"model": "direct", "messages": [{"role": "user", "content": "Hello."}]}
    for method, path, body in (("GET", "chats", None), ("POST", "/v1/chat/completions", turn)):
        response = await app.request(method, path, body)
        assert response.is_client_error and USER_HEADER in response.text

    await app("POST", "/v1/chat/completions", turn | {"user": "张三/7"})

    same = app.acting_for("张三/7")
    assert len((await same("GET", "chats"))["chats"]) == 1
    assert (await app.acting_for("李四")("GET", "chats"))["chats"] == []
    assert (await app("GET", "users/app:张三/7"))["tier"] == "slow"
    assert await app.acting_for("").status("GET", "chats") == 422
    assert await app.acting_for("(erased)").status("GET", "chats") == 422


async def test_a_header_that_names_another_user_is_never_ignored(http):
    alice, _ = await new_user(http, "alice"), await new_user(http, "bob")
    owner = Caller(http, OWNER)

    assert await alice.acting_for("bob").status("GET", "me") == 403
    assert await owner.acting_for("nobody").status("GET", "me") == 404
    assert (await owner.acting_for("bob")("GET", "me"))["id"] == "bob"
    assert await owner.acting_for("bob").status("GET", "/metrics") == 403


async def test_a_service_manages_only_its_own_end_users_and_a_user_nobody(http):
    app, alice = await new_user(http, "app", service=True), await new_user(http, "alice")
    await app("POST", "users", {"name": "alice", "tier": "slow"})
    key = await app("POST", "keys", {"user": "app:alice"})

    direct = Caller(http, {"Authorization": f"Bearer {key['secret']}"})
    assert (await direct("GET", "me"))["limits"]["turns_per_minute"] == 2
    assert [user["id"] for user in (await app("GET", "users"))["users"]] == ["app:alice"]
    assert await app.status("POST", "users", {"name": "alice"}) == 409
    assert await app.status("POST", "users", {"name": "inner", "service": True}) == 403
    assert await app.status("PATCH", "users/app", {"tier": "slow"}) == 404
    assert await app.status("PATCH", "users/app:alice", {"tier": "owner"}) == 422
    for nobody in (alice, direct, app.acting_for("alice")):
        assert await nobody.status("PATCH", "users/app:alice", {"tier": "standard"}) == 403


async def test_a_route_that_nobody_has_opened_to_users_is_the_owners(http):
    alice = await new_user(http, "alice")
    assert await alice.status("GET", "something-new") == 403
    assert await Caller(http, OWNER).status("GET", "something-new") == 404


async def test_a_chats_modules_are_told_its_users_tier(room):
    await room.users.create("alice", tier="slow")
    alice = await room.for_user("alice")
    chat = await alice.start_chat((await alice.characters.create(LIA)).id)
    assert (await chat.play()).tier == "slow"
    await room.users.set_tier("alice", "thrifty")
    assert (await chat.play()).tier == "thrifty"
