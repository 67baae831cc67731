"""Running a script, and shrinking one that fails."""

import asyncio
import logging
import tempfile
import traceback
import uuid
from collections import Counter
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from unittest.mock import patch

from greenroom.store.database import Store
from tests.simulation.machine import Stuck, machine
from tests.simulation.player import Player
from tests.simulation.stage import Fault, Stage

_MEMORY = Path("/dev/shm")
_MOST_SECONDS_A_STEP = 100_000


@dataclass
class Outcome:
    steps: int
    """Those that were begun."""
    fault: Fault | None
    calls: Counter
    """By purpose."""
    sections: Counter
    """Of the Actor's prompts, by name."""


def run(cast, steps, postgres_url=None):
    with (
        tempfile.TemporaryDirectory(dir=_MEMORY if _MEMORY.is_dir() else None) as home,
        fresh_database(postgres_url) as url,
        machine(cast.seed) as loop,
        patch.object(Store, "glance", Store.read) if cast.yielding else nullcontext(),
    ):
        return loop.run_until_complete(_play(cast, steps, Path(home), url))


async def _play(cast, steps, home, database_url):
    stage, begun = Stage(cast, home, database_url), 0
    player = Player(stage)
    await stage.open()
    with _noting_errors(stage):
        try:
            await stage.begin()
            await player.sit(stage.seats[0])
            for step in [*steps, None]:
                begun += step is not None
                async with asyncio.timeout(_MOST_SECONDS_A_STEP):
                    await (player.take(step) if step else player.finish())
                if stage.faults:
                    break
        except Fault as fault:
            stage.faults.append(fault)
        except Exception as error:  # noqa: BLE001 (it is the run's result)
            stage.fail(f"unexpected {type(error).__name__}", traceback.format_exc())
        fault = next(iter(stage.faults), None)
        stage.loop.disk.heal()
        with suppress(Stuck):
            await stage.close()
    return Outcome(begun, fault, Counter(purpose for _, purpose in stage.calls), stage.sections)


@contextmanager
def _noting_errors(stage):
    """The engine survives an error of its own making, and logs it. Here that is a fault."""
    handler = logging.Handler(logging.ERROR)
    handler.emit = lambda record: stage.fail("an error was logged", record.getMessage())
    logger = logging.getLogger("greenroom")
    logger.addHandler(handler)
    stage.loop.set_exception_handler(lambda loop, context: None)
    try:
        yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def fresh_database(postgres_url):
    if postgres_url is None:
        yield None
        return
    import psycopg

    schema = f"simulation_{uuid.uuid4().hex}"
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        yield f"{postgres_url}?options=-csearch_path%3D{schema}"
        connection.execute(f"DROP SCHEMA {schema} CASCADE")


def shrink(steps, fault, attempt, tries=150):
    """The shortest and plainest script found that breaks the same rule. `attempt` runs one."""

    def breaks(candidate):
        nonlocal steps, fault, tries
        if (tries := tries - 1) < 0:
            return False
        outcome = attempt(candidate)
        if outcome.fault is None or outcome.fault.rule != fault.rule:
            return False
        steps, fault = candidate[: outcome.steps], outcome.fault
        return True

    size = len(steps)
    while size := size // 2:
        start = 0
        while start < len(steps):
            if not breaks(steps[:start] + steps[start + size :]):
                start += size
    for at in range(len(steps)):
        for part in fields(steps[0])[2:]:
            if at < len(steps) and getattr(steps[at], part.name) != part.default:
                plainer = replace(steps[at], **{part.name: part.default})
                breaks([*steps[:at], plainer, *steps[at + 1 :]])
    return steps, fault
