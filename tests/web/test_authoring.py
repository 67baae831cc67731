from playwright.async_api import expect

from greenroom.worldbook.book import Book
from tests.web.visiting import button, field, in_the_browser, shows

pytestmark = in_the_browser


async def test_a_book_of_5000_entries_is_searched_edited_and_tried(page, room):
    entries = [
        {"uid": n, "title": f"Isle {n}", "keys": [f"isle{n}"], "content": f"It has {n} gulls."}
        for n in range(5000)
    ]
    book = await room.worldbooks.create(Book(name="Isles", entries=entries))
    await page.goto(f"/worldbooks/{book.id}")
    await expect(page.get_by_text("1–40 of 5,000")).to_be_visible()
    assert await page.locator("*").count() < 500

    await field(page, "Search the entries").fill("4321 GULLS")
    await page.get_by_role("button", name="Isle 4321").click()
    await field(page, "Try a message").fill("We sail to the puffin rock, by isle7.")
    tester = page.locator(".aside")
    await expect(tester).to_contain_text("The open entry does not fire.")
    await expect(tester.locator(".link")).to_have_text(["Isle 7"])
    await field(page, "Keys").fill("isle4321\n/puf{1,2}in/")
    await button(page, "Save").click()

    await expect(button(tester, "Isle 4321")).to_be_visible()
    assert (await room.worldbooks.entry(book.id, 4321)).keys == ("isle4321", "/puf{1,2}in/")


async def test_a_book_is_made_and_its_entries_are_added_and_deleted(page, room):
    await page.goto("/worldbooks/new")
    await field(page, "Name").fill("Moors")
    await button(page, "Create").click()

    for title in ("Peat", "Fog"):
        await button(page, "New entry").click()
        await expect(field(page, "Title")).to_have_value("")
        await field(page, "Title").fill(title)
        await page.get_by_text("Conditions").click()
        await field(page, "Facts that must hold").fill("season = late autumn")
        await button(page, "Save").click()
        await button(page, title).wait_for()
    await button(page, "Delete").click()
    await expect(button(page, "Fog")).to_be_hidden()
    await button(page, "Book settings").click()
    await field(page, "Name").fill("The Moors")
    await page.keyboard.press("Enter")

    await expect(page.get_by_role("heading", level=1)).to_have_text("The Moors")
    [book] = await room.worldbooks.list()
    [entry] = await room.worldbooks.entries(book.id)
    assert (entry.title, entry.when.facts) == ("Peat", {"season": "late autumn"})


async def test_a_story_is_checked_as_it_is_written_and_then_played(page):
    await page.goto("/stories/new")
    problems = page.locator(".aside")
    await field(page, "Opening").first.fill("You wake on a beach.")
    await page.get_by_role("button", name="Endings").click()
    await field(page, "New id").fill("home")
    await page.keyboard.press("Enter")
    await expect(button(problems, "endings.home.name")).to_be_visible()

    await field(page, "Name").fill("Home at last")
    await field(page, "Text").fill("A sail.")
    await field(page, "When").fill("at harbour")
    await expect(problems).to_contain_text("harbour")
    await page.reload()
    await problems.get_by_role("button", name="endings.home.when").click()
    await field(page, "When").fill("turn 3")
    await expect(problems).to_contain_text("Nothing is wrong.")
    await button(page, "Pacing").click()

    bar = page.get_by_role("row", name="Home at last").get_by_role("img")
    await expect(bar).to_have_accessible_name("Turns 3 to 3, usually 3")
    await button(page, "Play").click()
    await shows(page, "You wake on a beach.")


async def test_a_bundled_story_is_changed_as_a_copy_with_nothing_else_lost(page, room):
    await page.goto("/stories/north-tower")
    await field(page, "Name").fill("My Tower")

    await button(page, "Save as a copy").click()
    await expect(page.get_by_role("heading", level=1)).to_have_text("My Tower")
    await field(page, "Style").fill("")
    await button(page, "Save").click()
    await expect(page.get_by_text("Saved", exact=True)).to_be_visible()

    original = (await room.stories.get("north-tower")).model_dump()
    copy = await room.stories.get(page.url.rpartition("/")[2])
    assert copy.model_dump() == original | {"name": "My Tower", "style": ""}
