import asyncio
import shutil
import signal
import socket
import sys
from contextlib import aclosing
from urllib.parse import urlsplit

import httpx
import psutil
import pytest

from greenroom.errors import ContextOverflow, ProviderError, SetupError
from greenroom.models.request import PromptMessage, Request, Samplers
from tests.models.builtin import tiny_llama
from tests.models.builtin.processes import python

# Holds random weights to readable text, and lasts until something stops it.
ENDLESS = {"type": "array", "items": {"const": "on and on"}, "minItems": 1000}


def ask(text="Hello", max_tokens=4, **options):
    return Request("act", "Be brief.", (PromptMessage("user", text),), max_tokens, **options)


def count(max_tokens=4):
    return ask(max_tokens=max_tokens, schema=ENDLESS, samplers=Samplers(seed=1))


async def answer(model, request):
    return "".join([chunk.content async for chunk in model.stream(request)])


def ports():
    return {c.laddr for c in psutil.Process().net_connections() if c.status == psutil.CONN_LISTEN}


async def address_of(model):
    before = ports()
    await model.info()
    ((host, port),) = ports() - before
    return f"http://{host}:{port}"


async def test_it_is_idle_until_asked_and_then_ready(builtin, tiny, cache):
    model = builtin(tiny)
    assert (model.name, model.status.phase, cache.exists()) == ("tiny", "idle", False)

    info = await model.info()

    assert (info.name, info.window, info.local, info.languages) == ("tiny", 512, True, None)
    assert model.status.phase == "ready"
    assert await model.count_tokens("the the") == 3


@pytest.mark.parametrize(("asked", "window"), [(256, 256), (100_000, 512)])
async def test_the_window_is_what_was_asked_up_to_the_models_own(builtin, tiny, asked, window):
    assert (await builtin(tiny, context_tokens=asked).info()).window == window


async def test_callers_share_one_start_which_outlives_a_cancelled_one(builtin, hub, tiny):
    hub.publish("acme/tiny", tiny)
    hub.cut_after = 100_000
    hub.release.clear()
    model = builtin("acme/tiny")
    first, second = asyncio.create_task(model.info()), asyncio.create_task(model.info())
    while model.status.done < 100_000:
        assert not second.done()
        await asyncio.sleep(0.01)
    assert model.status.phase == "downloading"
    assert model.status.total == (tiny / "model.safetensors").stat().st_size

    first.cancel()
    hub.release.set()

    assert (await second).window == 512
    assert hub.fetches_of("model.safetensors") == [0, 100_000]


async def test_closing_during_the_download_releases_those_who_wait(builtin, hub, tiny):
    hub.publish("acme/tiny", tiny)
    hub.cut_after = 100_000
    hub.release.clear()
    model = builtin("acme/tiny")
    waiting = asyncio.create_task(model.info())
    while not model.status.done:
        assert not waiting.done()
        await asyncio.sleep(0.01)

    await model.close()

    with pytest.raises(SetupError, match="closed"):
        await waiting
    hub.release.set()
    assert (await model.info()).window == 512


async def test_a_failed_start_is_shown_and_not_remembered(builtin, hub, tiny):
    model = builtin("acme/tiny")
    with pytest.raises(SetupError, match="refused acme/tiny") as failure:
        await model.info()
    assert (model.status.phase, model.status.message) == ("failed", str(failure.value))

    hub.publish("acme/tiny", tiny)

    assert (await model.info()).window == 512


async def test_a_gguf_file_is_used_where_it_lies(builtin, library, tiny, tmp_path):
    file = shutil.copy(library.obtain(str(tiny)), tmp_path / "Mön 模型.GGUF")

    info = await builtin(file).info()

    assert (info.name, info.notice) == ("Mön 模型", None)


@pytest.mark.parametrize(("keep", "cause"), [(0, "not a GGUF"), (20_000, "could not load")])
async def test_a_damaged_gguf_is_named(builtin, library, tiny, tmp_path, capfd, keep, cause):
    file = tmp_path / "broken.gguf"
    file.write_bytes(library.obtain(str(tiny)).read_bytes()[:keep])

    with pytest.raises(SetupError, match=cause) as failure:
        await builtin(file).info()
    assert "broken.gguf" in str(failure.value)
    assert capfd.readouterr() == ("", "")


