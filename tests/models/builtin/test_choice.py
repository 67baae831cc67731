import pytest

from greenroom.errors import SetupError
from greenroom.models.builtin.catalog import MEDIUM, SMALL
from greenroom.models.builtin.hardware import GIB, Hardware, choose_source
from greenroom.models.builtin.startup import obtain

DESKTOP = Hardware(32 * GIB, cores=8)


@pytest.mark.parametrize(
    ("hardware", "source"),
    [
        (Hardware(64 * GIB, cores=2), SMALL),
        (Hardware(16 * GIB, cores=4), SMALL),
        (Hardware(8 * GIB, cores=8), SMALL),
        (Hardware(16 * GIB, cores=4, gpu_memory=2 * GIB), SMALL),
        (Hardware(4 * GIB, cores=4, gpu_memory=8 * GIB), SMALL),
        (Hardware(int(15.4 * GIB), cores=6), MEDIUM),
        (Hardware(8 * GIB, cores=8, apple_silicon=True), MEDIUM),
        (Hardware(16 * GIB, cores=4, gpu_memory=8 * GIB), MEDIUM),
    ],
)
def test_the_default_is_the_best_that_the_machine_keeps_up_with(hardware, source):
    assert choose_source(hardware) == source


def test_a_strong_machine_gets_the_larger_model(hub, library):
    hub.repos[MEDIUM.split(":")[0]] = {"Qwen3-4B-Instruct-2507-Q4_K_M.gguf": b"larger"}

    model = obtain(None, DESKTOP, library)

    assert (model.name, model.file.read_bytes()) == ("Qwen3-4B-Instruct-2507", b"larger")
    assert model.remark is None


def test_a_refused_default_falls_back_and_says_so_even_offline(hub, library, tiny):
    hub.publish(SMALL, tiny)

    model = obtain(None, DESKTOP, library)

    assert model.name == "SmolLM2-1.7B-Instruct"
    assert "Qwen3-4B-Instruct-2507 suits this machine but could not be" in model.remark
    hub.status = 503
    assert obtain(None, DESKTOP, library) == model


def test_a_model_that_the_user_named_is_never_replaced(hub, library, tiny):
    hub.publish(SMALL, tiny)

    with pytest.raises(SetupError, match=r"refused unsloth.*HF_TOKEN"):
        obtain(MEDIUM, DESKTOP, library)


@pytest.mark.parametrize(
    ("suffix", "file"),
    [
        ("", "m-Q4_K_M.gguf"),
        (":q8_0", "m-Q8_0.gguf"),
        (":F16", "m.F16.gguf"),
        (":m-Q8_0.gguf", "m-Q8_0.gguf"),
        ("/m-BF16.gguf", "m-BF16.gguf"),
        (":Q6_K", "big/m-Q6_K-00001-of-00002.gguf"),
    ],
)
def test_a_gguf_repo_gives_the_file_that_was_asked_for(hub, library, suffix, file):
    parts = ["big/m-Q6_K-00002-of-00002.gguf", "big/m-Q6_K-00001-of-00002.gguf"]
    names = ["mmproj-F16.gguf", "m-BF16.gguf", "m.F16.gguf", "m-Q8_0.gguf", "m-Q4_K_M.gguf", *parts]
    hub.repos["acme/m-GGUF"] = {name: name.encode() for name in names}

    assert library.obtain(f"acme/m-GGUF{suffix}").read_bytes() == file.encode()
    assert [name for name, _ in hub.fetches] == (parts if file in parts else [file])


def test_a_missing_quantisation_lists_those_on_offer(hub, library):
    hub.repos["acme/m"] = {"m-Q8_0.gguf": b"x"}

    with pytest.raises(SetupError, match=r"no Q2_K file.*m-Q8_0\.gguf"):
        library.obtain("acme/m:Q2_K")


@pytest.mark.parametrize("source", ["gpt-4o", "models/gone.gguf", r"C:\gone.gguf", "~x", "x" * 999])
def test_a_source_that_is_nothing_asks_no_server(hub, library, source):
    with pytest.raises(SetupError, match="not a file or folder here"):
        library.obtain(source)
    assert hub.calls == 0
