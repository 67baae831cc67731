from greenroom.errors import KeyRefused
from greenroom.models.endpoint import Endpoint, connect
from greenroom.models.probe import probe
from greenroom.testing import ScriptedModel
from greenroom.testing.server import ScriptedServer, Streamed


async def test_a_capable_model_passes_every_check():
    call = {"choices": [{"delta": {"tool_calls": [{"function": {"name": "roll_die"}}]}}]}
    async with ScriptedServer() as server:
        server.expect(Streamed(["A ", "light."]), '{"colour": "green", "locked": true}')
        server.expect(Streamed([call], finish="tool_calls"))
        provider = connect(Endpoint(url=server.url))
        try:
            report = await probe(provider)
        finally:
            await provider.close()
    assert [check.ok for check in report.checks] == [True] * 5
    assert server.requests[2]["tools"][0]["function"]["name"] == "roll_die"


async def test_each_shortcoming_comes_with_its_fix():
    model = ScriptedModel(window=None)
    model.always("probe", "Prose.")
    report = await probe(model)
    failed = {check.name: check.detail for check in report.checks if not check.ok}
    assert report.ok and failed.keys() == {"window", "streaming", "json", "tools"}
    assert "GREENROOM_CONTEXT_TOKENS" in failed["window"]
    assert "GREENROOM_HELPER_MODEL" in failed["json"]


async def test_a_refused_key_ends_the_probe():
    model = ScriptedModel()
    model.expect("probe", KeyRefused("Wrong key."))
    report = await probe(model)
    assert not report.ok
    assert [check.detail for check in report.checks] == ["Wrong key."]
