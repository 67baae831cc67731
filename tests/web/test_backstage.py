from playwright.async_api import expect

from greenroom.errors import ProviderError
from tests.director.scenes import OWED, PROMISE, UPDATE, changes, directed, next_tail
from tests.memory.support import notes
from tests.support import chat_log, play
from tests.web.tour import directed_chat
from tests.web.visiting import button, field, in_the_browser, pick, pick_for

pytestmark = in_the_browser


async def backstage(page, chat, tab):
    await page.goto(f"/chats/{chat.id}")
    await button(page, "Backstage").click()
    await button(page, tab).click()
    return page.get_by_role("complementary")


def part(page, title):
    return page.get_by_role("region", name=title, exact=True)


async def test_a_turn_shows_its_prompt_lore_advice_and_calls(page, room, model):
    chat = await directed_chat(room, model)
    await page.goto(f"/chats/{chat.id}")

    await pick_for(page, "mind the third stair", "How this was made")

    panel = page.get_by_role("complementary")
    await expect(panel).to_contain_text("Cached: 900 tokens, 75%")
    await expect(panel).to_contain_text('The key "courtyard"')
    await expect(panel).to_contain_text("Keep the dawn deadline in sight.")
    await expect(panel.locator(".timeline li").first).to_contain_text("1,200 in, 60 out")
    await expect(panel.locator(".timeline")).to_contain_text("Director’s plan")
    await expect(panel).not_to_contain_text("junior archivist")
    await panel.locator("summary", has_text="Card").click()
    await expect(panel.locator("pre")).to_contain_text("junior archivist")


async def test_the_directors_notes_are_corrected_added_to_and_restored(page, room, model):
    chat = await directed(room, model)
    model.expect(UPDATE, changes(commitments=[OWED]))
    await play(chat, model, PROMISE, "Good.")
    await chat.wait()
    await backstage(page, chat, "State")
    promises, facts = part(page, "Promises"), part(page, "Facts")

    await button(promises, "Correct").click()
    await field(promises, "Text").fill("Sam will return the lantern.")
    await button(promises, "Save").click()
    await expect(promises).to_contain_text("Yours")
    await button(facts, "Add to Facts").click()
    await field(facts, "Text").fill("The moat is dry.")
    await button(facts, "Save").click()
    await expect(facts).to_contain_text("Yours")

    tail = await next_tail(chat, model)
    assert "return the lantern" in tail and "The moat is dry." in tail
    await pick(page, button(promises, "More for this note"), "Take back my change")
    await expect(promises).to_contain_text("Sam will return the key.")


async def test_a_helpers_failure_is_shown_in_the_chat_and_can_be_retried(page, room, model):
    chat = await directed(room, model)
    model.always(UPDATE, ProviderError("The helper is down. Start it."))
    await play(chat, model, PROMISE, "Good.")
    await chat.wait()
    await page.goto(f"/chats/{chat.id}")

    await button(page, "See why").click()
    await expect(page.get_by_role("alert")).to_contain_text("The helper is down.")
    model.always(UPDATE, changes(commitments=[OWED]))
    await button(page, "Try again").click()

    await expect(button(page, "See why")).to_be_hidden()
    await button(page, "State").click()
    await expect(part(page, "Promises")).to_contain_text("Sam will return the key.")


async def long_import(room, length):
    lines = [f"On day {day} the caravan crossed another dune. " * 8 for day in range(length)]
    lines[3] = "My sister's parrot is called Biscuit."
    chat = await room.chat((await room.import_bytes(chat_log(lines), "long.jsonl")).id)
    await chat.configure(scenario="classic")
    return chat


async def test_a_recalled_message_is_shown_with_its_reason(page, room, model):
    chat = await long_import(room, 301)
    model.always("chapter", "The caravan crossed dunes.")
    await play(chat, model, "What is my sister's parrot called?", "Biscuit.")

    panel = await backstage(page, chat, "Turn")

    found = panel.get_by_role("listitem").filter(has_text="is called Biscuit")
    await expect(found).to_contain_text("Recalled")
    await pick(page, button(found, "More for this memory"), "Show in the chat")
    await expect(page.locator(".message", has_text="is called Biscuit")).to_be_in_viewport()


async def test_an_imports_past_is_quoted_before_it_is_paid_for(page, room, model):
    chat = await long_import(room, 2001)

    panel = await backstage(page, chat, "Work")

    await expect(panel).to_contain_text(f"about {(await chat.backfill()).calls} helper calls")
    assert model.requests == []
    await button(panel, "Go ahead").click()
    await expect(button(panel, "Pause")).to_be_visible()
    assert (await chat.backfill()).confirmed


async def test_summaries_diary_and_table_are_corrected_in_place(page, room, model):
    chat = await long_import(room, 101)
    model.always("diary", notes("The caravan crossed another dune."))
    for purpose in ("chapter", "roll_up"):
        model.always(purpose, "The caravan crossed another dune.")
    await chat.allow_backfill()
    assert (await chat.wait()).failures == {}
    await backstage(page, chat, "Memory")

    for title, collection in (("Summaries", "summaries"), ("Diary", "diary")):
        await button(part(page, title), "Correct").first.click()
        await field(page, "Text").fill("They rested at a well.")
        await button(page, "Save").click()
        await expect(part(page, title)).to_contain_text("Yours")
        assert "They rested at a well." in str(await chat.derived(collection).items())
    await button(page, "Add to Key items").click()
    await field(page, "name").fill("A brass compass")
    await button(page, "Save").click()
    await button(part(page, "Key items"), "Correct").click()
    await field(page, "owner").fill("Sam")
    await button(page, "Save").click()

    await expect(part(page, "Key items").locator("dd")).to_have_text(["Sam", "A brass compass"])
