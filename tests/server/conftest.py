import pytest

from tests.serving import serving


@pytest.fixture
async def http(room):
    async with serving(room) as client:
        yield client
