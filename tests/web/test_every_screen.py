"""What must hold wherever the player is."""

import pytest
from axe_playwright_python.async_playwright import Axe
from playwright.async_api import expect

from greenroom import Card
from greenroom.worldbook.book import Book
from tests.support import play
from tests.web.tour import screens
from tests.web.visiting import PHONE, button, field, in_the_browser

pytestmark = in_the_browser

DESKTOP = {"viewport": {"width": 1280, "height": 800}}
HOSTILE = (
    "<img src=http://127.0.0.1:1/a onerror=window.ran=1><script>window.ran=1</script>"
    "![b](http://127.0.0.1:1/b) [c](javascript:window.ran=1) <style>body{display:none}</style>"
)


@pytest.mark.parametrize(("device", "theme"), [(DESKTOP, "light"), (PHONE, "dark")])
async def test_axe_finds_nothing_serious_and_nothing_spills_sideways(
    visits, room, model, device, theme
):
    page, found = await visits.page(color_scheme=theme, **device), []

    async for screen in screens(page, room, model):
        report = (await Axe().run(page)).response
        found += [
            (screen, fault["id"], fault["nodes"][0]["html"][:120])
            for fault in report["violations"]
            if fault["impact"] in ("serious", "critical")
        ]
        if (
            await page.evaluate("document.documentElement.scrollWidth")
            > device["viewport"]["width"]
        ):
            found.append((screen, "wider than the screen"))

    assert found == []


async def test_markup_in_a_card_a_name_a_book_or_a_reply_stays_text(page, room, model):
    card = await room.characters.create(Card(name=HOSTILE, description=HOSTILE))
    entry = {"uid": 1, "title": HOSTILE, "content": HOSTILE, "constant": True}
    book = await room.worldbooks.create(Book(name=HOSTILE, entries=[entry]))
    chat = await room.start_chat(
        card.id, persona={"name": HOSTILE}, scenario="agentic-worldbook", worldbooks=[book.id]
    )
    await play(chat, model, HOSTILE, f"Look: {HOSTILE}")

    for path in ("/", f"/characters/{card.id}", f"/worldbooks/{book.id}", f"/chats/{chat.id}"):
        await page.goto(path)
        await expect(page.locator("#screen")).to_contain_text(HOSTILE)
    await button(page, "Backstage").click()
    await expect(page.get_by_role("link", name=HOSTILE)).to_be_visible()

    await expect(page.locator(".last .prose")).to_have_text(f"Look: {HOSTILE}")
    assert await page.locator("#screen :is(script, style, [onerror])").count() == 0
    assert await page.evaluate("window.ran") is None


async def test_a_chinese_browser_gets_chinese_and_an_input_methods_enter_sends_nothing(
    visits, path, model
):
    page = await visits.page(locale="zh-CN")
    model.expect("act", "“你好。”她说。")
    await page.goto(path)
    box = field(page, "你的消息")

    await box.fill("ni hao")
    await box.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    await box.fill("你好")
    await button(page, "发送").click()

    await expect(page.locator(".message .prose")).to_have_text(
        ["Well met, Sam.", "你好", "“你好。”她说。"]
    )
