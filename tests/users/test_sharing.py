import pytest

from tests.support import everything_stored, on_both_databases
from tests.users.world import OWNER, Caller, new_user, play, publish, share

MARK = "zq7secret"


async def listed(user, ids):
    shelves = ("characters", "worldbooks", "stories")
    found = {item["id"] for shelf in shelves for item in (await user("GET", shelf))[shelf]}
    return {kind for kind, id_ in ids.items() if id_ in found}


async def test_a_shared_character_is_listed_and_played_with_its_book_but_not_read(http, model):
    owner, alice = Caller(http, OWNER), await new_user(http, "alice")
    ids = await publish(owner, MARK)
    assert await listed(alice, ids) == set()

    await share(owner, ids)

    assert await listed(alice, ids) == {"character", "book", "story"}
    path = f"characters/{ids['character']}"
    shown = await alice("GET", path)
    assert shown["value"] is None and shown["item"]["shared"] and not shown["item"]["mine"]
    assert await alice.status("GET", f"{path}/avatar") == 200
    assert await alice.status("PATCH", path, {"name": "Mine"}) == 403
    chat = await play(alice, "", character=ids["character"], scenario="agentic-worldbook")
    assert f"Inner {MARK}" in model.prompts("act")[-1]
    receipt = await alice("GET", f"chats/{chat['chat']}/turns/latest/receipt")
    assert receipt["calls"] and len(receipt["modules"]["worldbook"]["fired"]) == 2

    own = await play(owner, "", character=ids["character"], scenario="agentic")
    assert MARK in str(await owner("GET", f"chats/{own['chat']}/turns/latest/receipt?text=true"))


async def test_sharing_stays_within_a_service_unless_the_owner_does_it(http):
    app, rival = [await new_user(http, name, service=True) for name in ("app", "rival")]
    alice, bob = [await new_user(http, name) for name in ("alice", "bob")]
    viewers = [app.acting_for("reader"), rival.acting_for("reader"), bob]
    for author, expected in (
        (app.acting_for("studio"), [True, False, False]),
        (alice, [False, False, True]),
        (Caller(http, OWNER), [True, True, True]),
    ):
        ids = await publish(author, MARK)
        await share(author, ids)
        assert [bool(await listed(viewer, ids)) for viewer in viewers] == expected


async def test_a_bundled_storys_secrets_are_the_owners(http):
    alice = await new_user(http, "alice")
    chat = await play(alice, "", story="north-tower")
    assert await alice.status("GET", f"chats/{chat['chat']}/author-view") == 403
    assert await alice.status("GET", "stories/north-tower/export") == 403
    assert await Caller(http, OWNER).status("GET", "stories/north-tower/export") == 200


@on_both_databases
@pytest.mark.parametrize("ending", ["unshared", "deleted", "erased"])
async def test_chats_go_on_as_they_were_when_their_content_is_taken_back(http, model, ending):
    author, alice = await new_user(http, "author"), await new_user(http, "alice")
    ids = await publish(author, MARK)
    await share(author, ids)
    lore = {"worldbooks": [ids["book"]], "scenario": "agentic-worldbook"}
    chat = await play(alice, "", character=ids["character"], **lore)
    tale = await play(alice, "", story=ids["story"])
    paths = [f"characters/{ids['character']}", f"stories/{ids['story']}"]
    books = [f"worldbooks/{ids[name]}" for name in ("book", "own_book")]

    assert await author.status("DELETE", books[1]) == 409  # The shared character brings it.

    if ending == "unshared":
        await share(author, ids, False)
        await author("PATCH", paths[0], {"description": "Now private."})
        for book in books:
            await author("PATCH", f"{book}/entries/0", {"content": "Now private."})
    else:
        for path in [*paths, *books] if ending == "deleted" else ["me"]:
            await author("DELETE", path)

    for played in (tale, chat):
        await alice("POST", f"chats/{played['chat']}/turns", {"text": "And then?"})
        assert (
            await alice.status("GET", f"chats/{played['chat']}/turns/latest/receipt?text=1") == 403
        )
    prompt = model.prompts("act")[-1]
    assert all(f"{part} {MARK}" in prompt for part in ("Description", "Inner", "Outer"))
    assert "Now private." not in prompt
    assert await listed(alice, ids) == set()
    kept = await alice("GET", f"chats/{chat['chat']}")
    assert await alice.status("GET", f"characters/{kept['character']}/export") == 404
    assert await alice.status("POST", "chats", {"character": kept["character"]}) == 404
    await alice("PATCH", f"chats/{chat['chat']}", {"note": "Still mine."})


@on_both_databases
async def test_the_copy_that_chats_went_on_with_goes_when_its_last_player_does(http, settings):
    author, alice = await new_user(http, "author"), await new_user(http, "alice")
    ids = await publish(author, MARK)
    await share(author, ids)
    await play(alice, "", character=ids["character"], worldbooks=[ids["book"]], scenario="agentic")
    await author("DELETE", "me")
    assert MARK in everything_stored(settings)

    await alice("DELETE", "me")

    assert MARK not in everything_stored(settings)
