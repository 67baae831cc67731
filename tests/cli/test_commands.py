import asyncio
import json
import os

import pytest

from greenroom.formats import read_file
from greenroom.testing.server import ScriptedServer
from tests.postgres import free_port
from tests.serving import GREENROOM
from tests.shared_data import shared


@pytest.fixture
def greenroom(tmp_path):
    async def run(*arguments, typed="", status=0, **settings):
        settings = {"home": tmp_path / "home", "scenario": "direct", "embedder": "none", **settings}
        process = await asyncio.create_subprocess_exec(
            *GREENROOM,
            *map(str, arguments),
            env=os.environ | {f"GREENROOM_{k.upper()}": str(v) for k, v in settings.items()},
            cwd=tmp_path,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        out, err = (part.decode() for part in await process.communicate(typed.encode()))
        assert process.returncode == status and "Traceback" not in err, err
        return err if status else out

    return run


async def test_a_chat_is_played_in_the_terminal_and_resumed(greenroom):
    async with ScriptedServer() as provider:
        provider.expect("First\x1b[2J try.", "Second try.", "北塔的门开了。")
        typed = "I knock.\n/again\n/swipe 1\n/edit Edited.\n/nonsense\n/receipt\n"
        played = await greenroom("chat", "--name", "Sam", typed=typed, model_url=provider.url)
        resumed = await greenroom(
            "chat", "--resume", "last", typed="开门\n", model_url=provider.url
        )

    assert "Lia: Second try." in played and "Version 1 of 2" in played and "\x1b" not in played
    assert "Sam: I knock." in resumed and "Lia: Edited." in resumed and "北塔的门开了。" in resumed
    assert "开门" in await greenroom(
        "chats", "export", "The North Tower", "--format", "md", "-o", "-"
    )


async def test_a_new_name_keeps_the_personas_description(greenroom):
    await greenroom("personas", "new", "name=Sam", "description=A retired thief.")
    await greenroom("personas", "default", "Sam")
    async with ScriptedServer() as provider:
        provider.expect("Come in.")
        await greenroom("chat", "--name", "Ash", typed="I knock.\n", model_url=provider.url)
    assert "# Ash, the player\nA retired thief." in provider.requests[0]["messages"][0]["content"]


async def test_a_misspelt_scenario_starts_no_chat(greenroom):
    assert "Choose one of" in await greenroom("chat", "--scenario", "storey", status=1)
    assert await greenroom("chats", "list") == ""


async def test_the_doctor_tries_the_model(greenroom):
    async with ScriptedServer(window=4096) as provider:
        provider.always("Just prose.")
        report = await greenroom("doctor", model_url=provider.url)
    verdicts = {line.split()[1]: line.split()[0] for line in report.splitlines() if line[:1] == " "}

    assert (verdicts["connection"], verdicts["json"], verdicts["tools"]) == ("ok", "no", "no")
    assert "4,096" in report
    await greenroom("doctor", model_url=f"http://127.0.0.1:{free_port()}/v1", status=1)


async def test_a_book_and_a_card_are_written_tried_exported_and_imported(greenroom, tmp_path):
    await greenroom("worldbooks", "new", "name=Tower")
    await greenroom("worldbooks", "set-entry", "tower", 'keys=["door"]', "content=1066")
    await greenroom("characters", "new", "name=Lia", 'greetings=["Hi."]')
    await greenroom("characters", "use-book", "Lia", "Tower")

    assert "fires" in await greenroom("lore", "try", "The door.", "--book", "Tower")
    await greenroom("characters", "export", "Lia")
    assert "-o" in await greenroom("characters", "export", "Lia", status=1)
    assert read_file((tmp_path / "Lia.png").read_bytes(), "Lia").book.entries[0].content == "1066"
    await greenroom("characters", "delete", "Lia", "--yes")
    assert "nothing.png" in await greenroom("import", "nothing.png", "Lia.png", status=1)
    assert "Lia" in await greenroom("characters", "list")


async def test_lore_check_prints_a_line_a_case_and_fails_on_a_surprise(greenroom, tmp_path):
    turns = [{"messages": [{"role": "user", "name": "Sam", "text": "The door."}]}]
    case = {
        "id": "one",
        "entries": [{"uid": 7, "key": ["door"], "content": "Oak."}],
        "turns": turns,
    }
    (tmp_path / "cases.jsonl").write_text(json.dumps(case))
    assert json.loads(await greenroom("lore", "check", "cases.jsonl", "--json")) == {
        "id": "one",
        "fired": [[7]],
    }

    turns[0]["expect"] = []
    (tmp_path / "cases.jsonl").write_text(json.dumps(case))
    assert "expected []" in await greenroom("lore", "check", "cases.jsonl", status=1)


async def test_lore_check_passes_the_recorded_cases(greenroom):
    lines = await greenroom("lore", "check", shared("data/lore-cases/cases.jsonl"), "--json")
    assert len(lines.splitlines()) == 112
