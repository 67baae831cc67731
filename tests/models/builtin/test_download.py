import asyncio
import random
import signal
import sys

import pytest

from greenroom.errors import SetupError
from tests.models.builtin import tiny_llama
from tests.models.builtin.processes import python

DATA = random.Random(1).randbytes(300_000)
START = """
import asyncio, sys
from greenroom.models.builtin import BuiltinModel, BuiltinSettings
model = BuiltinModel(BuiltinSettings(source=sys.argv[1], folder=sys.argv[2], threads=1))
print(asyncio.run(model.info()).window)
"""


@pytest.fixture
def repo(hub):
    hub.repos["acme/m"] = {"m.gguf": DATA}
    return "acme/m"


async def stalled_download(hub, repo, cache):
    hub.cut_after = 200_000
    hub.release.clear()
    process = await python(START, repo, cache)
    while not any(file.stat().st_size > 100_000 for file in cache.rglob("m.gguf")):
        assert process.returncode is None
        await asyncio.sleep(0.02)
    return process


async def test_a_killed_download_carries_on_where_it_stopped(hub, repo, cache, library):
    process = await stalled_download(hub, repo, cache)
    process.kill()
    await process.communicate()
    hub.cut_after = None

    assert library.obtain(repo).read_bytes() == DATA
    first, second = hub.fetches_of("m.gguf")
    assert first == 0
    assert second > 100_000


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C would reach the test run too")
async def test_ctrl_c_does_not_wait_for_a_stalled_download(hub, repo, cache):
    process = await stalled_download(hub, repo, cache)

    process.send_signal(signal.SIGINT)

    _, errors = await process.communicate()
    assert process.returncode == -signal.SIGINT
    assert b"KeyboardInterrupt" in errors


async def test_a_file_that_changed_upstream_is_not_joined_to_the_old(hub, repo, cache, library):
    process = await stalled_download(hub, repo, cache)
    process.kill()
    await process.communicate()
    hub.cut_after = None
    hub.repos[repo]["m.gguf"] = DATA[::-1]

    assert library.obtain(repo).read_bytes() == DATA[::-1]


async def test_a_mirror_that_ignores_ranges_still_works(hub, repo, cache, library):
    process = await stalled_download(hub, repo, cache)
    process.kill()
    await process.communicate()
    hub.cut_after, hub.honours_ranges = None, False

    assert library.obtain(repo).read_bytes() == DATA


def test_a_connection_that_keeps_dropping_is_picked_up_again(hub, repo, library):
    hub.cut_after = 70_000

    assert library.obtain(repo).read_bytes() == DATA
    assert hub.fetches_of("m.gguf") == [0, 70_000, 140_000, 210_000, 280_000]


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_download_that_gets_nowhere_gives_up(hub, repo, library, honours_ranges):
    hub.cut_after, hub.honours_ranges = 0 if honours_ranges else 1000, honours_ranges

    with pytest.raises(SetupError, match="Check the connection"):
        library.obtain(repo)


def test_a_damaged_download_is_thrown_away(hub, repo, library):
    hub.corrupts = True
    with pytest.raises(SetupError, match="damaged"):
        library.obtain(repo)

    hub.corrupts = False
    assert library.obtain(repo).read_bytes() == DATA


def test_a_full_disk_is_found_before_the_download(hub, repo, library):
    hub.claimed_size = 10**16

    with pytest.raises(SetupError, match=r"GB free\. Make room"):
        library.obtain(repo)
    assert hub.fetches == []


def test_a_model_that_cannot_be_converted_costs_no_large_download(hub, tmp_path, library):
    hub.publish("acme/other", tiny_llama.save(tmp_path / "other", model_type="gemma3"))

    with pytest.raises(SetupError, match="gemma3"):
        library.obtain("acme/other")
    assert hub.fetches_of("model.safetensors") == []


def test_a_second_start_needs_no_network_and_only_the_result_is_kept(hub, tiny, cache, library):
    hub.publish("acme/tiny", tiny)
    model = library.obtain("acme/tiny")
    hub.calls = 0

    assert library.obtain("acme/tiny") == model
    assert hub.calls == 0
    assert [f for f in cache.rglob("*") if f.is_file() and f.suffix != ".lock"] == [model]


async def test_two_processes_that_start_together_fetch_once(hub, tiny, cache):
    hub.publish("acme/tiny", tiny)
    hub.cut_after = 100_000
    hub.release.clear()
    processes = [await python(START, "acme/tiny", cache) for _ in range(2)]

    async def until_waiting(process):
        await process.stderr.readuntil(b"Waiting for another Greenroom")

    watchers = [asyncio.create_task(until_waiting(process)) for process in processes]
    done, (other,) = await asyncio.wait(watchers, return_when=asyncio.FIRST_COMPLETED)
    done.pop().result()
    other.cancel()
    await asyncio.wait([other])
    hub.release.set()

    assert [(await process.communicate())[0].strip() for process in processes] == [b"512"] * 2
    assert hub.fetches_of("model.safetensors") == [0, 100_000]
