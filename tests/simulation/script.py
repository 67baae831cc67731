"""A run as text: its cast on the first line, then a step a line. Any step can be left out."""

import random
from dataclasses import MISSING, dataclass, fields

from tests.simulation.helpers import MOODS

SCENARIOS = ("agentic-worldbook", "story", "classic", "agentic", "noted", "direct")
"""The built-in ones, and "noted", which has the pre-Actor director."""

_TURNS = {"send": 40, "choose": 4, "regenerate": 8, "reword": 3, "continue": 3, "impersonate": 1}
_CHANGES = {"select": 5, "rewind": 2, "edit": 6, "rename": 3, "hide": 3, "delete": 4, "correct": 4}
_RARE_CHANGES = {"fork": 0.8, "scenario": 0.8}
_OTHERS = {"wait": 4, "revisit": 1.5, "tidy": 1.5, "switch": 1.5, "discard": 0.2}
_RESTARTS = {"restart": 0.4, "crash": 0.4}
_INTERRUPTIONS = _CHANGES | _RARE_CHANGES | _RESTARTS | {"intrude": 1}
_HURRIED = {"fork": 3, "delete": 2, "select": 2, "scenario": 1, "crash": 1, "regenerate": 2}
_ACTORS = {"": 22, "slow": 3, "stopped": 2, "breaks": 2, "fails": 1, "empty": 0.5, "overflows": 0.1}
_RUNTIMES = ("builtin", "hooks", "builtin", "external", "builtin", "shadow")
_WRITES = ("fails", "times-out", "lands", "crawls", "full")


class _Line:
    def __str__(self):
        values = ((part, getattr(self, part.name)) for part in fields(self))
        return " ".join(
            str(value) if part.default is MISSING else f"{part.name}={value}"
            for part, value in values
            if value != part.default
        )

    @classmethod
    def parse(cls, line):
        types = {part.name: part.type for part in fields(cls)}
        given = [word.split("=") for word in line.split()]
        pairs = (pair if pair[1:] else [name, *pair] for name, pair in zip(types, given))  # noqa: B905
        return cls(**{name: types[name](value) for name, value in pairs})


@dataclass(frozen=True)
class Cast(_Line):
    seed: int
    scenario: str
    small: int = 0
    """The helper is one that is asked narrow questions, and whose summaries are quotations."""
    local: int = 0
    """Actor and helper share one model, so a turn pre-empts background work."""
    prefill: int = 0
    table: str = "actor"
    """Who writes the memory table."""
    memory: str = "builtin"
    """The runtime of the "classic" and "noted" scenarios."""
    yielding: int = 0
    """On SQLite too, other work may come between a turn's reads, as it may on PostgreSQL."""


@dataclass(frozen=True)
class Step(_Line):
    number: int
    """It seeds the step's text and targets, so the step means the same in a shorter script."""
    move: str
    actor: str = ""
    helper: str = "honest"
    write: str = ""
    after: int = 0
    """How many writes go through before that one."""
    during: str = ""
    """A move that is made while the turn is under way."""
    at: str = "prompt"
    """When: as it is "preparing", once the Actor has the "prompt", or once text is "saved"."""
    pause: float = 0.0
    """Seconds before the move."""


def invent(seed, length):
    dice = random.Random(seed)
    cast = Cast(
        seed,
        SCENARIOS[seed % len(SCENARIOS)],
        small=int(dice.random() < 0.3),
        local=int(dice.random() < 0.3),
        prefill=int(dice.random() < 0.5),
        table=dice.choice(("actor", "helper")),
        memory=_RUNTIMES[seed // len(SCENARIOS) % len(_RUNTIMES)],
        yielding=seed // (len(SCENARIOS) * len(_RUNTIMES)) % 2,
    )
    # Each run leans its own way, which reaches corners that an even mix does not.
    moves = _TURNS | _CHANGES | _RARE_CHANGES | _OTHERS | _RESTARTS
    weights = {move: weight * dice.choice((0.3, 1, 1, 2)) for move, weight in moves.items()}
    weights["send"] = _TURNS["send"]
    steps = []
    for number in range(1, length + 1):
        # What a change has made stale is stale only for seconds, so some moves hurry after it.
        hurries = steps and steps[-1].move in _CHANGES and dice.random() < 0.2
        steps.append(
            Step(number, _pick(_HURRIED, dice)) if hurries else _step(number, weights, dice)
        )
    return cast, steps


def _step(number, weights, dice):
    move = _pick(weights, dice)
    # Background work starts 3 seconds after a turn, so a pause of just that races with it.
    pause = dice.choice((0, 0, 1, 5, 5, round(dice.uniform(2.97, 3.03), 3)))
    how = {"pause": float(pause), "helper": dice.choice(MOODS) if dice.random() < 0.3 else "honest"}
    if move in _TURNS and move != "impersonate" and dice.random() < 0.12:
        how |= {"during": _pick(_INTERRUPTIONS, dice)}
        return Step(number, move, at=dice.choice(("preparing", "prompt", "saved")), **how)
    if move in _TURNS:
        how["actor"] = _pick(_ACTORS, dice)
    if move in (*_TURNS, *_CHANGES, "wait") and dice.random() < 0.08:
        most = 2 if move in _TURNS else 8 if move == "wait" else 0
        how |= {"write": dice.choice(_WRITES), "after": dice.randint(0, most)}
    return Step(number, move, **how)


def _pick(weights, dice):
    return dice.choices(list(weights), list(weights.values()))[0]


def write(cast, steps):
    return "".join(f"{line}\n" for line in (cast, *steps))


def read(text):
    cast, *steps = (line for line in text.splitlines() if line.strip() and line.strip()[0] != "#")
    return Cast.parse(cast), [Step.parse(step) for step in steps]
