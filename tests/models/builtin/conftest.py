import importlib.util
import threading

import pytest
from huggingface_hub import constants, hf_hub_url

from greenroom.models.builtin import BuiltinModel, BuiltinSettings
from tests.models.builtin import tiny_llama
from tests.models.builtin.fake_hub import FakeHub

if importlib.util.find_spec("xllamacpp") is None:
    pytest.skip("the builtin extra is not installed", allow_module_level=True)


@pytest.fixture
def hub(monkeypatch):
    with FakeHub() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        # huggingface_hub derives both of these from HF_ENDPOINT when it is imported.
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        assert hf_hub_url("a/b", "c").startswith(server.url)
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        yield server
        server.release.set()
        server.shutdown()


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def tiny(tmp_path):
    return tiny_llama.save(tmp_path / "tiny")


@pytest.fixture
def library(cache):
    from greenroom.models.builtin.library import Library
    from greenroom.models.builtin.progress import Progress

    return Library(cache, Progress())


@pytest.fixture
async def builtin(cache):
    made = []

    def make(source, *, folder=cache, show_progress=False, **options):
        settings = BuiltinSettings(source=str(source), folder=folder, threads=1)
        made.append(BuiltinModel(settings, show_progress=show_progress, **options))
        return made[-1]

    yield make
    for model in made:
        await model.close()
