import pytest

from greenroom.errors import KeyRefused, SetupError
from greenroom.models.remote.profiles import load_profile, profile_names
from greenroom.testing.server import Plain, ScriptedServer
from tests.models.calls import answer_of, model_at

PROPS = {"default_generation_settings": {"n_ctx": 2048}}
LOADED = {"id": "scripted", "config": {"context_length": 3000}}


async def info_of(server, **endpoint):
    async with model_at(server.url, **endpoint) as model:
        return await model.info()


@pytest.mark.parametrize(
    ("routes", "window", "local", "can_prefill"),
    [
        ({}, 8192, False, False),
        ({"/props": PROPS}, 2048, True, True),
        ({"/props": PROPS, "/api/extra/true_max_context_length": {"value": 999}}, 999, True, False),
        ({"/api/v1/models": {"models": [{"loaded_instances": [LOADED]}]}}, 3000, True, False),
        ({"/v1/models": {"data": [{"id": "scripted", "max_model_len": 5000}]}}, 5000, False, True),
    ],
)
async def test_a_server_is_recognised_by_its_answers(server, routes, window, local, can_prefill):
    server.routes.update({path: Plain(body) for path, body in routes.items()})
    info = await info_of(server)
    assert (info.window, info.local, info.can_prefill) == (window, local, can_prefill)


@pytest.mark.parametrize(
    "reply", [Plain({"data": [{"id": "any"}]}), Plain("<html>"), Plain("", 404), Plain("", 500)]
)
async def test_a_server_that_tells_nothing_has_no_window_and_still_answers(server, reply):
    server.routes = {"*": reply}
    server.expect("Yes.")
    assert (await info_of(server, name="any")).window is None
    assert (await answer_of(server, name="any")).text == "Yes."


async def test_a_set_window_wins(server):
    server.routes["/props"] = Plain(PROPS)
    assert (await info_of(server, context_tokens=1234)).window == 1234


async def test_the_server_is_asked_only_once(server):
    async with model_at(server.url) as model:
        assert (await model.info()).name == model.name == "scripted"
        asked = len(server.received)
        await model.info()
    assert len(server.received) == asked


async def test_several_models_are_listed_for_the_user_to_choose(server):
    server.routes["/v1/models"] = Plain({"data": [{"id": "small"}, {"id": "large"}]})
    with pytest.raises(SetupError, match=r"GREENROOM_MODEL .*small, large"):
        await info_of(server)


async def test_a_wrong_key_is_not_mistaken_for_an_empty_model_list():
    async with ScriptedServer(key="right") as server:
        with pytest.raises(KeyRefused):
            await info_of(server, key="wrong")


@pytest.mark.parametrize("ending", ["", "/", "/v1/", "/v1/chat/completions"])
async def test_the_url_may_be_pasted_in_its_usual_forms(server, ending):
    async with model_at(server.url.removesuffix("/v1") + ending) as model:
        assert (await model.info()).name == "scripted"


async def test_tokens_are_counted_where_the_server_can(server):
    server.routes["/tokenize"] = lambda body: Plain({"tokens": body["content"].split()})
    async with model_at(server.url, provider="llama.cpp") as model:
        assert await model.count_tokens("one {name} three") == 3
    async with model_at(server.url) as model:
        assert await model.count_tokens("one") is None


@pytest.mark.parametrize("provider", profile_names())
def test_every_profile_is_valid_and_has_a_source_for_its_window(provider):
    profile = load_profile(provider)
    assert profile.window or profile.window_at
