"""Connecting a model, and opening Greenroom to a phone."""

import tomllib

import httpx
import pytest
from playwright.async_api import expect

from greenroom.server.serving import LOOPBACK
from greenroom.testing.server import Plain, ScriptedServer, Streamed
from greenroom.web.phone import PAIRING_SECONDS, Phone
from tests.web.visiting import PHONE, TOKEN, button, field, in_the_browser, say, serving, shows

pytestmark = in_the_browser

KEY = "sk-a-very-secret-key"
LISTED = [
    {"id": "grand", "context_length": 8192, "pricing": {"prompt": "3e-6", "completion": "1.5e-5"}},
    {"id": "thrifty", "context_length": 8192, "pricing": {"prompt": "-1", "completion": "-1"}},
]


async def test_a_model_is_picked_tested_priced_and_played(page, path, settings, visits):
    visits.allow("502")
    async with ScriptedServer(key=KEY) as provider:
        provider.routes["/v1/models"] = Plain({"data": LISTED})
        usage = {"prompt_tokens": 1000, "completion_tokens": 100}
        provider.always(Streamed(["From ", "afar."], usage=usage))
        await page.goto("/settings")
        await field(page, "Provider").select_option("Another OpenAI-compatible server")
        await field(page, "Address").fill(provider.url)
        await field(page, "Key").fill("a-wrong-key")
        await button(page, "Find models").click()
        await expect(page.get_by_role("alert")).to_contain_text("“Key”")

        await field(page, "Key").fill(KEY)
        await button(page, "Find models").click()
        await expect(page.locator("datalist option")).to_have_count(2)
        await field(page, "Actor").fill("grand")
        await field(page, "Helper").fill("thrifty")
        unlisted = page.get_by_role("group", name="thrifty")
        await field(unlisted, "Input").fill("1")
        await field(unlisted, "Output").fill("5")
        # 10,000 x $3 + 300 x $15 + 3,000 x $1 + 200 x $5, by the million.
        await expect(page.get_by_text("About $0.039 a turn.")).to_be_visible()
        await button(page, "Test").click()
        await expect(page.get_by_text("is ready to play")).to_have_count(2)
        await button(page, "Save").click()
        await expect(page.get_by_text("The next turn uses it")).to_be_visible()

        await page.goto(path)
        await say(page, "Who speaks?")
        await shows(page, "Well met, Sam.", "Who speaks?", "From afar.")
        await button(page, "Backstage").click()
        await expect(page.get_by_role("row", name="This turn")).to_contain_text("$0.0045")

    saved = tomllib.loads((settings.home / "settings.toml").read_text())
    assert saved == {
        "model": {"url": provider.url, "key": KEY, "name": "grand"},
        "helper_model": {"name": "thrifty"},
    }


async def test_a_phone_is_paired_by_a_code_that_works_once(page, visits, chat):
    visits.allow("401")
    await page.goto("/settings")
    await button(page, "Turn on").click()
    await expect(page.get_by_role("img", name="QR code")).to_be_visible()
    link = await page.get_by_text("?pair=").inner_text()

    phone, stranger = [await visits.page(signed_in=False, **PHONE) for _ in range(2)]
    await phone.goto(link)
    await phone.get_by_role("link", name="Lia").tap()
    await stranger.goto(link)

    await shows(phone, "Well met, Sam.")
    await expect(stranger.get_by_role("heading", name="Pair this device")).to_be_visible()
    await expect(page.get_by_text("Paired devices: 1.")).to_be_visible()
    await expect(page.get_by_role("img", name="QR code")).to_be_hidden()
    assert TOKEN.cookie_value not in str(await phone.context.cookies())


async def test_the_phones_listener_is_off_at_first_and_its_secrets_end_with_it(room):
    now = [0.0]
    signed = {"Authorization": f"Bearer {TOKEN.value}"}
    async with (
        serving(room, Phone(lambda: [LOOPBACK], lambda: now[0])) as url,
        httpx.AsyncClient(base_url=f"{url}/api", headers=signed) as owner,
        httpx.AsyncClient(headers={"Connection": "close"}) as phone,
    ):

        async def turn_on():
            access = (await owner.post("/phone", json={})).json()
            return access["pairing"]["link"], f"{access['url']}/api/chats"

        assert (await owner.get("/phone")).json()["url"] is None
        assert (await owner.post("/phone", json={"address": "127.0.0.2"})).status_code == 422
        link, chats = await turn_on()
        now[0] += PAIRING_SECONDS
        assert (await phone.get(link)).status_code == 401
        assert (await phone.get(chats, headers=signed)).status_code == 401

        link, chats = await turn_on()
        assert (await phone.get(link)).status_code == 303
        assert (await phone.get(chats)).status_code == 200

        await owner.delete("/phone")
        _, chats = await turn_on()
        assert (await phone.get(chats)).status_code == 401

    with pytest.raises(httpx.ConnectError):
        httpx.get(chats)


async def test_theme_and_language_are_remembered(page):
    await page.goto("/settings")

    await field(page, "Theme").select_option("Dark")
    await field(page, "Language").select_option("简体中文")

    await expect(page.get_by_role("heading", name="在手机上打开")).to_be_visible()
    await expect(page.locator("html")).to_have_css("color-scheme", "dark")
