"""Loaders for two public data sets, which stay outside this repository.

LoCoMo: snap-research/LoCoMo, labelled by its authors' annotators, CC BY-NC 4.0.
MADial-Bench: hejunqing/MADial-Bench, labelled by its authors, MIT.
"""

import json
import re
from datetime import UTC, datetime
from itertools import count
from typing import Any, Literal

from benchmarks.recall.cases import SHARED_RECALL, Case, Line, Probe

_UNANSWERABLE = 5


def locomo(half: Literal["tune", "report"]) -> list[Case]:
    """The first five conversations are for tuning, the last five for reporting."""
    samples = json.loads((SHARED_RECALL / "locomo10.json").read_text(encoding="utf-8"))
    return [_conversation(sample) for sample in (samples[:5] if half == "tune" else samples[5:])]


def _conversation(sample: dict[str, Any]) -> Case:
    talk = sample["conversation"]
    lines: list[Line] = []
    index_of = {}
    for sitting in count(1):
        if f"session_{sitting}" not in talk:
            break
        time = _time(talk[f"session_{sitting}_date_time"], "%I:%M %p on %d %B, %Y")
        for turn in talk[f"session_{sitting}"]:
            index_of[turn["dia_id"]] = len(lines)
            text = f"{turn['text']} {turn.get('blip_caption', '')}".strip()
            is_player = turn["speaker"] == talk["speaker_a"]
            lines.append(Line("user" if is_player else "assistant", turn["speaker"], text, time))
    probes = []
    for question in sample["qa"]:
        cited = re.findall(r"D\d+:\d+", " ".join(question["evidence"]))
        evidence = frozenset(index_of[turn] for turn in cited if turn in index_of)
        if evidence and question["category"] != _UNANSWERABLE:
            probes.append(Probe(question["question"], evidence))
    return Case(sample["sample_id"], tuple(lines), tuple(probes))


def madial() -> Case:
    """Every memory is a line. A probe is the dialogue before its first test turn."""
    memories = {int(key): memory for row in _json_lines("memory") for key, memory in row.items()}
    index_of = {key: index for index, key in enumerate(memories)}
    lines = tuple(
        Line("assistant", "Assistant", memory["event"], _day(memory["time"]))
        for memory in memories.values()
    )
    probes = tuple(
        Probe(
            "".join(row["dialogue"][1 : row["test-turn"][0]]),
            frozenset(index_of[key] for key in row["relevant-id"]),
        )
        for row in _json_lines("dialogue")
    )
    return Case("MADial-Bench-zh", lines, probes)


def _json_lines(part: str) -> list[dict[str, Any]]:
    text = (SHARED_RECALL / f"MADial-Bench-zh-{part}.json").read_text(encoding="utf-8")
    return [json.loads(line) for line in text.splitlines() if line.strip()]


def _time(text: str, layout: str) -> float:
    return datetime.strptime(text, layout).replace(tzinfo=UTC).timestamp()


def _day(text: str) -> float:
    return _time(text, "%Y-%m-%d") if re.fullmatch(r"\d{4}-\d+-\d+", text) else 0.0
