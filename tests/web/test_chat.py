import asyncio

from playwright.async_api import expect

from greenroom.errors import KeyRefused
from greenroom.models.provider import Chunk
from tests.support import play, texts
from tests.web.visiting import button, field, in_the_browser, message, pick_for, say, shows

pytestmark = in_the_browser

HELLO = "Well met, Sam."


async def test_a_reply_streams_and_is_there_after_a_reload(page, path, model):
    rest = asyncio.Event()
    model.expect("act", ["The door ", rest, "opens."])
    await page.goto(path)
    await field(page, "Your message").fill("I turn the key.")
    await page.keyboard.press("Enter")

    await expect(page.locator(".live .prose")).to_have_text("The door")
    await expect(field(page, "Your message")).to_have_value("")
    rest.set()
    await shows(page, HELLO, "I turn the key.", "The door opens.")
    await expect(page.locator("[aria-live]")).to_have_text("The door opens.")
    await page.reload()
    await shows(page, HELLO, "I turn the key.", "The door opens.")


async def test_stopping_keeps_the_text_so_far_and_it_can_be_continued(page, path, model):
    model.expect("act", ["She lifts the", asyncio.Event()], "lantern.")
    await page.goto(path)
    await say(page, "Light, please.")
    await expect(page.locator(".live .prose")).to_have_text("She lifts the")

    await button(page, "Stop").click()
    await expect(message(page, "She lifts the")).to_contain_text("Incomplete")
    await pick_for(page, "She lifts the", "Continue")

    await shows(page, HELLO, "Light, please.", "She lifts the lantern.")
    await expect(page.get_by_text("Incomplete")).to_have_count(0)


async def test_swiping_back_makes_the_old_reply_the_kept_one(page, path, chat, model):
    await play(chat, model, "Hello?", "First.")
    model.expect("act", "Second.")
    await page.goto(path)

    await button(page, "Another reply").click()
    await shows(page, HELLO, "Hello?", "Second.")
    await expect(message(page, "Second.")).to_contain_text("2 / 2")
    await button(message(page, "Second."), "Previous version").click()

    await shows(page, HELLO, "Hello?", "First.")
    assert (await texts(chat))[-1] == "First."


async def test_an_edit_survives_a_reload_until_it_is_saved(page, path, chat, model):
    await play(chat, model, "Hello?", "A red door.")
    await page.goto(path)
    await button(message(page, "A red door."), "Edit").click()
    await field(page, "Message text").fill("A green door.")

    await page.reload()
    await expect(field(page, "Message text")).to_have_value("A green door.")
    await button(page, "Save").click()

    await shows(page, HELLO, "Hello?", "A green door.")
    assert (await texts(chat))[-1] == "A green door."


async def test_rewording_a_message_gets_a_new_reply_and_keeps_the_old(page, path, chat, model):
    await play(chat, model, "I go left.", "A wall.")
    model.expect("act", "A stair.")
    await page.goto(path)
    await button(message(page, "I go left."), "Edit").click()
    await field(page, "Message text").fill("I go right.")

    await button(page, "Save and get a new reply").click()
    await shows(page, HELLO, "I go right.", "A stair.")
    await button(message(page, "I go right."), "Previous version").click()
    await shows(page, HELLO, "I go left.", "A wall.")


async def test_a_failed_turn_says_why_and_is_retried_without_a_duplicate(page, path, model):
    model.expect("act", KeyRefused("The key was refused. Enter another."), "At last.")
    await page.goto(path)
    await say(page, "Anyone there?")

    await expect(page.get_by_role("alert")).to_have_text("The key was refused. Enter another.")
    await expect(page.get_by_role("link", name="Model settings")).to_be_visible()
    await button(page, "Try again").click()

    await shows(page, HELLO, "Anyone there?", "At last.")
    await expect(page.get_by_role("alert")).to_have_count(0)


async def test_text_that_never_reached_the_server_stays_in_the_box(page, path, visits):
    visits.allow("ERR_INTERNET_DISCONNECTED")
    await page.goto(path)
    await shows(page, HELLO)
    await page.context.set_offline(True)

    await say(page, "A long and careful line.")

    await expect(page.get_by_role("alert")).to_contain_text("Check that it is running")
    await page.context.set_offline(False)
    await page.reload()
    await expect(field(page, "Your message")).to_have_value("A long and careful line.")


async def test_a_reply_in_progress_survives_a_reload(page, path, model):
    rest = asyncio.Event()
    model.expect("act", ["One, ", rest, "two."])
    await page.goto(path)
    await say(page, "Count.")
    await expect(page.locator(".live .prose")).to_have_text("One,")

    await page.reload()
    await expect(page.locator(".live .prose")).to_have_text("One,")
    rest.set()

    await shows(page, HELLO, "Count.", "One, two.")


async def test_a_reply_survives_a_locked_screen_that_drops_the_connection(
    page, path, model, visits
):
    visits.allow("ERR_INTERNET_DISCONNECTED")
    rest = asyncio.Event()
    model.expect("act", ["One, ", rest, "two."])
    await page.goto(path)
    await say(page, "Count.")
    await expect(page.locator(".live .prose")).to_have_text("One,")

    await page.context.set_offline(True)
    await page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    await expect(page.get_by_text("Reconnecting")).to_be_visible()
    rest.set()
    await page.context.set_offline(False)

    await shows(page, HELLO, "Count.", "One, two.")


async def test_a_drafted_line_goes_into_the_box_after_the_players_own(page, path, chat, model):
    model.expect("impersonate", "Good evening.")
    await page.goto(path)
    await field(page, "Your message").fill("I bow.")

    await button(page, "Draft my line").click()

    await expect(field(page, "Your message")).to_have_value("I bow.\n\nGood evening.")
    assert await texts(chat) == [HELLO]


async def test_speech_and_action_are_set_apart_and_data_is_folded(page, path, chat, model):
    reply = '*She nods.* "It is 5 * 3 steps," 「走吧」\n<status>\nHP: 3\n</status>'
    await play(chat, model, "How far?", [Chunk(reasoning="Count the steps."), reply])
    await page.goto(path)
    last = message(page, "She nods.")

    await expect(last.locator("em")).to_have_text("She nods.")
    assert (
        "".join(await last.locator(".speech").all_inner_texts()) == "“It is 5 * 3 steps,”「走吧」"
    )
    for summary, inside in (("status", "HP: 3"), ("Reasoning", "Count the steps.")):
        await expect(last.get_by_text(inside)).to_be_hidden()
        await last.get_by_text(summary, exact=True).click()
        await expect(last.get_by_text(inside)).to_be_visible()
