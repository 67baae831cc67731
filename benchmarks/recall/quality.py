"""The rankers' recall, without the server: `python -m benchmarks.recall.quality [tune]`."""

import asyncio
import sys
from collections import defaultdict
from collections.abc import Iterator
from statistics import mean

from benchmarks.recall.cases import Case, Probe, recall
from benchmarks.recall.prepared import CachedModel, Prepared, prepare
from benchmarks.recall.public_sets import locomo, madial
from benchmarks.recall.real_text import buried_questions, planted_in_real_text
from benchmarks.recall.roleplay import facts, roleplay
from benchmarks.recall.small_talk import with_small_talk
from greenroom.models.tokens import estimate_tokens
from greenroom.search import Embedder, quote
from greenroom.search.passages import passages
from greenroom.search.terms import terms_of

RECALL_TOKENS = 900
_TIGHT_TOKENS = 400
_LABEL_TOKENS = 8

Shown = list[tuple[int, str]]
"""Positions and texts."""


def recall_at_10(sets: list[Prepared]) -> float:
    return 100 * mean(
        recall(probe, [hit.position for hit in each.index.search(query, vectors, 10)])
        for each in sets
        for probe, query, vectors in each.searches
    )


def turns(sets: list[Prepared], tokens: int = RECALL_TOKENS) -> Iterator[tuple[Probe, Shown]]:
    """What each probe, played as a turn, brings into a recall section of that size."""
    for each in sets:
        for probe, query, vectors in each.searches:
            shown, room = [], tokens
            for passage in each.index.passages_for(query, vectors):
                text = quote(each.case.lines[passage.position].text, [passage])
                if (size := estimate_tokens(text) + _LABEL_TOKENS) <= room:
                    room -= size
                    shown.append((passage.position, text))
            yield probe, shown


def reached(probe: Probe, shown: Shown) -> float:
    """A planted fact must be there word for word."""
    return recall(probe, [position for position, text in shown if probe.fact in text])


def report_turns(name: str, sets: list[Prepared], allusions: dict[str, str]) -> None:
    """`allusions` gives each planted fact's, so that a miss can be told by its profile."""
    groups = defaultdict(list)
    for probe, shown in turns(sets):
        if not probe.evidence:
            groups["small talk that recalls nothing"].append(not shown)
            continue
        labels = ["all"]
        if allusion := allusions.get(probe.fact):
            shares = not set(terms_of(allusion)).isdisjoint(terms_of(probe.fact))
            around = len(passages(probe.text.replace(allusion, "")))
            labels.append("a word shared" if shares else "no word shared")
            labels.append("alone" if not around else "among 1-3" if around <= 3 else "among 4+")
        for label in labels:
            groups[label].append(reached(probe, shown))
    groups[f"all, in {_TIGHT_TOKENS} tokens"] = [
        reached(probe, shown) for probe, shown in turns(sets, _TIGHT_TOKENS) if probe.evidence
    ]
    figures = (
        f"{label} {100 * mean(own):.1f} ({len(own)})" for label, own in sorted(groups.items())
    )
    print(f"  turns, {name}: {'; '.join(figures)}", flush=True)


async def report(half: str, embedder: Embedder | None) -> None:
    async def prepared(cases: list[Case], times: bool = True) -> list[Prepared]:
        return [await prepare(case, embedder, times=times) for case in cases]

    def allusions(language: str) -> dict[str, str]:
        return {fact.statement.strip('"“”'): fact.allusion for fact in facts(language, half)}

    dated, undated = await prepared(locomo(half)), await prepared(locomo(half), times=False)
    print(f"  LoCoMo at 10: {recall_at_10(dated):.1f}, without times {recall_at_10(undated):.1f}")
    if half == "report":
        print(f"  MADial-Bench at 10: {recall_at_10(await prepared([madial()])):.1f}")
    for language in ("en", "zh"):
        cases = [with_small_talk(roleplay(language, half, seed), language, half) for seed in (0, 1)]
        report_turns(f"role-play {language}", await prepared(cases), allusions(language))
    cases = [with_small_talk(case, "en", half) for case in planted_in_real_text(half)]
    report_turns("facts planted in real text", await prepared(cases), allusions("en"))
    report_turns("LoCoMo's questions", dated, {})
    report_turns("the same among small talk", await prepared(buried_questions(half)), {})


async def main() -> None:
    half = "tune" if sys.argv[1:] == ["tune"] else "report"
    for mode, embedder in (("Words only", None), ("With the embedder", Embedder(CachedModel()))):
        print(mode)
        await report(half, embedder)


if __name__ == "__main__":
    asyncio.run(main())
