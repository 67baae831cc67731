"""The manual stays true: its programs run, its links lead somewhere, and it names every setting."""

import ast
import asyncio
import inspect
import os
import re
import shutil
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest

from greenroom import Greenroom
from greenroom.cli.main import app
from greenroom.engine.scenarios.reading import read_scenario, scenario_files
from greenroom.engine.scenarios.spec import ScenarioSpec
from greenroom.engine.settings import VARIABLES, Settings
from greenroom.story.format import read_story
from greenroom.testing.server import ScriptedServer
from tests.serving import TOKEN, serving
from tests.shared_data import unavailable
from tests.support import chat_log

ROOT = Path(__file__).parents[1]
PAGES = {
    page: page.read_text(encoding="utf-8")
    for page in [*ROOT.glob("README*.md"), *(ROOT / "docs").glob("*.md")]
}
USUAL_ADDRESS = "http://127.0.0.1:8642"


def blocks(language, text):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def examples(language, wanted=lambda code: True):
    return [
        pytest.param(
            code, id=f"{page.stem}-{number}", marks=[pytest.mark.real_model] * ("Builtin" in code)
        )
        for page, text in PAGES.items()
        for number, code in enumerate(blocks(language, text), 1)
        if wanted(code)
    ]


def is_a_program(code):
    return code.startswith("import ")


@pytest.fixture
async def environment(tmp_path):
    async with ScriptedServer(window=4096) as provider:
        provider.always("The door opens.")
        values = {"HOME": tmp_path, "MODEL_URL": provider.url, "EMBEDDER": "none", "TOKEN": TOKEN}
        yield {f"GREENROOM_{name}": str(value) for name, value in values.items()}


@pytest.fixture
async def room(environment):
    async with Greenroom(Settings.load(environment=environment)) as opened:
        yield opened


@pytest.fixture
def run(room, environment, tmp_path):
    """Runs code beside a server, and beside the examples that open with their file's name."""
    for file in blocks(r"(?:toml|jinja)", "\n".join(PAGES.values())):
        if named := re.match(r"\{?# (\S+)", file):
            (tmp_path / named[1]).write_text(file, encoding="utf-8")

    async def run(*command, code):
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
        async with serving(room) as http:
            process = await asyncio.create_subprocess_exec(
                *command,
                code.replace(USUAL_ADDRESS, str(http.base_url).rstrip("/")),
                env=os.environ | environment | {"PATH": path},
                cwd=tmp_path,
                stdin=asyncio.subprocess.DEVNULL,
            )
            assert await process.wait() == 0

    return run


@pytest.mark.parametrize("code", examples("python", is_a_program))
async def test_a_program_runs(run, code):
    await run(sys.executable, "-c", code=code)


@pytest.mark.parametrize("code", examples("python", lambda code: not is_a_program(code)))
async def test_a_fragment_runs_in_a_long_chat(room, environment, monkeypatch, code):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    names = {"__package__": "greenroom", "room": room}
    if "chat.derived(" in code:
        log = chat_log(f"We walk on, and pass milestone {n}. " * 8 for n in range(80))
        chat = await room.chat((await room.import_bytes(log, "walk.jsonl")).id)
        await chat.wait()
        await chat.derived("commitments").add(text="Sam will return the key.")
        names |= {"chat": chat, "message": (await chat.messages())[0]}

    result = eval(compile(code, "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    if inspect.isawaitable(result):
        await result


@pytest.mark.parametrize("guide", ["authors.md", "developers.md"])
async def test_a_guides_commands_run(run, guide):
    if not all(map(shutil.which, ("bash", "curl", "jq"))):
        unavailable("bash, curl and jq are not all installed")
    script = "".join(blocks("sh", PAGES[ROOT / "docs" / guide]))

    await run("bash", "-euo", "pipefail", "-c", code=script)


@pytest.mark.parametrize("code", examples("toml"))
def test_a_file_is_accepted_as_a_story_a_scenario_or_settings(tmp_path, code):
    if story := read_story(code.encode(), "example.toml"):
        assert story[1] == []
    elif tomllib.loads(code).keys() & ScenarioSpec.model_fields.keys():
        file = tmp_path / "example.toml"
        file.write_text(code if "extends" in code else f'extends = "classic"\n{code}')
        read_scenario(file, scenario_files(tmp_path))
    else:
        (tmp_path / "settings.toml").write_text(code)
        Settings.load(tmp_path, {})


def test_every_link_leads_to_a_file_and_heading_that_exist():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", PAGES.get(page, ""), re.M)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page, text in PAGES.items():
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text):
            target = (page.parent / path).resolve() if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


@pytest.mark.parametrize("name", ["README.md", "README.zh.md"])
def test_the_readme_links_every_page(name):
    readme = PAGES[ROOT / name]
    assert [page.name for page in (ROOT / "docs").glob("*.md") if page.name not in readme] == []


def test_the_settings_page_names_every_setting():
    named = set(re.findall(r"`\[?(\w+)", PAGES[ROOT / "docs" / "settings.md"]))
    assert {*Settings.model_fields, *VARIABLES} - named == {"home"}


def test_the_command_page_names_every_command():
    commands = [c.name or c.callback.__name__.replace("_", "-") for c in app.registered_commands]
    page = PAGES[ROOT / "docs" / "command-line.md"]
    names = [*commands, *(group.name for group in app.registered_groups)]
    assert [name for name in names if not re.search(rf"`(greenroom )?{name}\b", page)] == []
