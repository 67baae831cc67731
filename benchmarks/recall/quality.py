"""The ranker's recall, without the server: `python -m benchmarks.recall.quality [tune]`."""

import asyncio
import sys
from statistics import mean

from benchmarks.recall.cases import recall
from benchmarks.recall.prepared import CachedModel, Prepared, prepare
from benchmarks.recall.public_sets import locomo, madial
from benchmarks.recall.roleplay import roleplay
from greenroom.models.tokens import estimate_tokens
from greenroom.search import Embedder

RECALL_TOKENS = 900
_LABEL_TOKENS = 8


def recall_at_10(sets: list[Prepared]) -> float:
    return 100 * mean(
        recall(probe, [hit.position for hit in each.index.search(query, vectors, 10)])
        for each in sets
        for probe, query, vectors in each.searches
    )


def facts_in_prompt(sets: list[Prepared]) -> float:
    """The share of facts found word for word in the relevant passages that fit a turn's budget."""
    reached = []
    for each in sets:
        for probe, query, vectors in each.searches:
            shown, spent = [], 0
            for hit in each.index.search(query, vectors, 20):
                if hit.relevant:
                    passage = hit.best_passage(each.case.lines[hit.position].text)
                    spent += estimate_tokens(passage) + _LABEL_TOKENS
                    if spent <= RECALL_TOKENS:
                        shown.append(passage)
            reached.append(any(probe.fact in passage for passage in shown))
    return 100 * mean(reached)


async def main() -> None:
    half = "tune" if sys.argv[1:] == ["tune"] else "report"
    for mode, embedder in (("words only", None), ("with embedder", Embedder(CachedModel()))):
        for times in (True, False):
            sets = [await prepare(case, embedder, times=times) for case in locomo(half)]
            print(f"{mode}: LoCoMo {'with' if times else 'without'} times {recall_at_10(sets):.1f}")
        for language in ("en", "zh"):
            sets = [await prepare(roleplay(language, half, seed), embedder) for seed in range(2)]
            print(
                f"{mode}: role-play {language} in the prompt {facts_in_prompt(sets):.1f}, "
                f"in the top ten {recall_at_10(sets):.1f}"
            )
        if half == "report":
            print(f"{mode}: MADial-Bench {recall_at_10([await prepare(madial(), embedder)]):.1f}")


if __name__ == "__main__":
    asyncio.run(main())
