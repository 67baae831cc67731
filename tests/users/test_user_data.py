import io
import zipfile

from tests.support import everything_stored, on_both_databases
from tests.users.test_every_route import rows_of
from tests.users.world import OWNER, Caller, furnish, new_user, text_of

MARK = "zq7secret"


async def test_an_export_holds_all_of_a_users_data_in_files_that_can_be_imported(http):
    alice, bob = await new_user(http, "alice"), await new_user(http, "bob")
    ids = await furnish(alice, MARK)
    await furnish(Caller(http, OWNER), "elsewhere")
    await alice("POST", f"chats/{ids['chat']}/rewind")

    response = await alice.request("GET", "me/export")

    everything = text_of(response)
    parts = ("Description", "Inner", "Outer", "Secret", "Mirrored", "Steer", "I light the lamp.")
    assert [part for part in parts if f"{part} {MARK}" not in everything] == []
    assert "elsewhere" not in everything
    archive = zipfile.ZipFile(io.BytesIO(response.content))
    folders = {name.split("/")[0] for name in archive.namelist()}
    assert folders >= {"personas", "presets", "ledger", "user.json"}
    kinds = set()
    for name in archive.namelist():
        if name.startswith(("char", "world", "stories", "chats")) and "/details/" not in name:
            kinds.add((await bob("POST", "import", files={"file": archive.read(name)}))["kind"])
    assert kinds == {"character", "worldbook", "story", "chat"}


@on_both_databases
async def test_erasing_leaves_no_trace_of_a_user_but_keeps_the_bill(http, settings):
    app = await new_user(http, "app", service=True)
    gone, stays = app.acting_for("leaver-zq7"), app.acting_for("stayer")
    await furnish(gone, MARK)
    await furnish(stays, "harmless")
    others, bill = rows_of(settings, stays.id), (await app("GET", "billing/calls"))["calls"]

    await app("DELETE", f"users/{gone.id}")

    assert not any(rows_of(settings, gone.id).values())
    assert "zq7" not in everything_stored(settings)
    assert rows_of(settings, stays.id) == others
    after = (await app("GET", "billing/calls"))["calls"]
    assert [line["input_tokens"] for line in after] == [line["input_tokens"] for line in bill]
    assert {line["user"] for line in after} == {"app:(erased)", "app:stayer"}


async def test_a_service_goes_with_its_end_users_and_its_successor_inherits_nothing(http, settings):
    owner, app = Caller(http, OWNER), await new_user(http, "app", service=True)
    await furnish(app.acting_for("alice"), MARK)

    await owner("DELETE", "users/app")

    assert await app.status("GET", "users") == 401
    assert MARK not in everything_stored(settings)
    successor = await new_user(http, "app", service=True)
    assert (await successor("GET", "billing/calls"))["calls"] == []
    assert (await successor("GET", "users"))["users"] == []
    assert await owner.status("DELETE", "me") == 422
