"""Fits the rankers' weights on the tuning sets: `python -m benchmarks.recall.fit`."""

import asyncio
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import numpy as np

import greenroom.search
from benchmarks.recall.cases import Case
from benchmarks.recall.prepared import CachedModel, Prepared, prepare
from benchmarks.recall.public_sets import locomo
from benchmarks.recall.real_text import buried_questions, planted_in_real_text
from benchmarks.recall.roleplay import Language, roleplay
from benchmarks.recall.small_talk import with_small_talk
from greenroom.search import Embedder
from greenroom.search.passages import passages

_SHRINKAGE = 3.0
_SHRINKAGE_BY_SPREAD = 0.08
"""For the messages' ranker, chosen by cross-validation. Its many signals say much the same."""
_NEWTON_STEPS = 20
_LONGEST_STEP = 2.0


@dataclass(frozen=True)
class Choice:
    """Among candidates, each a row of signals, any of the `right` ones should win."""

    names: list[str]
    signals: np.ndarray
    right: np.ndarray
    weight: float = 1


def message_choices(prepared: Prepared) -> Iterator[Choice]:
    for probe, query, vectors in prepared.searches:
        found = prepared.index.candidates(query, vectors)
        for line in probe.evidence.intersection(found.slots.tolist()):
            signals = np.column_stack(list(found.signals.values()))
            yield Choice(list(found.signals), signals, found.slots == line, 1 / len(probe.evidence))


def passage_choices(prepared: Prepared) -> Iterator[Choice]:
    """A row for each passage and part, and a last one, of zeros, for recalling nothing."""
    lines = prepared.case.lines
    said = [(number, text) for number, line in enumerate(lines) for text in passages(line.text)]
    for probe, query, vectors in prepared.searches:
        found = prepared.index.allusions(query, vectors)
        right = [
            said[n][0] in probe.evidence and probe.fact in said[n][1]
            for n in found.passages.tolist()
        ]
        if right and (any(right) or not probe.evidence):
            shape = len(right), len(found.parts)
            columns = [np.broadcast_to(signal, shape).ravel() for signal in found.signals.values()]
            signals = np.vstack([np.column_stack(columns), np.zeros(len(columns))])
            rows = np.append(np.repeat(right, len(found.parts)), not probe.evidence)
            yield Choice(list(found.signals), signals.astype(np.float32), rows)


def fit(choices: list[Choice], *, by_spread: bool = False) -> dict[str, float]:
    """Maximises the softmax probability of the right rows."""
    names = max((choice.names for choice in choices), key=len)
    weights = np.zeros(len(names))
    shrinkage = np.full(len(names), _SHRINKAGE)
    if by_spread:
        whole = [choice for choice in choices if choice.names == names]
        spread = np.vstack([choice.signals for choice in whole]).var(axis=0) + 1e-4
        shrinkage = _SHRINKAGE_BY_SPREAD * sum(choice.weight for choice in whole) * spread
    for _ in range(_NEWTON_STEPS):
        gradient, curvature = shrinkage * weights, np.diag(shrinkage)
        for choice in (choice for choice in choices if choice.names == names):
            scores = choice.signals @ weights.astype(choice.signals.dtype)
            chances = _softmax(scores)
            centred = choice.signals - chances @ choice.signals
            gradient -= choice.weight * _softmax(scores[choice.right]) @ centred[choice.right]
            curvature += choice.weight * (centred.T * chances) @ centred
        step = np.linalg.solve(curvature, gradient)
        weights -= step * min(_LONGEST_STEP / np.linalg.norm(step), 1)
    return dict(zip(names, weights.round(3).tolist(), strict=True))


def cross_validate(sets: list[Prepared], choices: list[list[Choice]]) -> float:
    """Recall at 10, each conversation ranked with weights from the others."""
    recalls = []
    for left_out in sets:
        others = zip(sets * (len(choices) // len(sets)), choices, strict=True)
        rest = [one for each, own in others if each is not left_out for one in own]
        weights = fit(rest, by_spread=True)
        for probe, query, vectors in left_out.searches:
            found = left_out.index.candidates(query, vectors)
            scores = sum(weights[name] * signal for name, signal in found.signals.items())
            best = found.slots[np.argsort(-scores)[:10]].tolist()
            recalls.append(len(probe.evidence.intersection(best)) / len(probe.evidence))
    return 100 * mean(recalls)


def allusion_cases(languages: list[Language]) -> list[Case]:
    """Most probes are over real text, so that the generated filler's habits do not rule."""
    generated = [
        with_small_talk(roleplay(language, "tune", seed, turns), language, "tune")
        for language in languages
        for seed, turns in enumerate([1000, 1000, 100])
    ]
    return [*buried_questions("tune"), *planted_in_real_text("tune"), *generated]


def _softmax(scores: np.ndarray) -> np.ndarray:
    chances = np.exp(scores - scores.max())
    return chances / chances.sum()


async def main() -> None:
    fitted = {}
    for mode, embedder in (("words only", None), ("with vectors", Embedder(CachedModel()))):
        dated = [await prepare(case, embedder) for case in locomo("tune")]
        undated = [await prepare(case, embedder, times=False) for case in locomo("tune")]
        choices = [list(message_choices(each)) for each in dated + undated]
        fitted[f"messages, {mode}"] = fit([c for own in choices for c in own], by_spread=True)
        print(f"{mode}: LoCoMo, cross-validated {cross_validate(dated, choices):.1f}", flush=True)
        cases = allusion_cases(["en"] if embedder else ["en", "zh"])
        sets = [await prepare(case, embedder) for case in cases]
        fitted[f"allusions, {mode}"] = fit([one for each in sets for one in passage_choices(each)])
    path = Path(greenroom.search.__file__).with_name("weights.json")
    path.write_text(json.dumps(fitted, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    asyncio.run(main())
