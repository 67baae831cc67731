import json

import pytest

from greenroom import Book, Entry
from greenroom.errors import InvalidFile, NotFound
from greenroom.formats import read_file, write_card
from tests.conftest import LIA
from tests.shared_data import shared
from tests.support import chat_log, on_both_databases, play, texts

BOOK = Book(name="Tower", entries=(Entry(uid=1, keys=("door",), content="It seals at midnight."),))


async def exported(room, result):
    if result.kind == "character":
        return await room.export_character(result.id)
    if result.kind == "worldbook":
        return await room.export_worldbook(result.id)
    return await (await room.chat(result.id)).export()


@on_both_databases
async def test_real_files_are_stored_whole_and_leave_whole(room):
    folder = shared("data/files")
    for name, facts in json.loads((folder / "expected.json").read_bytes()).items():
        result = await room.import_file(folder / name)
        counts = (facts["greetings"], facts["lorebook_entries"], facts["messages"])
        assert (result.greetings, result.entries, result.messages) == counts, name
        assert result.name == (facts["character_name"] or result.name)

        before = read_file((folder / name).read_bytes(), name)
        after = read_file((await exported(room, result)).data, name)
        if result.kind == "chat":
            assert [[m.text for m in place.options] for place in after.messages] == [
                [m.text for m in place.options] for place in before.messages
            ]
        else:
            books = (file.book.entries if file.book else () for file in (before, after))
            for old, new in zip(*books, strict=True):
                assert new.extra.items() >= old.extra.items(), name
                assert vars(new) | {"extra": {}} == vars(old) | {"extra": {}}, name
        if result.kind == "character":
            assert after.card.model_dump(exclude={"extra"}) == before.card.model_dump(
                exclude={"extra"}
            )


async def test_importing_a_file_twice_makes_no_duplicate(room):
    for data in (write_card(LIA, book=BOOK), chat_log(["Hi."]), b'{"entries": {}}'):
        first, again = [await room.import_bytes(data, "file") for _ in range(2)]
        assert (first.new, again.new, again.id) == (True, False, first.id)
    found = await room.characters.list(), await room.chats(), await room.worldbooks.list()
    assert list(map(len, found)) == [1, 1, 2]


async def test_a_chat_leaves_with_its_swipes_edits_and_hidden_messages(room, chat, model):
    await chat.configure(note="Keep it tense.")
    first = await play(chat, model, "Knock.", "<think>hm</think>first")
    model.expect("act", "second")
    await chat.regenerate()
    await chat.select(first.message.id)
    await chat.edit(first.message.parent, "Psst.", hidden=True)

    copy = await room.chat((await room.import_bytes((await chat.export()).data, "copy")).id)

    def shape(page):
        return [(m.role, m.name, m.text, m.hidden, d.reasoning, len(d.swipes)) for m, d in page]

    assert shape(await copy.page()) == shape(await chat.page())
    info = await copy.info()
    assert (info.settings.note, info.character) == ("Keep it tense.", (await chat.info()).character)


async def test_a_log_with_no_card_plays_and_its_import_calls_no_model(room, model):
    result = await room.import_bytes(chat_log(["Hi.", "Hello.", "Well?"], "Ivo", "Noor"), "log")
    assert "no card" in result.warnings[0] and model.requests == []
    chat = await room.chat(result.id)

    await play(chat, model, "Go on.", "Gladly.")

    assert [message.name for message in await chat.messages()][-2:] == ["Noor", "Ivo"]


async def test_a_log_for_an_unknown_character_stores_nothing(room):
    with pytest.raises(NotFound):
        await room.import_bytes(chat_log(["Hi."]), "log", character="nobody")
    with pytest.raises(InvalidFile, match="missing"):
        await room.import_file("missing.png")
    assert await room.chats() == []


