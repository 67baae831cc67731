"""Seeded role-play chats with planted facts, each alluded to later as a player would.

Facts, allusions, near misses and filler are model-written. The filler comes from a grammar, so its
vocabulary is narrower than a real chat's. To offset that, every fact has a near miss that is told
three times, and nouns from its allusion turn up all through the filler.
"""

import random
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from benchmarks.recall.cases import Case, Line, Probe

Language = Literal["en", "zh"]

_DATA = Path(__file__).with_name("roleplay_data")
_START = 1_767_294_000.0
_NEAR_MISSES = 3


@dataclass(frozen=True)
class Fact:
    statement: str
    allusion: str
    near_miss: str
    decoys: list[str]


class Filler:
    def __init__(self, language: Language, decoys: list[str], dice: random.Random) -> None:
        grammar = tomllib.loads((_DATA / f"filler.{language}.toml").read_text(encoding="utf-8"))
        self.names = {"user": grammar["player"], "assistant": grammar["character"]}
        self.joiner: str = grammar["joiner"]
        self._patterns = {
            "user": grammar["patterns"]["player"].splitlines(),
            "assistant": grammar["patterns"]["character"].splitlines(),
        }
        self._slots = {slot: words.split(", ") for slot, words in grammar["slots"].items()}
        self._slots["thing"] += decoys
        self._dice = dice

    def sentences(self, role: str, count: int) -> list[str]:
        patterns = self._dice.choices(self._patterns[role], k=count)
        return [re.sub(r"\{(\w+)\}", self._fill, pattern) for pattern in patterns]

    def _fill(self, slot: re.Match[str]) -> str:
        words = self._slots[slot[1]]
        # As in real text, a few words are common and many are rare.
        return self._dice.choices(words, [1 / rank for rank in range(2, len(words) + 2)])[0]


def facts(language: Language, half: Literal["tune", "report"]) -> list[Fact]:
    rows = (_DATA / f"{half}.{language}.txt").read_text(encoding="utf-8").splitlines()
    cells = (row.split(" | ") for row in rows if not row.startswith("#"))
    return [Fact(said, alluded, miss, nouns.split(", ")) for said, alluded, miss, nouns in cells]


def roleplay(
    language: Language, half: Literal["tune", "report"], seed: int = 0, turns: int = 1000
) -> Case:
    """A turn is a player's message and a reply. The last tenth of the chat holds no fact."""
    dice = random.Random(f"{language} {half} {seed}")
    planted = facts(language, half)
    filler = Filler(language, [noun for fact in planted for noun in fact.decoys], dice)
    roles = ["user", "assistant"] * turns
    messages = [
        filler.sentences(role, dice.randint(1, 4) if role == "user" else dice.randint(5, 20))
        for role in roles
    ]

    def plant(sentence: str, among: list[str]) -> list[str]:
        among.insert(dice.randint(0, len(among)), sentence)
        return among

    probes = []
    replies = range(1, len(messages) * 9 // 10, 2)
    for fact, index in zip(planted, dice.sample(replies, len(planted)), strict=True):
        plant(fact.statement, messages[index])
        for other in dice.sample(messages, _NEAR_MISSES):
            plant(fact.near_miss, other)
        around = filler.sentences("user", dice.choice([0, 0, 1, 1, 2, 3, 5, 8]))
        text = filler.joiner.join(plant(fact.allusion, around))
        previous_reply = filler.joiner.join(filler.sentences("assistant", 8))
        probes.append(Probe(text, frozenset([index]), previous_reply, fact.statement.strip('"“”')))

    lines, time = [], _START
    for role, sentences in zip(roles, messages, strict=True):
        takes_a_break = role == "user" and dice.random() < 0.04
        time += dice.uniform(8, 72) * 3600 if takes_a_break else dice.uniform(10, 120)
        lines.append(Line(role, filler.names[role], filler.joiner.join(sentences), time))
    return Case(f"roleplay-{language}-{half}-{seed}", tuple(lines), tuple(probes))
