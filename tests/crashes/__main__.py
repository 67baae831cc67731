"""Many kills: `python -m tests.crashes --kills 200`."""

import argparse
import asyncio
import logging
import tempfile
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

from tests.crashes.killing import survive
from tests.postgres import postgres_server
from tests.simulation.running import fresh_database

_KILLS_OF_ONE_STORE = 10


def main():
    parser = argparse.ArgumentParser("python -m tests.crashes", description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0, help="of the moves; timing is the machine's")
    parser.add_argument("--postgresql", action="store_true", help="on a throwaway server")
    given, counts = parser.parse_args(), Counter()
    logging.getLogger("aiohttp").setLevel(logging.CRITICAL)  # The model's callers die on purpose.
    with postgres_server() if given.postgresql else nullcontext() as postgres_url:
        while left := min(given.kills - counts["kills"], _KILLS_OF_ONE_STORE):
            with tempfile.TemporaryDirectory() as home, fresh_database(postgres_url) as url:
                counts += asyncio.run(survive(left, Path(home), given.seed + counts["kills"], url))
            print(", ".join(f"{number:,} {what}" for what, number in counts.items()), flush=True)


if __name__ == "__main__":
    main()
