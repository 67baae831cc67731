import asyncio

import pytest

from greenroom import Greenroom
from greenroom.errors import InvalidInput, ModelUnreachable
from greenroom.testing import ScriptedModel
from tests.conftest import LIA
from tests.support import play

HOOK = 'url = "http://127.0.0.1:9/hook"'


def extending(base, *tables):
    return "\n".join([f'extends = "{base}"', *tables])


@pytest.fixture
def load(settings, model):
    def mine(text):
        (settings.home / "scenarios").mkdir(parents=True, exist_ok=True)
        file = settings.home / "scenarios" / "mine.TOML"
        file.write_text(text, encoding="utf-8-sig", newline="\r\n")
        return Greenroom(settings, model=model)

    return mine


def test_the_built_in_scenarios_mount_what_they_promise(room):
    mounted = {s.name: {module.name for module in s.modules} for s in room.scenarios}
    assert mounted == {
        "direct": set(),
        "classic": {"memory", "compact"},
        "agentic": {"director", "memory", "compact", "governance"},
        "agentic-worldbook": {"director", "memory", "compact", "governance", "worldbook"},
        "story": {"story", "memory", "compact", "governance"},
    }
    assert type(room.settings)(home=".").scenario == "agentic-worldbook"


@pytest.mark.parametrize(
    ("text", "mounts"),
    [
        ('[director]\nexperts = ["judge_npc"]', "director"),
        ("[story]\n[recovery]", "story"),
        ("[director]\n[worldbook]", "worldbook"),
        ("[director]\n[compact]\n[governance]", "governance"),
        ('[compact]\n[governance]\nmode = "enforce"', "governance"),
        ('[governance]\nmode = "observe"', "governance"),
        (extending("classic", "pre_actor = true"), "pre_actor"),
        (extending("agentic", "[pre_actor]"), "pre_actor"),
        (f'[memory]\nruntime = "hooks"\n[[memory.before]]\n{HOOK}', "memory"),
        (f'[memory]\nruntime = "shadow"\n[[memory.before]]\n{HOOK}', "memory"),
        (f'[memory]\nruntime = "external"\n[memory.service]\n{HOOK}', "memory"),
    ],
)
def test_an_allowed_combination_loads(load, text, mounts):
    assert mounts in [module.name for module in load(text).scenarios.get("mine").modules]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("[story]", r"\[story\] needs \[recovery\]"),
        (extending("story", "[director]"), "replaces the director"),
        (extending("story", "[pre_actor]"), r"\[story\] cannot go with \[pre_actor\]"),
        (extending("story", "[worldbook]"), r"\[story\] cannot go with \[worldbook\]"),
        (extending("agentic-worldbook", "[pre_actor]"), r"\[worldbook\] cannot go with"),
        (extending("classic", "[worldbook]"), r"\[worldbook\] needs \[director\]"),
        ("[director]\n[compact]", r"needs \[governance\]"),
        (extending("agentic", "compact = false"), r"`enforce` mode needs \[compact\]"),
        *(
            (extending("direct", f"[{table}]"), rf"Actor alone. Remove \[{table}\]")
            for table in ("story", "worldbook", "director", "compact", "pre_actor", "memory")
        ),
        (
            extending("direct", f'[memory]\nruntime = "hooks"\n[[memory.after]]\n{HOOK}'),
            "Actor alone",
        ),
        ('[memory]\nruntime = ["builtin", "hooks"]', "memory.runtime"),
        (f"[memory]\n[memory.service]\n{HOOK}", "one memory runtime"),
        ('[director]\nexperts = ["oracle"]', "director.experts"),
        ("[drector]", "drector: there is no such field"),
        (extending("mine"), "cannot extend 'mine'"),
        ("[director", "cannot be read"),
    ],
)
def test_a_refused_combination_gives_its_reason_and_spares_the_others(load, text, reason):
    scenarios = load(text).scenarios
    with pytest.raises(InvalidInput, match=reason):
        scenarios.get("mine")
    assert scenarios.get("direct")


async def test_a_scenarios_recovery_overrides_the_settings(load, model):
    model.expect("act", ModelUnreachable("Down.", retryable=True), "Up again.")
    async with load("[recovery]\nretries = 1\nbackoff_seconds = 0") as room:
        chat = await room.start_chat((await room.characters.create(LIA)).id, scenario="mine")
        assert (await chat.send("Hello?")).text == "Up again."


async def test_in_the_default_scenario_a_helper_that_hangs_delays_no_reply(settings, model):
    class Hanging(ScriptedModel):
        asked = asyncio.Event()

        async def stream(self, request):
            self.asked.set()
            await asyncio.Event().wait()
            yield

    helper, eager = Hanging(), settings.model_copy(update={"settle_seconds": 0})
    async with Greenroom(eager, model=model, helper_model=helper) as room:
        sample = await room.import_sample()
        chat = await room.start_chat(sample.id, scenario="agentic-worldbook")
        for _ in range(3):
            await play(chat, model, "I promise to return the key by dawn.", "See that you do.")
        await helper.asked.wait()

        results = [await play(chat, model, f"Step {n}. " * 80, "On. " * 150) for n in range(30)]

    purposes = [[call.purpose for call in result.receipt.calls] for result in results]
    assert purposes.count(["act"]) >= 29  # Compact may try once, at its trigger.


async def test_a_card_plays_in_story_mode_with_its_book_as_background(room, model):
    sample = await room.import_sample()
    chat = await room.start_chat(sample.id, scenario="direct")
    assert "goes unused" in (await chat.unused_books())[0]

    await chat.configure(scenario="story")

    assert await chat.unused_books() == []
    assert "midnight" in (await chat.play()).story


async def test_a_chat_keeps_the_version_of_the_story_that_it_began_with(room):
    bundled = (await room.stories.list())[0]
    mine = await room.import_bytes((await room.export_story(bundled.id)).data, "copy")
    chat = await room.start_chat(story=mine.id)
    before = await chat.author_view()

    await room.stories.change(mine.id, {"name": "Renamed"})
    await room.stories.delete(mine.id)

    assert mine.kind == "story" and await chat.author_view() == before
    assert (await (await chat.fork()).author_view()) == before and await chat.choices()
