import pytest

from tests.front_ends.tavern import Replies, Tavern
from tests.serving import serving


@pytest.fixture
async def http(room):
    async with serving(room) as client:
        yield client


@pytest.fixture
def replies(model):
    """The Actor answers every turn, each time in other words."""
    model.always("act", answer := Replies())
    return answer


@pytest.fixture
def tavern(http, replies):
    return Tavern(http)
