"""Runs the benchmarks, each in a process of its own: `python -m benchmarks [NAME...]`.

With no name it runs all that need no real chat model. `all` adds those that do, which take hours.
"""

import subprocess
import sys

WITH_A_MOCK = (
    "flatness",
    "sillytavern",
    "web",
    "caching",
    "front_end",
    "streaming",
    "concurrency",
    "features",
    "imports",
    "lore",
    "recall.route",
    "recall.planted",
    "recall.versus_mem0",
    "recall.scale",
    "story.look_ahead",
    "story.turn_cost",
    "cluster",
    "capacity",
)
WITH_A_REAL_MODEL = (
    "director.quality",
    "director.north_tower",
    "story.settlement",
    "story.playthrough",
    "consistency",
    "first_token",
)


def main(names: list[str]) -> int:
    failed = []
    for name in (*WITH_A_MOCK, *WITH_A_REAL_MODEL) if names == ["all"] else names or WITH_A_MOCK:
        print(f"## {name}", flush=True)
        if subprocess.call([sys.executable, "-m", f"benchmarks.{name}"]):
            failed.append(name)
    if failed:
        print(f"These failed: {', '.join(failed)}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
