"""A furnished library, and a walk through every screen of it."""

from playwright.async_api import expect

from greenroom.models.provider import Chunk
from greenroom.models.response import Usage
from tests.director.scenes import OWED, PLAN, PROMISE, UPDATE, changes, plan
from tests.story.stage_kit import pick, quiet_helpers
from tests.support import play
from tests.web.visiting import button, field

REPLY = (
    '*Lia lifts the lantern.* "Then mind the third stair," *she says.* "Orrin never did."\n\n'
    "The door gives, and cold air comes down to meet you, smelling of chalk and old rain."
)


async def directed_chat(room, model):
    """The sample, one turn in: lore has fired, an expert has spoken and a promise is noted."""
    sample = await room.import_sample()
    chat = await room.start_chat(sample.id, scenario="agentic-worldbook", persona={"name": "Sam"})
    model.always(PLAN, plan("manage_callbacks"))
    model.always("manage_callbacks", "Keep the dawn deadline in sight.")
    model.always(UPDATE, changes(commitments=[OWED]))
    usage = Usage(input_tokens=1200, output_tokens=60, cached_tokens=900)
    await play(chat, model, f"I unlock the north tower. {PROMISE}", "She hesitates.")
    model.expect(
        "act", [Chunk(reasoning="She is afraid."), REPLY, Chunk(finish="stop", usage=usage)]
    )
    await chat.regenerate()
    await chat.derived("steering").add(text="Let Bram nearly catch us.")
    await chat.wait()
    return chat


async def story_chat(room, model, story="north-tower"):
    quiet_helpers(model)
    model.always("act", REPLY)
    return await room.start_chat(story=story, scenario="story", persona={"name": "Sam"})


async def screens(page, room, model):
    """Yields each screen's name once it is drawn."""
    await page.goto("/")
    await button(page, "Play the sample").wait_for()
    yield "first-run"
    chat, story = await directed_chat(room, model), await story_chat(room, model)
    await pick(story, "push it open")
    for walk in (_library(page, room), _chat(page, chat), _story(page, story)):
        async for name in walk:
            yield name


async def _library(page, room):
    await page.goto("/")
    await page.get_by_role("heading", name="Chats").wait_for()
    yield "library"
    await page.get_by_role("link", name="Settings").click()
    await field(page, "Provider").select_option("OpenRouter")
    await field(page, "Actor").fill("a-model")
    await button(page, "Turn on").click()
    await page.get_by_role("img", name="QR code").wait_for()
    yield "settings"
    await button(page, "Turn off").click()
    [card], [book] = await room.characters.list(), await room.worldbooks.list()
    await page.goto(f"/characters/{card.id}")
    await field(page, "Personality").wait_for()
    yield "card-editor"
    await page.goto(f"/worldbooks/{book.id}?entry=0")
    await field(page, "Try a message").fill("Bram guards the north tower.")
    await page.locator(".aside .lines").first.wait_for()
    yield "book-editor"
    await page.goto("/stories/north-tower")
    await button(page, "Save as a copy").wait_for()
    await page.get_by_role("button", name="Places").click()
    await page.locator("summary", has_text="the archive").click()
    await page.locator(".aside .notice").first.wait_for()
    yield "story-editor"
    await button(page, "Pacing").click()
    await page.locator(".pacing").first.wait_for()
    yield "pacing"


async def _chat(page, chat):
    await page.goto(f"/chats/{chat.id}")
    await button(page, "Another reply").wait_for()
    yield "chat"
    await button(page, "More for this chat").click()
    yield "menu"
    await page.get_by_role("menuitem", name="Branches").click()
    await page.locator(".branch-map").wait_for()
    yield "branches"
    await page.keyboard.press("Alt+k")
    await field(page, "Search this chat").fill("lantern")
    await page.locator("mark").first.wait_for()
    yield "search"
    await page.keyboard.press("Alt+s")
    await field(page, "Author’s note").wait_for()
    yield "chat-settings"
    await page.keyboard.press("Alt+b")
    for tab in ("Turn", "State", "Memory", "Work"):
        await button(page, tab).click()
        await expect(button(page, tab)).to_have_attribute("aria-current", "true")
        yield f"backstage-{tab.lower()}"


async def _story(page, chat):
    await page.goto(f"/chats/{chat.id}")
    await page.locator(".choices").wait_for()
    if page.viewport_size["width"] < 960:
        yield "story"
        await button(page, "World").click()
    await page.locator(".map").wait_for()
    yield "world"
    await page.keyboard.press("Alt+b")
    await button(page, "Author").click()
    await button(page, "Show the secrets").click()
    await page.get_by_role("heading", name="Truths").wait_for()
    yield "author-view"
    await page.goto("/docs")
    yield "docs"
    await page.context.clear_cookies()
    await page.goto("/")
    yield "sign-in"
