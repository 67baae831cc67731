"""Messages for which a turn should recall nothing."""

import random
from dataclasses import replace
from pathlib import Path
from typing import Literal

from benchmarks.recall.cases import Case, Probe
from benchmarks.recall.roleplay import Filler, Language

_LINES = Path(__file__).with_name("roleplay_data") / "small_talk.txt"
_GENERATED = 16


def with_small_talk(case: Case, language: Language, half: Literal["tune", "report"]) -> Case:
    """Adds probes without evidence: stock phrases, and in a generated chat its own filler."""
    rows = [row for row in _LINES.read_text(encoding="utf-8").splitlines() if row[0] != "#"]
    texts = [row.split(" | ")[language == "zh"] for row in rows[half == "report" :: 2]]
    dice = random.Random(case.name)
    if case.name.startswith("roleplay"):
        filler = Filler(language, [], dice)
        counts = dice.choices([1, 1, 2, 3, 5], k=_GENERATED)
        texts += [filler.joiner.join(filler.sentences("user", count)) for count in counts]
    added = (Probe(text, frozenset(), dice.choice(case.probes).previous_reply) for text in texts)
    return replace(case, probes=(*case.probes, *added))
