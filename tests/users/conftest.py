import pytest

from greenroom import Greenroom, Settings
from tests.serving import serving
from tests.users.world import Parrot

TIERS = {
    "slow": {"turns_per_minute": 2},
    "thrifty": {"daily_tokens": 1},
    "quiet": {"requests_per_minute": 3},
    "standard": {"turns_per_minute": None, "requests_per_minute": None},
}


@pytest.fixture
def settings(settings):
    return Settings(**dict(settings) | {"tiers": TIERS})


@pytest.fixture
def model():
    return Parrot()


@pytest.fixture
async def http(room):
    """Signed in as the owner. Pass `headers` to be somebody else."""
    async with serving(room) as client:
        yield client


@pytest.fixture
async def second(settings, model, room):
    """Another server on the same database."""
    async with Greenroom(settings, model=model) as other, serving(other) as client:
        yield client
