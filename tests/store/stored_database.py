"""Makes a database with every kind of record: `python -m tests.store.stored_database NAME`.

Run it when the stored format has changed. Older files stay, since later versions must open them.
"""

import asyncio
import lzma
import random
import sqlite3
import sys
import tempfile
from contextlib import asynccontextmanager, closing
from pathlib import Path

from greenroom import Book, Entry, Greenroom, Persona, Scenario, Settings
from greenroom.memory.module import MemorySettings, mount_memory
from greenroom.prompt.authored import Preset
from greenroom.testing import ScriptedModel
from tests.conftest import LIA
from tests.formats.files import picture
from tests.memory.service import Recorder
from tests.serving import serving
from tests.simulation import helpers
from tests.simulation.markers import marker, prose
from tests.story.stage_kit import gate_file
from tests.support import chat_log

FOLDER = Path(__file__).with_name("databases")

# Short schedules, so that a few turns bring chapters, roll-ups and diary entries.
_BRISK = """
extends = "agentic-worldbook"
[compact]
step_ratio = 0.14
[memory]
diary.tiers.owner = { first_rounds = 3, recurring_rounds = 2 }
"""
_BOOK = Book(name="Sayings", entries=[Entry(uid=1, keys=["rain"], content="It is salt.", sticky=3)])


class Company(ScriptedModel):
    """Answers the Actor and every helper."""

    def __init__(self, window):
        super().__init__(window)
        self.dice = random.Random(1)

    def line(self):
        return prose(marker(self.dice.randrange(4_000), 0), self.dice)

    def stream(self, request):
        if request.purpose == "act":
            edit = '<tableEdit>insertRow(5, {0: "Lia", 2: "key"})</tableEdit>'
            self.always("act", f"<think>Go on.</think>{self.line()}{edit}")
        else:
            self.always(request.purpose, helpers.answer_to(request, dice=self.dice))
        return super().stream(request)


@asynccontextmanager
async def engine_in(home):
    (home / "scenarios").mkdir(exist_ok=True)
    (home / "scenarios" / "brisk.toml").write_text(_BRISK)
    settings = Settings(home=home, embedder={"model": "none"}, reply_tokens=150, settle_seconds=99)
    async with (
        Recorder().serving() as service,
        Greenroom(settings, model=Company(1_500), helper_model=Company(6_000)) as room,
    ):
        caches = room.scenarios.mounts.memory
        for runtime, where in (
            ("shadow", {"before": [service], "after": [service]}),
            ("external", {"service": {"url": service.url}}),
        ):
            memory = mount_memory(MemorySettings(runtime=runtime, **where), caches)
            room.scenarios.add(Scenario(runtime, [memory]))
        yield room


async def furnish(room):
    async def played(turns, **chosen):
        chat = await room.start_chat(title=chosen["scenario"], **chosen)
        for _ in range(turns):
            await chat.send(room.models.providers["actor"].line())
            await chat.wait()
        return chat

    lia, book = await room.characters.create(LIA), await room.worldbooks.create(_BOOK)
    await room.characters.set_avatar(lia.id, picture())
    await room.characters.set_book(lia.id, book.id)
    await room.personas.make_default((await room.personas.create(Persona(name="Sam"))).id)
    preset = await room.presets.create(Preset(name="Warm", samplers={"temperature": 0.9}))
    story = await room.import_bytes(gate_file(objectives={}), "gate.json")

    note = "{{incvar::turns}}"
    chat = await played(24, character=lia.id, scenario="brisk", preset=preset.id, note=note)
    await chat.regenerate(key="again")
    await chat.edit((await chat.messages())[-5].id, "北塔的门开了。")
    await chat.edit((await chat.messages())[-4].id, hidden=True)
    await chat.derived("steering").add(text="Slow down.")
    await chat.wait()
    await chat.fork((await chat.messages())[4].id)
    await played(5, story=story.id, scenario="story")
    await played(2, character=lia.id, scenario="shadow")
    await played(2, character=lia.id, scenario="external")
    await room.import_bytes(chat_log(["Well met.", "Is the tower open?"]), "imported.jsonl")
    async with serving(room) as http:
        said = [{"role": "system", "content": "Be Lia."}, {"role": "user", "content": "I knock."}]
        answer = await http.post("/v1/chat/completions", json={"model": "direct", "messages": said})
        answer.raise_for_status()

    guest = await room.users.create("guest")
    await room.users.create_key(guest.id)
    await room.characters.share(lia.id)
    await (await room.view(guest).start_chat(lia.id, scenario="direct")).send("May I come in?")


async def make(name):
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        async with engine_in(home) as room:
            await furnish(room)
        with closing(sqlite3.connect(home / "greenroom.db")) as db:
            db.execute("VACUUM INTO ?", [str(home / "packed.db")])
        FOLDER.mkdir(exist_ok=True)
        with (FOLDER / f"{name}.db.xz").open("xb") as file:
            file.write(lzma.compress((home / "packed.db").read_bytes()))


if __name__ == "__main__":
    asyncio.run(make(sys.argv[1]))
