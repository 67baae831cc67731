"""Serving the app to a browser, and the steps that many tests take in it."""

from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import pytest
from playwright.async_api import expect

from greenroom import web
from greenroom.server.app import create_app
from greenroom.server.serving import LOOPBACK
from greenroom.server.tokens import OwnerToken
from greenroom.web.phone import Phone
from tests.serving import listening

TOKEN = OwnerToken("the-token")
PATIENCE = 30_000
PHONE = {"viewport": {"width": 390, "height": 780}, "is_mobile": True, "has_touch": True}

in_the_browser = pytest.mark.asyncio(loop_scope="session")


@asynccontextmanager
async def serving(room, phone=None):
    app = create_app(room, TOKEN)
    web.mount(app, phone or Phone(lambda: [LOOPBACK]))
    async with listening(app) as url:
        yield url


class Visits:
    def __init__(self, browser, url):
        self.url, self.faults = url, []
        self._browser, self._contexts, self._allowed = browser, [], []

    def allow(self, *texts):
        """Chromium logs every refused request, even one that the test is about."""
        self._allowed += texts

    async def page(self, *, signed_in=True, **options):
        usual = {"base_url": self.url, "locale": "en-GB", "reduced_motion": "reduce"}
        context = await self._browser.new_context(**usual | options)
        self._contexts.append(context)
        context.set_default_timeout(PATIENCE)
        if signed_in:
            cookie = {"name": TOKEN.cookie_name, "value": TOKEN.cookie_value, "url": self.url}
            await context.add_cookies([cookie])
        page = await context.new_page()
        page.on("console", self._logged)
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("request", self._requested)
        return page

    async def close(self):
        for context in self._contexts:
            await context.close()

    def _logged(self, entry):
        if entry.type == "error" and not any(text in entry.text for text in self._allowed):
            self.faults.append(f"{entry.text} at {entry.location['url']}")

    def _requested(self, request):
        if urlsplit(request.url).hostname not in (LOOPBACK, None):
            self.faults.append(f"asked for {request.url}")


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def field(within, label):
    return within.get_by_label(label, exact=True)


def message(page, text):
    return page.get_by_role("article").filter(has_text=text)


async def say(page, text):
    await field(page, "Your message").fill(text)
    await button(page, "Send").click()


async def shows(page, *texts):
    """Waits until the chat is at rest with exactly these messages."""
    await expect(page.locator(".message .prose")).to_have_text(list(texts))
    await expect(button(page, "Send")).to_be_visible()


async def pick(page, opener, item):
    await opener.click()
    await page.get_by_role("menuitem", name=item, exact=True).click()


async def pick_for(page, text, item):
    await pick(page, button(message(page, text), "More for this message"), item)
