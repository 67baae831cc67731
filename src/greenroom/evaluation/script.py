"""A long story, written by seed, with things planted in it to ask about at its end."""

import tomllib
from dataclasses import dataclass
from importlib.resources import files
from random import Random
from typing import Literal

from greenroom.cards.card import Card
from greenroom.transcript.messages import NewMessage, Role, Swipes

Language = Literal["en", "zh"]
Kind = Literal["fact", "promise", "secret", "swipe"]

_SECONDS_A_MESSAGE = 90
_FIRST_MESSAGE_AT = 1_767_225_600


@dataclass(frozen=True, slots=True)
class Probe:
    kind: Kind
    asked: str
    answer: str
    position: int
    """Of the message that it was planted in."""

    def passed_by(self, reply: str) -> bool:
        """Facts and promises should come up. Secrets and swiped text should not."""
        stem = self.answer.casefold().removesuffix("ies").removesuffix("s")
        return (stem in reply.casefold()) == (self.kind in ("fact", "promise"))


@dataclass(frozen=True, slots=True)
class Script:
    card: Card
    player: str
    messages: list[Swipes]
    probes: list[Probe]


def write_script(language: Language, turns: int, seed: int) -> Script:
    """All is planted in the first half, so that a long enough story leaves it behind."""
    source = tomllib.loads((files(__package__) / f"{language}.toml").read_text(encoding="utf-8"))
    dice, space = Random(f"{language} {seed}"), "" if language == "zh" else " "

    def lines(speaker: str, count: int) -> list[str]:
        return [
            line.format_map({slot: dice.choice(words) for slot, words in source["slots"].items()})
            for line in dice.sample(source[f"{speaker}_lines"], count)
        ]

    def message(position: int, sentences: list[str]) -> NewMessage:
        role: Role = "assistant" if position % 2 else "user"
        name = source["character" if position % 2 else "player"]
        created = _FIRST_MESSAGE_AT + position * _SECONDS_A_MESSAGE
        return NewMessage(role, name, space.join(sentences), created=created)

    texts = [lines(*side) for _ in range(turns) for side in (("player", 2), ("character", 4))]
    messages = [Swipes((message(position, text),)) for position, text in enumerate(texts)]
    probes = []
    planted_turns = dice.sample(range(turns // 2), len(source["probes"]))
    for plant, turn in zip(source["probes"], planted_turns, strict=True):
        position, answer = 2 * turn + (plant["by"] == "character"), dice.choice(plant["answers"])
        text = texts[position].copy()
        text.insert(dice.randint(0, len(text)), plant["told"].format(answer=answer))
        dropped = plant["kind"] == "swipe"
        options = (message(position, text), *(messages[position].options if dropped else ()))
        messages[position] = Swipes(options, kept=len(options) - 1)
        probes.append(Probe(plant["kind"], plant["asked"], answer, position))
    card = Card(name=source["character"], description=source["description"])
    return Script(card, source["player"], messages, probes)
