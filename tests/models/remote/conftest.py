import pytest

from greenroom.testing.server import ScriptedServer


@pytest.fixture
async def server():
    async with ScriptedServer() as server:
        yield server
