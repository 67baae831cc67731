import pytest

from greenroom.errors import InvalidFile
from greenroom.formats import SillyTavernFolder
from tests.formats.files import BOOK, HEADER, encoded, jsonl, picture, png, said, text_chunk, v2

SETTINGS = {
    "main_api": "openai",
    "oai_settings": {"preset_settings_openai": "Mine", "temp_openai": 0.7, "main_prompt": "Act."},
    "power_user": {
        "personas": {"sam.png": "Sam", "kit.png": "Kit"},
        "persona_descriptions": {"sam.png": {"description": "A student."}},
        "default_persona": "kit.png",
    },
    "world_info_settings": {
        "world_info": {
            "globalSelect": ["All"],
            "charLore": [{"name": "Lia", "extraBooks": ["Sea"]}],
        }
    },
}
FILES = {
    "settings.json": encoded(SETTINGS),
    "secrets.json": b'{"api_key": "hunter2"}',
    "worlds/Sea.json": encoded(BOOK),
    "characters/Broken.png": picture(),
    "characters/Lia.png": png(text_chunk(b"chara", v2())),
    "characters/._Lia.png": b"",
    "characters/Lia/joy.png": picture(),
    "chats/Lia/one.jsonl": jsonl(HEADER, said("Hello")),
    "chats/Gone/two.JSONL": jsonl(HEADER),
    "groups/1.json": encoded({"members": ["Gone.png", "Lia.png"], "chats": ["party"]}),
    "group chats/party.jsonl": jsonl(said("Hello"), said("Halt!", "Bram")),
    "User Avatars/sam.png": picture(),
}


@pytest.fixture
def user(tmp_path):
    folder = tmp_path / "SillyTavern" / "data" / "default-user"
    for path, content in FILES.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return folder


def items(folder):
    return {item.path: item for item in SillyTavernFolder(folder)}


def test_everything_comes_in_order_from_any_of_the_three_folders(user):
    for start in (user, user.parent, user.parent.parent):
        folder = SillyTavernFolder(start)
        assert len(folder) == 9
        assert [(item.kind, item.path, item.character) for item in folder] == [
            ("persona", "User Avatars/sam.png", None),
            ("persona", "User Avatars/kit.png", None),
            ("preset", "settings.json", None),
            ("worldbook", "worlds/Sea.json", None),
            ("character", "characters/Broken.png", None),
            ("character", "characters/Lia.png", None),
            ("chat", "chats/Gone/two.JSONL", None),
            ("chat", "chats/Lia/one.jsonl", "characters/Lia.png"),
            ("chat", "group chats/party.jsonl", "characters/Lia.png"),
        ]


def test_a_book_has_the_name_that_characters_link_it_by(user):
    found = items(user)
    assert found["worlds/Sea.json"].content.book.name == "Sea"
    assert found["characters/Lia.png"].books == ("Sea", "All")


def test_personas_and_the_active_preset_come_from_the_settings(user):
    found = items(user)
    sam, kit = (found[f"User Avatars/{name}.png"].content for name in ("sam", "kit"))
    assert (sam.persona.description, sam.avatar, sam.is_default) == ("A student.", picture(), False)
    assert (kit.persona.name, kit.avatar, kit.is_default) == ("Kit", None, True)
    preset = found["settings.json"].content
    assert (preset.name, preset.system_prompt, preset.samplers.temperature) == ("Mine", "Act.", 0.7)


def test_a_text_completion_user_gets_that_preset(user):
    settings = {
        "main_api": "textgenerationwebui",
        "amount_gen": 200,
        "textgenerationwebui_settings": {"temp": 1.2},
        "power_user": {"sysprompt": {"enabled": True, "content": "Narrate."}},
    }
    (user / "settings.json").write_bytes(encoded(SETTINGS | settings))
    preset = items(user)["settings.json"].content
    assert (preset.system_prompt, preset.samplers.temperature) == ("Narrate.", 1.2)
    assert preset.reply_tokens == 200


def test_bad_files_are_reported_and_the_rest_is_read_lazily(user):
    (user / "settings.json").write_bytes(b"{")
    folder = SillyTavernFolder(user)
    (user / "worlds/Sea.json").write_bytes(encoded(v2()))
    errors = {item.path: item.error for item in folder if item.content is None}
    assert errors.keys() == {"settings.json", "worlds/Sea.json", "characters/Broken.png"}
    assert all(path in error for path, error in errors.items())


def test_links_out_of_the_folder_are_not_followed(user, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "private.jsonl").write_bytes(jsonl(HEADER, said("private")))
    try:
        (user / "chats/Linked").symlink_to(tmp_path / "outside", target_is_directory=True)
        (user / "chats/Lia/link.jsonl").symlink_to(tmp_path / "outside" / "private.jsonl")
    except OSError:
        pytest.skip("this account cannot make links")
    found = items(user)
    assert "out of the folder" in found["chats/Linked"].error
    assert "out of the folder" in found["chats/Lia/link.jsonl"].error
    assert "private" not in repr(found)


def test_a_personas_picture_cannot_be_outside_the_folder(user):
    (user.parent / "private.png").write_bytes(picture())
    settings = {"power_user": {"personas": {"../../private.png": "Sam"}}}
    (user / "settings.json").write_bytes(encoded(settings))
    assert items(user)["User Avatars/../../private.png"].content.avatar is None


def test_a_folder_that_is_not_one_users_is_refused(user, tmp_path):
    with pytest.raises(InvalidFile, match="no SillyTavern folder"):
        SillyTavernFolder(tmp_path)
    with pytest.raises(InvalidFile, match="no such folder"):
        SillyTavernFolder(tmp_path / "missing")
    user.rename(user.with_name("ann"))
    (user.with_name("bo") / "characters").mkdir(parents=True)
    with pytest.raises(InvalidFile, match=r"several users \(ann, bo\)"):
        SillyTavernFolder(user.parent)
