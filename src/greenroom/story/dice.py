"""Dice that depend on the chat's seed, the turn and the check, and on nothing else."""

import hashlib

from greenroom.story.content import Check
from greenroom.story.rules import Situation
from greenroom.story.world import Roll


def roll(now: Situation, check: Check, check_id: str, seed: str) -> Roll:
    count, sides = map(int, check.dice.split("d"))
    dice = tuple(_die(f"{seed}:{now.turn}:{check_id}:{number}", sides) for number in range(count))
    bonuses = tuple((bonus.reason, bonus.add) for bonus in check.bonuses if now.holds(bonus.when))
    total = sum(dice) + sum(add for _, add in bonuses)
    return Roll(
        name=check.name,
        dice=dice,
        bonuses=bonuses,
        total=total,
        difficulty=check.difficulty,
        passed=total >= check.difficulty,
    )


def _die(name: str, sides: int) -> int:
    # A hash, since `random` may give other numbers in another version of Python.
    return int.from_bytes(hashlib.sha256(name.encode()).digest()) % sides + 1