async def test_a_sillytavern_folder_arrives_linked_up_and_only_once(room, model, tmp_path):
    files = {
        "characters/Lia.png": write_card(LIA, book=BOOK),
        "characters/Broken.png": b"\x89PNG\r\n\x1a\n",
        "worlds/Tower.json": b'{"entries": {"1": {"uid": 1, "key": ["door"], "content": "New."}}}',
        "chats/Lia/first.jsonl": chat_log(["Hi.", "Hello.", "Well?"]),
        "settings.json": json.dumps(
            {
                "main_api": "openai",
                "oai_settings": {
                    "temp_openai": 0.7,
                    "prompts": [{"identifier": "main", "content": "MY PROMPT"}],
                },
                "power_user": {
                    "personas": {"sam.png": "Sam"},
                    "default_persona": "sam.png",
                    "persona_descriptions": {"sam.png": {"description": "A thief."}},
                },
            }
        ).encode(),
    }
    for name, data in files.items():
        (tmp_path / "st" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "st" / name).write_bytes(data)

    steps = [step async for step in room.import_sillytavern(tmp_path / "st")]
    again = [step async for step in room.import_sillytavern(tmp_path / "st")]

    assert [step.path for step in steps if step.error] == ["characters/Broken.png"]
    assert not any(step.result.new for step in again if step.result)
    [character], [book], [info] = (
        await room.characters.list(),
        await room.worldbooks.list(),
        await room.chats(),
    )
    assert (character.book_id, info.character) == (book.id, character.id)
    chat = await room.chat(info.id)
    await play(chat, model, "Go on.", "Gladly.")
    request = model.requests[-1]
    assert request.system.startswith("MY PROMPT") and "A thief." in request.system
    assert request.samplers.temperature == 0.7 and len(await texts(chat)) == 5


async def test_books_that_sillytavern_had_on_everywhere_are_in_new_chats(room, lia, tmp_path):
    selected = {"world_info_settings": {"world_info": {"globalSelect": ["Sea"]}}}
    for folder in ("characters", "worlds"):
        (tmp_path / "st" / folder).mkdir(parents=True)
    (tmp_path / "st" / "settings.json").write_text(json.dumps(selected))
    for name in ("Sea", "Sky"):
        book = {"entries": [{"key": [name], "content": "It is grey."}]}
        (tmp_path / "st" / "worlds" / f"{name}.json").write_text(json.dumps(book))
    made = {s.result.name: s.result.id async for s in room.import_sillytavern(tmp_path / "st")}

    async def books_of_a_new_chat(**chosen):
        return (await (await room.start_chat(lia, **chosen)).info()).settings.worldbooks

    assert await books_of_a_new_chat() == (made["Sea"],)
    assert await books_of_a_new_chat(worldbooks=[]) == ()
    await room.worldbooks.use_by_default(made["Sea"], False)
    assert await books_of_a_new_chat() == ()


async def test_a_greetings_reasoning_and_table_edits_stay_out_of_the_story(room, model):
    greeting = "<think>Be coy.</think>Well met.\n<tableEdit>insertRow(5, {0: 'key'})</tableEdit>"
    card = await room.characters.create(LIA.model_copy(update={"greetings": (greeting,)}))
    chat = await room.start_chat(card.id)
    await play(chat, model, "Hello.", "Come in.")

    [(first, details), *_] = await chat.page()
    assert (first.text, details.reasoning, details.raw) == ("Well met.", "Be coy.", greeting)
    assert "coy" not in model.prompts("act")[0] and "insertRow" not in model.prompts("act")[0]


async def test_a_presets_reply_length_leaves_room_in_a_small_window(room, lia, model):
    preset = await room.import_bytes(b'{"openai_max_tokens": 2000000}', "long.json")
    await play(await room.start_chat(lia, preset=preset.id), model, "Hello.", "Come in.")
    assert model.requests[0].max_tokens == 4096


async def test_a_search_ignores_letter_case_in_any_script(room):
    chat = await room.chat((await room.import_bytes(chat_log(["Élan.", "Кот."]), "log")).id)
    assert [len(await chat.find(word)) for word in ("élan", "кот")] == [1, 1]


async def test_a_log_with_a_bom_is_imported_and_one_with_a_cut_first_line_changes_nothing(room):
    log = chat_log(["Hi.", "Hello."])
    chat = await room.chat((await room.import_bytes(b"\xef\xbb\xbf" + log, "a.jsonl")).id)
    before = await room.chats()

    with pytest.raises(InvalidFile, match="cut short at line 1"):
        await room.import_bytes(log[:30] + log[log.index(b"\n") :], "a.jsonl")

    assert await room.chats() == before and await texts(chat) == ["Hi.", "Hello."]