async def test_its_port_is_on_loopback_and_gives_nothing_without_the_key(builtin, tiny):
    url = await address_of(builtin(tiny))
    assert urlsplit(url).hostname == "127.0.0.1"

    reads = "models v1/models props slots metrics lora-adapters tools cors-proxy v1/stream"
    writes = (
        "completion v1/completions v1/chat/completions v1/messages v1/responses tokenize "
        "apply-template embeddings props slots/0 lora-adapters tools v1/streams/lookup"
    )
    async with httpx.AsyncClient(base_url=url, trust_env=False) as http:
        for headers in ({}, {"Authorization": "Bearer guess"}):
            for method, routes in (("GET", reads), ("POST", writes)):
                for route in routes.split():
                    response = await http.request(method, route, headers=headers)
                    assert response.status_code == 401, route
        assert (await http.get("health")).json() == {"status": "ok"}
        assert (await http.get("")).status_code == 404
        foreign = await http.get("health", headers={"Origin": "http://other.test"})
        assert foreign.headers["Access-Control-Allow-Origin"] == "http://127.0.0.1"


async def test_closing_frees_the_port_and_a_later_call_starts_again(builtin, tiny):
    model = builtin(tiny)
    url = urlsplit(await address_of(model))

    await model.close()

    assert model.status.phase == "idle"
    with socket.socket() as probe:
        assert probe.connect_ex((url.hostname, url.port)) != 0
    assert await answer(model, count())


@pytest.fixture
def long_winded(tmp_path):
    return tiny_llama.save(tmp_path / "long", max_position_embeddings=16384)


async def test_closing_the_model_mid_answer_blames_no_setting(builtin, long_winded):
    model = builtin(long_winded)
    async with aclosing(model.stream(count(15000))) as chunks:
        await anext(chunks)
        await model.close()

        with pytest.raises(ProviderError, match="built-in model") as failure:
            async for _ in chunks:
                pass
    assert "GREENROOM_MODEL_URL" not in str(failure.value)


async def test_a_prompt_past_the_window_is_an_overflow_with_numbers(builtin, tiny):
    with pytest.raises(ContextOverflow) as overflow:
        await answer(builtin(tiny), ask("x" * 600))

    assert str(overflow.value).startswith("The built-in model tiny has too small a window")
    assert overflow.value.window == 512
    assert overflow.value.prompt_tokens > 600


async def test_llama_cpp_writes_nothing_to_the_terminal(builtin, tiny, capfd):
    model = builtin(tiny)
    assert await answer(model, count())
    await model.close()

    assert capfd.readouterr() == ("", "")


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C would reach the test run too")
async def test_ctrl_c_ends_a_program_mid_answer(long_winded, cache):
    process = await python(
        f"""
import asyncio, sys
from greenroom.models.builtin import BuiltinModel, BuiltinSettings
from greenroom.models.request import PromptMessage, Request
model = BuiltinModel(BuiltinSettings(source=sys.argv[1], folder=sys.argv[2], threads=1))
async def main():
    request = Request("act", "", (PromptMessage("user", "Hi"),), 15000, schema={ENDLESS})
    async for chunk in model.stream(request):
        print("begun", flush=True)
        await asyncio.Event().wait()
asyncio.run(main())
""",
        long_winded,
        cache,
    )
    assert await process.stdout.readline() == b"begun\n"

    process.send_signal(signal.SIGINT)

    await process.communicate()
    assert process.returncode == -signal.SIGINT


async def test_without_the_extra_it_imports_and_says_how_to_get_it():
    process = await python("""
import asyncio, sys
sys.modules.update(xllamacpp=None, gguf=None, psutil=None, numpy=None, huggingface_hub=None)
from greenroom.errors import SetupError
from greenroom.models.builtin import BuiltinModel, BuiltinSettings
try:
    asyncio.run(BuiltinModel(BuiltinSettings()).info())
except SetupError as error:
    print(error)
""")

    output, _ = await process.communicate()

    assert b'pip install ".[builtin]"' in output
    assert b"GREENROOM_MODEL_URL" in output


async def test_calls_made_back_to_back_all_get_through(builtin, tiny):
    model = builtin(tiny)

    for _ in range(20):
        assert await answer(model, count())
        assert await answer(model, count())
        assert await model.count_tokens("the") == 1
