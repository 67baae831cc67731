import os
import signal
import uuid

import pytest
from hypothesis import settings as hypothesis_settings

from greenroom import Card, Greenroom, Settings
from greenroom.testing import ScriptedModel
from tests.postgres import postgres_server

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")
# A run in the background ignores Ctrl-C, and so would the programs that tests send it to.
signal.signal(signal.SIGINT, signal.default_int_handler)

LIA = Card(
    name="Lia",
    description="{{char}} keeps the keys of the north tower, and has lent one to {{user}}.",
    greetings=("Well met, {{user}}.", "You again, {{user}}?"),
)


@pytest.fixture(autouse=True)
def _no_settings_from_outside(monkeypatch):
    for name in [name for name in os.environ if name.startswith("GREENROOM_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def postgres_url():
    with postgres_server() as url:
        yield url


@pytest.fixture
def database_url(request):
    """SQLite, unless the test is marked with `tests.support.on_both_databases`."""
    if getattr(request, "param", "sqlite") == "sqlite":
        return None
    url = request.getfixturevalue("postgres_url")
    import psycopg

    schema = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
    return f"{url}?options=-csearch_path%3D{schema}"


@pytest.fixture
def settings(tmp_path, database_url):
    """Background work starts only when a test waits for it."""
    return Settings(
        home=tmp_path / "home",
        database_url=database_url,
        scenario="direct",
        settle_seconds=3600,
        embedder={"model": "none"},
        recovery={"retries": 0},
    )


@pytest.fixture
def model():
    scripted = ScriptedModel()
    yield scripted
    scripted.assert_done()


@pytest.fixture
async def room(settings, model):
    async with Greenroom(settings, model=model) as opened:
        yield opened


@pytest.fixture
async def lia(room):
    return (await room.characters.create(LIA)).id


@pytest.fixture
async def chat(room, lia):
    return await room.start_chat(lia, persona={"name": "Sam"})
