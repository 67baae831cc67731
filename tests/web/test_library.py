import io
import json

from PIL import Image
from playwright.async_api import expect

from greenroom import Card
from greenroom.worldbook.book import Book
from tests.support import chat_log, play
from tests.web.visiting import button, field, in_the_browser, pick, shows

pytestmark = in_the_browser

DROP = """files => {
    const dataTransfer = new DataTransfer();
    for (const name in files) dataTransfer.items.add(new File([files[name]], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


async def test_dropped_files_are_imported_and_a_bad_one_is_named(page, visits):
    visits.allow("422")
    card = json.dumps({"name": "Bram", "description": "A guard.", "first_mes": "Halt."})
    log = chat_log(["Halt.", "It is me."], character="Bram").decode()
    await page.goto("/")
    await button(page, "Play the sample").wait_for()

    await page.evaluate(DROP, {"log.jsonl": log, "bram.json": card, "notes.txt": "Buy milk."})

    report = page.get_by_role("dialog", name="Imported 2 of 3")
    await expect(report.get_by_role("alert")).to_contain_text("notes.txt")
    await button(report, "Open").click()
    await shows(page, "Halt.", "It is me.")
    await expect(button(page, "Get a reply")).to_be_visible()


async def test_search_looks_on_every_shelf(page, room, chat):
    await room.characters.create(Card(name="Bram"))
    await page.goto("/personas")

    await field(page, "Search the library").fill("LIA")

    await expect(page.get_by_role("heading", level=2)).to_have_text(["Chats", "Characters"])
    await expect(page.get_by_text("Bram")).to_have_count(0)


async def test_a_delete_can_be_undone_and_otherwise_takes_the_chats_along(page, room, chat):
    await page.goto("/characters")

    async def delete():
        await pick(page, button(page, "More for Lia"), "Delete")
        await button(page.get_by_role("dialog"), "Delete all").click()
        await expect(button(page, "Play Lia")).to_be_hidden()

    await delete()
    await button(page, "Undo").click()
    await expect(button(page, "Play Lia")).to_be_visible()
    assert len(await room.chats()) == 1

    await delete()
    async with page.expect_response(lambda r: r.request.method == "DELETE" and "charac" in r.url):
        await button(page, "Dismiss").click()
    assert await room.characters.list() == await room.chats() == []


async def test_a_book_is_switched_on_for_new_chats(page, room, lia):
    book = await room.worldbooks.create(Book(name="Moors"))
    await page.goto("/worldbooks")

    await pick(page, button(page, "More for Moors"), "Use for new chats")

    await expect(page.get_by_text("Used for new chats")).to_be_visible()
    assert (await (await room.start_chat(lia)).info()).settings.worldbooks == (book.id,)


async def test_a_chat_is_exported(page, chat, model):
    await play(chat, model, "Keep this.", "I shall.")
    await page.goto("/chats")

    async with page.expect_download() as started:
        await pick(page, button(page, "More for Lia"), "Export as Markdown")

    download = await started.value
    assert download.suggested_filename == "Lia.md"
    assert "Keep this." in (await download.path()).read_text("utf-8")


async def test_a_card_is_written_given_a_picture_and_played(page, visits):
    visits.allow("422")
    picture = io.BytesIO()
    Image.new("RGB", (1200, 1200), "teal").save(picture, "JPEG")
    await page.goto("/characters")
    await page.get_by_role("link", name="New character").click()
    await button(page, "Add a greeting").click()
    await field(page, "Greeting 1").fill("{{char}} waves.")

    await button(page, "Create").click()
    await expect(page.get_by_role("alert")).to_contain_text("must not be blank")
    await page.reload()
    await field(page, "Name").fill("Wren")
    await button(page, "Create").click()
    file = {"name": "wren.jpg", "mimeType": "image/jpeg", "buffer": picture.getvalue()}
    await page.locator("[type=file]").set_input_files(file)

    await expect(page.locator(".portrait img")).to_have_js_property("naturalWidth", 400)
    await button(page, "Play").click()
    await shows(page, "Wren waves.")


async def test_a_persona_made_the_default_is_who_new_chats_greet(page, lia):
    await page.goto("/personas/new")
    await field(page, "Name").fill("Noor")
    await button(page, "Create").click()
    await button(page, "Change picture").wait_for()
    await page.get_by_role("link", name="Personas").click()

    await pick(page, button(page, "More for Noor"), "Use for new chats")
    await page.get_by_text("Used for new chats").wait_for()
    await page.get_by_role("link", name="Characters").click()
    await button(page, "Play Lia").click()

    await shows(page, "Well met, Noor.")
