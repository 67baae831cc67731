import asyncio

import pytest
from playwright.async_api import expect

from greenroom import Card
from tests.web.visiting import TOKEN, button, field, in_the_browser, say

pytestmark = in_the_browser


async def test_the_opened_link_signs_in_and_leaves_the_address_bar(visits):
    page = await visits.page(signed_in=False)

    await page.goto(f"/?token={TOKEN.value}")

    await expect(button(page, "Play the sample")).to_be_visible()
    assert page.url == f"{visits.url}/"
    [cookie] = await page.context.cookies()
    assert cookie["httpOnly"] and cookie["expires"] > 0 and TOKEN.value not in cookie["value"]


async def test_without_the_link_a_page_asks_for_the_token(visits, path):
    visits.allow("401")
    page = await visits.page(signed_in=False)
    await page.goto(path)

    await field(page, "Token").fill("a guess")
    await button(page, "Sign in").click()
    await expect(page.get_by_role("alert")).to_contain_text("not this server’s token")
    await field(page, "Token").fill(f" {TOKEN.value} ")
    await button(page, "Sign in").click()

    await expect(page.get_by_role("heading", name="Chats")).to_be_visible()


async def test_the_sample_plays_in_one_click_and_asks_the_players_name(page, room, model):
    model.expect("act", "The door gives.")
    await page.goto("/")

    await button(page, "Play the sample").click()
    await field(page, "What is your name in this story?").fill("Noor")
    await page.keyboard.press("Enter")

    await expect(page.get_by_role("article")).to_contain_text("midnight, Noor")
    await say(page, "I push the door.")
    await expect(page.get_by_role("article").last).to_contain_text("The door gives.")
    assert [(p.name, p.is_default) for p in await room.personas.list()] == [("Noor", True)]


async def test_a_card_that_is_too_large_is_warned_of_before_the_first_turn(page, room):
    giant = await room.characters.create(Card(name="Giant", description="He is tall. " * 4_000))
    chat = await room.start_chat(giant.id)

    await page.goto(f"/chats/{chat.id}")

    await expect(page.get_by_text("so it cannot be played")).to_be_visible()


async def test_the_built_in_models_progress_gives_way_to_its_starter_notice(page, path):
    """The status is played back, as a real download is too slow and too large for this."""
    downloaded = asyncio.Event()

    async def status(route):
        phase = "ready" if downloaded.is_set() else "downloading"
        builtin = {"phase": phase, "done": 250_000_000, "total": 1_000_000_000}
        await route.fulfill(
            json={"ready": downloaded.is_set(), "model": "Tiny", "builtin": builtin}
        )

    await page.route("**/api/status", status)
    await page.goto(path)

    await expect(page.get_by_role("progressbar")).to_have_js_property("position", 0.25)
    downloaded.set()
    await expect(page.get_by_text("playing with Tiny, a small starter model")).to_be_visible()
    await expect(page.get_by_role("link", name="Connect a model")).to_be_visible()


@pytest.mark.parametrize("missing", ["/chats/gone", "/characters/gone"])
async def test_a_page_that_is_gone_leads_back_to_the_library(page, visits, missing):
    visits.allow("404")
    await page.goto(missing)

    await page.get_by_role("link", name="Library").click()

    await expect(button(page, "Play the sample")).to_be_visible()


async def test_the_api_reference_describes_each_route_and_links_its_shapes(page):
    await page.goto("/docs")
    turns = page.locator("section", has_text="POST /api/chats/{chat_id}/turns").first

    await expect(turns).to_contain_text("Idempotency-Key (header)")
    await turns.get_by_role("link", name="TurnIn").click()

    await expect(page.locator("section:has(:target)")).to_contain_text("a choice that is on offer")
