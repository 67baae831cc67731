"""A real server and a real browser. They share one event loop, so that Chromium starts once."""

import shutil

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from greenroom import Greenroom
from tests.conftest import LIA
from tests.shared_data import unavailable
from tests.web.visiting import PATIENCE, Visits, serving

fixture = pytest_asyncio.fixture(loop_scope="session")

_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome", "msedge")


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def browser():
    path = next(filter(None, map(shutil.which, _NAMES)), None)
    if path is None:
        unavailable("Chromium is not on PATH")
    expect.set_options(timeout=PATIENCE)
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@fixture
async def room(settings, model):
    async with Greenroom(settings, model=model) as opened:
        yield opened


@fixture
async def lia(room):
    return (await room.characters.create(LIA)).id


@fixture
async def chat(room, lia):
    return await room.start_chat(lia, persona={"name": "Sam"})


@fixture
async def visits(browser, room):
    """Fails the test if any page logged an error or asked another server for anything."""
    async with serving(room) as url:
        made = Visits(browser, url)
        yield made
        await made.close()
    assert made.faults == []


@fixture
async def page(visits):
    return await visits.page()


@pytest.fixture
def path(chat):
    return f"/chats/{chat.id}"
