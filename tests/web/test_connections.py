"""What saving a connection does to keys and to the settings file. No browser is needed."""

import sys
import tomllib
from contextlib import asynccontextmanager

import pytest

from greenroom import Greenroom, Settings
from greenroom.engine.connections import Connections, ModelChoice
from greenroom.errors import Conflict, SetupError
from greenroom.testing.server import ScriptedServer

KEY = "sk-the-stored-secret"
OLD, NEW = "http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1"


@asynccontextmanager
async def opened(home, text, **environment):
    (home / "settings.toml").write_text(text, "utf-8-sig")
    async with Greenroom(Settings.load(home, environment)) as room:
        yield room, Connections(room, environment)


def stored(url=OLD):
    return f'[model]\nurl = "{url}"\nkey = "{KEY}"\nname = "one"\n'


def choice(url, **fields):
    return ModelChoice(provider="generic", url=url, **fields)


def saved(home):
    return tomllib.loads((home / "settings.toml").read_text("utf-8-sig"))


async def test_a_stored_key_goes_only_to_the_server_that_it_was_stored_for(tmp_path):
    async with (
        ScriptedServer(key=KEY) as own,
        ScriptedServer() as other,
        opened(tmp_path, stored(own.url)) as (room, connections),
    ):
        other.always("Hello.")
        assert [m.name for m in await connections.models(choice(own.url))] == ["scripted"]

        await connections.models(choice(other.url))
        await connections.test(choice(other.url))
        await connections.save(choice(other.url))

        assert {line.purpose for line in await room.ledger()} == {"probe"}
    assert other.received and KEY not in repr([dict(r.headers) for r in other.received])
    assert saved(tmp_path) == {"model": {"url": other.url}}


@pytest.mark.parametrize(
    "url", [f"{OLD}?key={KEY}", f"http://me:{KEY}@127.0.0.1:1/v1", f"http://127.0.0.1:1/{KEY}/v1"]
)
async def test_a_secret_in_the_address_is_kept_and_never_shown(tmp_path, url):
    async with opened(tmp_path, stored(url)) as (_, connections):
        shown = connections.current()
        after = await connections.save(choice(shown.url, model="two"))

    assert shown.has_key and KEY not in repr([shown, after])
    assert saved(tmp_path) == {"model": {"url": url, "key": KEY, "name": "two"}}


async def test_saving_keeps_the_rest_of_the_file_and_makes_it_private(tmp_path):
    text = f"# My own words.\nreply_tokens = 99\n{stored()}reasoning = true\n"
    async with opened(tmp_path, text) as (room, connections):
        await connections.save(choice(OLD, model="two", helper_model="small"))

        assert (room.models.actor.name, room.models.helper.name) == ("two", "small")
        assert Settings.load(tmp_path, {}) == room.settings
    path = tmp_path / "settings.toml"
    assert "# My own words." in path.read_text() and room.settings.model.reasoning
    assert sys.platform == "win32" or path.stat().st_mode & 0o077 == 0


async def test_a_fallbacks_key_does_not_follow_the_actor_to_another_server(tmp_path):
    text = f'{stored()}[fallback_model]\nname = "spare"\nkey = "sk-the-spare-key"\n'
    async with opened(tmp_path, text) as (_, connections):
        await connections.save(choice(NEW, model="two"))

    fallback = {"url": OLD, "name": "spare", "key": "sk-the-spare-key"}
    assert saved(tmp_path)["fallback_model"] == fallback


async def test_what_the_environment_sets_is_named_and_is_neither_changed_nor_copied(tmp_path):
    environment = {"GREENROOM_MODEL_KEY": KEY}
    async with opened(tmp_path, f'[model]\nurl = "{OLD}"\n', **environment) as (_, connections):
        assert connections.current().overridden == ["GREENROOM_MODEL_KEY"]
        with pytest.raises(Conflict, match="GREENROOM_MODEL_KEY"):
            await connections.save(choice(NEW, key=KEY))

        await connections.save(choice(OLD, model="two"))

    assert saved(tmp_path) == {"model": {"url": OLD, "name": "two"}}


async def test_a_choice_that_cannot_work_saves_nothing(tmp_path):
    async with opened(tmp_path, stored()) as (_, connections):
        with pytest.raises(SetupError, match="not a web address"):
            await connections.save(choice("my server"))

    assert saved(tmp_path) == tomllib.loads(stored())


async def test_going_back_to_the_built_in_model_forgets_the_server(tmp_path):
    async with opened(tmp_path, f'helper_model = "small"\n{stored()}') as (_, connections):
        now = await connections.save(ModelChoice(provider="builtin"))

    assert (now.provider, now.has_key) == ("builtin", False)
    assert saved(tmp_path) == {"model": {}}
