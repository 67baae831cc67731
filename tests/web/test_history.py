"""Moving about in a chat, and changing its past and its settings."""

from playwright.async_api import expect

from greenroom import Persona
from greenroom.worldbook.book import Book
from tests.support import chat_log, play, texts
from tests.web.visiting import button, field, in_the_browser, message, pick_for, say, shows

pytestmark = in_the_browser

HELLO = "Well met, Sam."


async def long_chat(room, length):
    log = chat_log([f"Line {number}." for number in range(length)])
    return f"/chats/{(await room.import_bytes(log, 'long.jsonl')).id}"


async def test_a_deleted_message_can_be_brought_back_but_never_reaches_the_model(
    page, path, chat, model
):
    await play(chat, model, "A regretted word.", "Oh.")
    model.expect("act", "Fine.")
    await page.goto(path)

    await pick_for(page, "A regretted word.", "Delete")
    await shows(page, HELLO, "Oh.")
    await button(page, "Undo").click()
    await shows(page, HELLO, "A regretted word.", "Oh.")
    await pick_for(page, "A regretted word.", "Delete")
    await say(page, "Onwards.")

    await shows(page, HELLO, "Oh.", "Onwards.", "Fine.")
    assert "regretted" not in model.prompts("act")[-1]


async def test_a_rewound_branch_is_found_again_on_the_map(page, path, chat, model):
    await play(chat, model, "Left.", "A wall.", "Knock.", "Hollow.")
    model.expect("act", "A stair.")
    await page.goto(path)

    await pick_for(page, HELLO, "Rewind to here")
    await shows(page, HELLO)
    await say(page, "Right.")
    await shows(page, HELLO, "Right.", "A stair.")
    await button(page, "Branches").click()
    await button(page, "Left. Goes on").click()

    await shows(page, HELLO, "Left.", "A wall.", "Knock.", "Hollow.")
    await expect(button(page, "Left.")).to_have_attribute("aria-current", "true")


async def test_a_fork_is_a_new_chat_that_links_back(page, path, chat, model):
    await play(chat, model, "Left.", "A wall.", "Knock.", "Hollow.")
    await page.goto(path)

    await pick_for(page, "A wall.", "Fork from here")

    await shows(page, HELLO, "Left.", "A wall.")
    await button(page, "Branches").click()
    await expect(page.get_by_role("link", name="Lia", exact=True)).to_have_attribute("href", path)
    assert len(await texts(chat)) == 5


async def test_scrolling_through_a_long_chat_skips_nothing_and_holds_few_messages(page, room):
    await page.goto(await long_chat(room, 301))
    await expect(message(page, "Line 300.")).to_be_in_viewport()

    for edge, goal in ((0, "Line 0."), (10**9, "Line 300.")):
        seen = await page.evaluate(
            """async ([edge, goal]) => {
                const windows = [];
                while (!windows.at(-1)?.includes(goal)) {
                    document.querySelector(".transcript").scrollTop = edge;
                    await new Promise(requestAnimationFrame);
                    const shown = [...document.querySelectorAll(".prose")];
                    windows.push(shown.map((text) => text.textContent));
                }
                return windows;
            }""",
            [edge, goal],
        )
        for window in seen:
            numbers = [int(line[5:-1]) for line in window]
            assert numbers == list(range(numbers[0], numbers[-1] + 1)) and len(numbers) <= 100


async def test_a_search_hit_far_back_is_shown_edited_and_left_again(page, room):
    await page.goto(await long_chat(room, 1001))
    await button(page, "Search").click()

    await field(page, "Search this chat").fill("line 123.")
    await page.locator(".hits mark").click()
    await expect(message(page, "Line 123.")).to_be_in_viewport()
    await button(message(page, "Line 123."), "Edit").click()
    await field(page, "Message text").fill("Mended.")
    await page.keyboard.press("Control+Enter")

    await expect(message(page, "Mended.")).to_be_in_viewport()
    await button(page, "Go to the latest").click()
    await expect(message(page, "Line 1000.")).to_be_in_viewport()


async def test_a_chats_settings_reach_its_next_prompt(page, path, room, model):
    entry = {"uid": 1, "keys": ["bell"], "content": "The bell is cracked."}
    await room.worldbooks.create(Book(name="Bells", entries=[entry]))
    await room.personas.create(Persona(name="Noor", description="A bell-ringer."))
    model.expect("act", "Dong.")
    await page.goto(path)
    await button(page, "Chat settings").click()

    await field(page, "Author’s note").fill("Keep it eerie.")
    await field(page, "Bells").check()
    await field(page, "Play as").select_option("Noor")
    await expect(field(page, "About you")).to_have_value("A bell-ringer.")
    await page.get_by_text("Samplers").click()
    await field(page, "Temperature").fill("0.4")
    await button(page, "Save").click()
    await expect(page.get_by_text("'Bells' goes unused")).to_be_visible()
    await field(page, "Scenario").select_option("Directed, with books")
    await button(page, "Save").click()
    await expect(page.get_by_role("complementary")).to_be_hidden()
    await say(page, "I ring the bell.")

    await shows(page, "Well met, Noor.", "I ring the bell.", "Dong.")
    [prompt] = model.prompts("act")
    assert all(part in prompt for part in ("Keep it eerie.", "is cracked", "A bell-ringer."))
    assert model.requests[0].samplers.temperature == 0.4


async def test_a_chat_can_be_played_by_keyboard_alone(page, path, model):
    model.expect("act", "First.", "Second.")
    await page.goto(path)
    await expect(field(page, "Your message")).to_be_focused()

    await page.keyboard.type("Hi.\n")
    await shows(page, HELLO, "Hi.", "First.")
    await page.keyboard.press("Alt+r")
    await shows(page, HELLO, "Hi.", "Second.")
    await page.keyboard.press("ArrowLeft")
    await shows(page, HELLO, "Hi.", "First.")
    await page.keyboard.press("ArrowUp")
    await expect(field(page, "Message text")).to_be_focused()
    for key in ("Escape", "Tab", "Tab", "Enter", "End", "ArrowUp", "Enter"):
        await page.keyboard.press(key)
    await expect(message(page, "Hi.")).to_contain_text("Hidden from the model")
    await page.keyboard.press("Alt+/")
    await expect(page.get_by_role("dialog", name="Keyboard shortcuts")).to_be_visible()
