import pytest

from greenroom.memory.module import MemoryCaches
from tests.memory.service import Recorder


@pytest.fixture
async def caches():
    shared = MemoryCaches()
    yield shared
    await shared.close()


@pytest.fixture
async def service():
    async with Recorder().serving() as recorder:
        yield recorder
