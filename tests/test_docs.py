"""The manual stays true: its programs run, its links lead somewhere, and it names every setting."""

import ast
import asyncio
import os
import re
import sys
from pathlib import Path

import pytest

from greenroom.cli.main import app
from greenroom.engine.settings import VARIABLES, Settings
from greenroom.testing.server import ScriptedServer

ROOT = Path(__file__).parents[1]
PAGES = {
    page: page.read_text(encoding="utf-8")
    for page in [*ROOT.glob("README*.md"), *(ROOT / "docs").glob("*.md")]
}
EXAMPLES = [
    pytest.param(
        code, id=f"{page.stem}-{number}", marks=[pytest.mark.real_model] * ("Builtin" in code)
    )
    for page, text in PAGES.items()
    for number, code in enumerate(re.findall(r"^```python\n(.*?)^```", text, re.M | re.S), 1)
]
RUNNER = """
import ast, asyncio, sys, greenroom
code = compile(sys.stdin.buffer.read(), "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
if awaitable := eval(code, {"__package__": "greenroom", "room": greenroom.Greenroom()}):
    asyncio.run(awaitable)
"""


@pytest.mark.parametrize("code", EXAMPLES)
async def test_an_example_compiles_and_runs_if_it_is_a_whole_program(code, tmp_path):
    compile(code, "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    if not code.startswith(("import ", "from ")) or "# ..." in code:
        return
    async with ScriptedServer() as provider:
        provider.always("The door opens.")
        settings = {"HOME": str(tmp_path), "MODEL_URL": provider.url, "EMBEDDER": "none"}
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-c", RUNNER),
            env=os.environ | {f"GREENROOM_{name}": value for name, value in settings.items()},
            stdin=asyncio.subprocess.PIPE,
        )
        await process.communicate(code.encode())
    assert process.returncode == 0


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


def test_the_readme_links_every_page():
    readme = PAGES[ROOT / "README.md"]
    assert [page.name for page in (ROOT / "docs").glob("*.md") if page.name not in readme] == []


def test_the_settings_page_names_every_setting():
    named = set(re.findall(r"`\[?(\w+)", PAGES[ROOT / "docs" / "settings.md"]))
    assert {*Settings.model_fields, *VARIABLES} - named == {"home"}


def test_the_command_page_names_every_command():
    commands = [c.name or c.callback.__name__.replace("_", "-") for c in app.registered_commands]
    page = PAGES[ROOT / "docs" / "command-line.md"]
    names = [*commands, *(group.name for group in app.registered_groups)]
    assert [name for name in names if not re.search(rf"`(greenroom )?{name}\b", page)] == []
