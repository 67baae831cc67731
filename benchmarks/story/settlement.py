"""How well settle event tells what happened from what did not, on a real model.

python -m benchmarks.story.settlement [report|report_b|tune]
"""

import asyncio
import json
import sys
from collections import Counter
from pathlib import Path

from benchmarks.starter import measured_model
from greenroom.models.model import Model
from greenroom.models.tasks import Helper
from greenroom.story.format import Story
from greenroom.story.steps import (
    Evidence,
    deal_beat,
    opening_narrative,
    opening_world,
    settle_event,
)


def read_cases(name):
    lines = (
        (Path(__file__).parent / "cases" / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    )
    return [line.split(" | ") for line in lines if not line.startswith("#")]


async def settle(helper, outcome, action, reply):
    story = Story(
        greenroom_story=1,
        name="A case",
        player_name="Sam",
        start="here",
        places={"here": {"name": "here"}},
        objectives={"beat": {"task": outcome, "outcome": outcome}},
    )
    narrative = deal_beat(story, opening_world(story), opening_narrative(story)).narrative
    evidence = Evidence({"reply": reply}, action)
    return await settle_event(story, narrative, narrative.event.id, evidence, helper)


async def measure(cases):
    model = Model(measured_model())
    totals, completed, unknown = Counter(), Counter(), 0
    try:
        for label, *case in cases:
            result = await settle(Helper(model, lambda call: None), *case)
            totals[label] += 1
            completed[label] += bool(result.completed)
            unknown += result.status == "unknown"
            print(
                label, result.status, bool(result.completed), case[0], file=sys.stderr, flush=True
            )
    finally:
        await model.close()
    found, false = completed["done"], completed.total() - completed["done"]
    untrue = len(cases) - totals["done"]
    return {
        "cases": len(cases),
        "accuracy": round((found + untrue - false) / len(cases), 3),
        "true_found": round(found / totals["done"], 3),
        "false_completions": round(false / untrue, 3),
        "unknown": unknown,
        "completed": {label: f"{completed[label]} of {total}" for label, total in totals.items()},
    }


def run(cases: str = "report") -> dict:
    return asyncio.run(measure(read_cases(cases)))


if __name__ == "__main__":
    print(json.dumps(run(*sys.argv[1:]), indent=2))
