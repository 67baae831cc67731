import pytest

from greenroom import Card, Greenroom, Settings
from greenroom.errors import SetupError
from greenroom.testing.server import Plain, ScriptedServer


def load(home, text="", **variables):
    (home / "settings.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    return Settings.load(home, {f"GREENROOM_{k.upper()}": v for k, v in variables.items()})


def test_the_environment_wins_over_the_file_and_the_file_over_defaults(tmp_path):
    file = 'reply_tokens = 111\ndaily_tokens = 5\n[model]\nname = "filed"\ncontext_tokens = 4096'
    settings = load(tmp_path, file, reply_tokens="222", model="chosen", context_tokens="")

    assert (settings.reply_tokens, settings.daily_tokens, settings.budget_tokens) == (222, 5, 16384)
    assert (settings.model.name, settings.model.context_tokens) == ("chosen", 4096)


@pytest.mark.parametrize("table", ["model", "embedder"])
def test_a_stored_key_does_not_follow_the_environment_to_another_server(tmp_path, table):
    def key_sent_to(url):
        file = f'[{table}]\nurl = "http://127.0.0.1:1/v1"\nkey = "secret"'
        return getattr(load(tmp_path, file, **{f"{table}_url": url}), table).key

    assert key_sent_to("http://127.0.0.1:2/v1") is None
    assert key_sent_to("http://127.0.0.1:1/v1 ") is not None


def test_nor_does_the_key_of_a_helper_on_the_actors_server(tmp_path):
    file = '[model]\nurl = "http://127.0.0.1:1/v1"\n[helper_model]\nname = "small"\nkey = "secret"'

    assert load(tmp_path, file, model_url="http://127.0.0.1:2/v1").helper_model.key is None


@pytest.mark.parametrize(
    ("file", "variables", "named"),
    [
        ("", {"context_tokens": "lots"}, "GREENROOM_CONTEXT_TOKENS"),
        ('[model]\nkye = "secret"', {}, "model.kye"),
        ("reply_tokens = = 1", {}, "line 1"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, file, variables, named):
    with pytest.raises(SetupError, match=named) as refused:
        load(tmp_path, file, **variables)
    assert "secret" not in str(refused.value)


def test_a_key_with_no_server_is_an_error_and_not_the_built_in_model(tmp_path):
    with pytest.raises(SetupError, match="GREENROOM_MODEL_URL"):
        Greenroom(load(tmp_path, model_key="secret"))


async def test_helper_and_fallback_models_are_on_the_actors_server_unless_they_name_one(tmp_path):
    async with ScriptedServer(key="k") as provider:
        provider.expect(Plain({"error": "down"}, 500), "From the fallback.")
        file = 'scenario = "direct"\n[recovery]\nretries = 0\n[fallback_model]\nname = "spare"'
        names = {"model": "big", "helper_model": "small", "context_tokens": "8192"}
        async with Greenroom(
            load(tmp_path, file, model_url=provider.url, model_key="k", **names)
        ) as room:
            chat = await room.start_chat((await room.characters.create(Card(name="Lia"))).id)
            result = await chat.send("Hello?")
            assert room.models.helper.name == "small"

    assert [request["model"] for request in provider.requests] == ["big", "spare"]
    assert (result.text, result.receipt.model) == ("From the fallback.", "spare")
