"""Fits the ranker's weights on the tuning sets: `python -m benchmarks.recall.fit`."""

import asyncio
import json
import re
from pathlib import Path

import numpy as np

import greenroom.search
from benchmarks.recall.prepared import CachedModel, Prepared, prepare
from benchmarks.recall.public_sets import locomo
from benchmarks.recall.roleplay import roleplay
from greenroom.search import Embedder

_SHRINKAGE = 1.0
_NEWTON_STEPS = 12

Example = tuple[np.ndarray, np.ndarray]
"""A search's signals, a row for each candidate, and each candidate's share of the evidence."""


def examples(prepared: Prepared, names: list[str]) -> list[Example]:
    """Fills `names` from the first search, if it is empty."""
    made = []
    for probe, query, vectors in prepared.searches:
        found = prepared.index.candidates(query, vectors)
        names[:] = names or list(found.signals)
        target = np.isin(found.slots, list(probe.evidence)) / len(probe.evidence)
        if target.any() and found.signals.keys() == set(names):
            signals = np.column_stack([found.signals[name] for name in names])
            blended = np.hstack([signals * (1 - found.allusive), signals * found.allusive])
            made.append((blended, target))
    return made


def fit(searches: list[Example]) -> np.ndarray:
    """Maximises the softmax probability of the evidence among each search's candidates."""
    size = searches[0][0].shape[1]
    weights = np.zeros(size)
    for step in range(_NEWTON_STEPS):
        gradient, curvature = _SHRINKAGE * weights, _SHRINKAGE * np.eye(size)
        for signals, target in searches:
            scores = signals @ weights
            chances = np.exp(scores - scores.max())
            chances /= chances.sum()
            centred = signals - chances @ signals
            gradient -= target @ centred
            curvature += target.sum() * (centred.T * chances) @ centred
        # Full steps overshoot while the weights are far off.
        weights -= min(0.2 * (step + 1), 1) * np.linalg.solve(curvature, gradient)
    return weights


async def tuning_sets(embedder: Embedder | None) -> list[Prepared]:
    sets = [
        await prepare(case, embedder, times=times)
        for times in (True, False)
        for case in locomo("tune")
    ]
    for language in ("en",) if embedder else ("en", "zh"):
        sets += [await prepare(roleplay(language, "tune", seed), embedder) for seed in range(2)]
    return sets


async def main() -> None:
    fitted = {}
    for mode, embedder in (("words_only", None), ("with_vectors", Embedder(CachedModel()))):
        names: list[str] = []
        searches = [one for each in await tuning_sets(embedder) for one in examples(each, names)]
        fitted[mode] = dict(
            zip(names, fit(searches).reshape(2, -1).T.round(3).tolist(), strict=True)
        )
    path = Path(greenroom.search.__file__).with_name("weights.json")
    text = re.sub(r"\[\s+(\S+)\s+(\S+)\s+\]", r"[\1 \2]", json.dumps(fitted, indent=2))
    path.write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    asyncio.run(main())
