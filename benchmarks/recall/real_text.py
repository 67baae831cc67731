"""Role-play's kind of recall over LoCoMo's text, whose vocabulary is as wide as a real chat's.

In generated filler, a planted fact stands out by its words alone. These cases show what is left of
the ranker where it does not. Small talk comes from the conversation's last lines, which are kept
out of the chat.
"""

import random
from dataclasses import replace
from typing import Literal

from benchmarks.recall.cases import Case, Probe
from benchmarks.recall.public_sets import locomo
from benchmarks.recall.roleplay import facts
from greenroom.search.passages import passages

_KEPT_OUT = 40
_SMALL_TALK = (0, 0, 1, 1, 2, 3, 5, 8)
_NEAR_MISSES = 3


def buried_questions(half: Literal["tune", "report"]) -> list[Case]:
    """LoCoMo's own questions and evidence, each question among small talk."""
    cases = []
    for case in locomo(half):
        dice, lines = random.Random(case.name), case.lines[:-_KEPT_OUT]
        probes = [_buried(p, case, dice) for p in case.probes if max(p.evidence) < len(lines)]
        cases.append(Case(case.name, lines, tuple(probes)))
    return cases


def planted_in_real_text(half: Literal["tune", "report"]) -> list[Case]:
    """The English role-play facts and their near misses, in each LoCoMo conversation."""
    cases = []
    for case in locomo(half):
        dice, lines, probes = random.Random(case.name), list(case.lines[:-_KEPT_OUT]), []
        for fact in facts("en", half):
            statement = fact.statement.strip('"')
            indexes = dice.sample(range(len(lines)), 1 + _NEAR_MISSES)
            for index in indexes:
                said = statement if index == indexes[0] else fact.near_miss
                lines[index] = replace(lines[index], text=f"{said} {lines[index].text}")
            probe = Probe(fact.allusion, frozenset(indexes[:1]), fact=statement)
            probes.append(_buried(probe, case, dice))
        cases.append(Case(case.name, tuple(lines), tuple(probes)))
    return cases


def _buried(probe: Probe, case: Case, dice: random.Random) -> Probe:
    unseen = case.lines[-_KEPT_OUT:]
    talk = [said for line in unseen for said in passages(line.text) if said[-1] in ".!?"]
    around = dice.sample(talk, dice.choice(_SMALL_TALK))
    around.insert(dice.randint(0, len(around)), probe.text)
    return replace(probe, text=" ".join(around), previous_reply=dice.choice(unseen).text)
