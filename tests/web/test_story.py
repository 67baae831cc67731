from playwright.async_api import expect

from tests.story.stage_kit import GATE, view
from tests.web.tour import story_chat
from tests.web.visiting import button, in_the_browser, say

pytestmark = in_the_browser


async def at_the_gate(page, room, model):
    chat = await story_chat(room, model, (await room.import_bytes(GATE, "gate.toml")).id)
    await page.goto(f"/chats/{chat.id}")
    return chat, page.get_by_role("group", name="Choices"), page.get_by_role("complementary")


async def test_choices_move_the_player_through_a_world_that_is_drawn(page, room, model):
    _, choices, world = await at_the_gate(page, room, model)
    await expect(world.locator(".map [aria-current]")).to_contain_text("the yard")
    await expect(world.get_by_role("img", name="The bell: 0 of 4")).to_be_visible()

    await choices.get_by_role("button", name="the shed").click()
    await expect(world.get_by_role("heading", name="the shed")).to_be_visible()
    await choices.get_by_role("button", name="the key").click()

    await expect(world.locator(".part", has_text="Inventory")).to_contain_text("the key")
    await expect(world.locator(".map [aria-current]")).to_contain_text("the shed")
    await expect(world.locator(".map .unvisited")).to_have_text("the vault")
    await expect(world.locator(".time")).to_contain_text("23:20")
    await say(page, "I hum a tune.")
    await expect(world.locator(".time")).to_contain_text("23:30")


async def test_the_roll_is_shown_as_it_fell(page, room, model):
    chat, choices, _ = await at_the_gate(page, room, model)

    await button(choices, "I dig in the mud.").click()

    shown = page.get_by_role("group", name="The roll")
    await shown.wait_for()
    roll = (await view(chat))["roll"]
    await expect(shown.locator(".die")).to_have_text([str(face) for face in roll["dice"]])
    await expect(shown).to_contain_text("Success" if roll["passed"] else "Failure")


async def test_no_secret_reaches_the_browser_until_the_authors_view_is_asked_for(page, room, model):
    answers = []
    page.on("response", lambda answer: "/api/chats" in answer.url and answers.append(answer))
    _, _, panel = await at_the_gate(page, room, model)
    await button(page, "Backstage").click()
    for tab in ("State", "Memory", "Work", "Author"):
        await button(page, tab).click()
        await expect(button(page, tab)).to_have_attribute("aria-current", "true")

    received = "".join([await answer.text() for answer in answers if answer.status == 200])
    assert "the yard" in received and "zz" not in received
    await button(page, "Show the secrets").click()

    await expect(panel).to_contain_text("zztruth")
    await expect(panel).to_contain_text("zzplot")
