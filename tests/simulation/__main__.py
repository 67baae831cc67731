"""The long simulation: `python -m tests.simulation --steps 100000`."""

import argparse
import gc
import sys
import time
from collections import Counter
from contextlib import nullcontext
from functools import partial
from itertools import count
from pathlib import Path

from tests.postgres import postgres_server
from tests.simulation import script
from tests.simulation.running import run, shrink


def arguments():
    parser = argparse.ArgumentParser("python -m tests.simulation", description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000, help="in all")
    parser.add_argument("--length", type=int, default=200, help="the steps of one run")
    parser.add_argument("--seed", type=int, default=0, help="that of the first run")
    parser.add_argument("--postgresql", action="store_true", help="on a throwaway server")
    parser.add_argument("--shrink", type=int, default=150, help="the runs to spend on shrinking")
    parser.add_argument("--keep-going", action="store_true", help="after a fault")
    parser.add_argument("--replay", type=Path, help="a script that an earlier run printed")
    return parser.parse_args()


def main(given, url):
    scripts = (script.invent(seed, given.length) for seed in count(given.seed))
    if given.replay:
        scripts = [script.read(given.replay.read_text("utf-8"))]
    total, calls, broken = 0, Counter(), Counter()
    for cast, steps in scripts:
        outcome = run(cast, steps, url)
        total, calls = total + outcome.steps, calls + outcome.calls
        print(f"# {cast}: {outcome.steps} steps, {total:,} in all", flush=True)
        if fault := outcome.fault:
            broken[fault.rule] += 1
            steps = steps[: outcome.steps]
            if given.shrink and broken[fault.rule] == 1:
                attempt = partial(run, cast, postgres_url=url)
                steps, fault = shrink(steps, fault, attempt, given.shrink)
                print(script.write(cast, steps), end="")
            print("# FAULT", str(fault).replace("\n", "\n# "), flush=True)
        if total >= given.steps or (broken and not given.keep_going):
            break
    print(f"# {total:,} steps, {broken.total()} faults, {time.process_time():.0f} s of CPU")
    print("# Model calls:", ", ".join(f"{name} {n:,}" for name, n in calls.most_common()))
    return broken.total()


if __name__ == "__main__":
    options = arguments()
    gc.freeze()
    gc.set_threshold(50_000)
    with postgres_server() if options.postgresql else nullcontext() as postgres_url:
        sys.exit(bool(main(options, postgres_url)))
