"""Random play with marker words: no runtime may bring back one that is not on the kept path."""

import itertools
import json
import random
from string import ascii_lowercase

import pytest

from greenroom.memory.module import MemoryCaches
from greenroom.testing import ScriptedModel
from tests.memory.service import Recorder
from tests.memory.support import (
    FILLER,
    MARKER,
    Synonyms,
    echo_notes,
    remembered,
    search,
    start,
    tail,
)
from tests.support import on_both_databases


@pytest.fixture
def model():
    return ScriptedModel(window=1_600)


class Player:
    def __init__(self, chat, model, seed):
        self.chat, self.model, self.dice = chat, model, random.Random(seed)
        self._fresh = (
            "zq" + "".join(p) + "x" for p in itertools.product(ascii_lowercase, repeat=2)
        )
        self.used, self.leaves, self.recalls = [], [], 0

    def word(self):
        self.used.append(next(self._fresh))
        return self.used[-1]

    async def kept(self):
        return [m for m in await self.chat.messages(limit=1000) if not m.hidden]

    async def kept_words(self):
        return set(MARKER.findall(" ".join(m.text for m in await self.kept())))

    async def turn(self, run):
        word = self.word()
        block = f'<tableEdit>insertRow(5, {{2:"{word}"}})</tableEdit>'
        self.model.expect("act", f"{word} {FILLER * 5}{block}")
        self.leaves.append((await run()).message.id)
        assert set(MARKER.findall(self.model.prompts("act")[-1])) <= await self.kept_words()
        self.recalls += bool(MARKER.search(tail(self.model)))

    async def act(self):
        chat, dice = self.chat, self.dice
        said = await chat.messages(limit=1000)
        actions = ["send"] * 6 + ["wait"] * 3
        if sum(m.role == "user" for m in said) > 2:
            actions += ["swipe", "edit", "delete", "hide", "rewind", "return", "fork"]
        target = dice.choice(said)
        match dice.choice(actions):
            case "send":
                await self.turn(lambda: chat.send(f"{self.word()} and the wind"))
            case "swipe":
                await self.turn(chat.regenerate)
            case "edit":
                await chat.edit(target.id, f"{self.word()} {FILLER * 5}")
            case "delete":
                await chat.delete_message(target.id)
                self.leaves = [leaf for leaf in self.leaves if leaf != target.id]
            case "hide":
                await chat.edit(target.id, hidden=not target.hidden)
            case "rewind":
                await chat.rewind(dice.randint(1, 2))
            case "return" if self.leaves:
                await chat.select(dice.choice(self.leaves[-6:]))
            case "fork":
                self.chat, self.leaves = await chat.fork(), []
            case "wait":
                assert not (await chat.wait()).failures


@on_both_databases
@pytest.mark.parametrize("seed", range(2))
async def test_builtin_memory_holds_only_kept_words_and_finds_them_all(room, model, seed):
    model.always("diary", echo_notes)
    model.always("table_repair", '{"edits": []}')
    diary = {"tiers": {"owner": {"first_rounds": 2, "recurring_rounds": 2}}}
    shared = MemoryCaches(Synonyms().embedder())
    player = Player(await start(room, shared, diary=diary, share=0.3), model, seed)

    for _ in range(50):
        await player.act()
        shown = json.dumps(await remembered(player.chat))
        assert set(MARKER.findall(shown)) <= await player.kept_words()
        found = await search(room, player.chat, " ".join(player.used), 200)
        assert set(MARKER.findall(" ".join(found))) == await player.kept_words()

    assert player.recalls > 5


@on_both_databases
@pytest.mark.parametrize("seed", range(2))
async def test_a_hook_ends_up_with_exactly_the_kept_text(room, caches, model, seed):
    hook = Recorder()

    async def call(event):
        return hook(event)

    player = Player(
        await start(room, caches, runtime="hooks", before=[call], after=[call]), model, seed
    )

    for _ in range(50):
        await player.act()
    await player.turn(lambda: player.chat.send("The end."))
    await player.chat.wait()

    assert hook.texts(player.chat.id) == {m.id: m.text for m in await player.kept()}
    assert player.recalls > 5 and hook.retracted
