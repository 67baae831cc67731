"""A machine that is the same on every run: its clock, scheduling, failing disk and network.

The engine and the database are real. Time is virtual, so a helper that hangs for a minute costs
nothing, and each transaction runs whole at a seeded moment instead of in a thread.
"""

import asyncio
import random
import selectors
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import sqlalchemy as sa

_EPOCH = 1_700_000_000
_LOCK_WAIT_SECONDS = 15
_GRACE_SECONDS = 2


class Stuck(Exception):
    """Every task waits for another, and no timer is set."""


class Disk:
    """Decides what becomes of the coming writes."""

    def __init__(self):
        self._trouble = (0.0, -_GRACE_SECONDS)
        self.heal()

    def heal(self):
        self._fault, self._after, self.struck = None, 0, False

    def arm(self, fault, after):
        """The fault strikes once `after` writes have gone through.

        "fails" is rolled back, "times-out" only after a long wait, "lands" commits and reports
        an error all the same, "crawls" commits late, and "full" fails from then on.
        """
        self._fault, self._after = fault, after

    def note_trouble(self, now, until):
        self._trouble = (self._sound_until(now), max(until, self._trouble[1]))

    def owes_before(self, now):
        """What was begun before this time, the engine has had its chance to write down."""
        return self._sound_until(now) - _GRACE_SECONDS

    def _sound_until(self, now):
        since, until = self._trouble
        return since if now < until + _GRACE_SECONDS else now

    def next_write(self):
        self._after -= 1
        if self._fault is None or self._after >= 0:
            return None
        fault, self.struck = self._fault, True
        self._fault = fault if fault == "full" else None
        return fault


class _Selector(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        if timeout is None:
            raise Stuck
        self.now += timeout
        return []


class Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._clock = _Selector()
        super().__init__(self._clock)
        self.disk = Disk()
        self.network = None
        """Stands in for an HTTP client's session."""
        self.random = random.Random(0)
        self._writer_free_at = 0.0
        self._fault = None

    def time(self):
        return self._clock.now

    def run_in_executor(self, executor, work, *arguments):
        writes = getattr(executor, "_thread_name_prefix", "") == "store-writer"
        fault = self.disk.next_write() if writes else None
        due = self.time() + self.random.uniform(0.0002, 0.003)
        if fault in ("times-out", "crawls"):
            due += _LOCK_WAIT_SECONDS
        if writes:
            due = self._writer_free_at = max(due, self._writer_free_at + 0.0001)
        elif executor is None:
            due = max(due, self._writer_free_at + 0.0001)  # Closing a store waits for its writer.
        if fault:
            self.disk.note_trouble(self.time(), due)
        future = self.create_future()
        self.call_at(due, self._execute, future, fault, work, arguments)
        return future

    def _execute(self, future, fault, work, arguments):
        if future.cancelled():
            return
        self._fault = fault
        try:
            settle, value = future.set_result, work(*arguments)
        except Exception as error:  # noqa: BLE001 (it goes to whoever waits)
            settle, value = future.set_exception, error
        self._fault = None
        # The answer takes time too, so that its reader may find it out of date.
        self.call_later(self.random.uniform(0, 0.002), lambda: future.done() or settle(value))

    def commit(self, driver):
        driver.commit() if self._fault in (None, "crawls", "lands") else driver.rollback()
        if self._fault not in (None, "crawls"):
            cause = OSError(f"a simulated write {self._fault}")
            raise sa.exc.OperationalError("COMMIT", None, cause)


@contextmanager
def machine(seed):
    loop, entropy = Loop(), random.Random(seed)
    stand_ins = {
        "time.time": lambda: _EPOCH + loop.time(),
        "time.time_ns": lambda: int((_EPOCH + loop.time()) * 1e9),
        "time.perf_counter": loop.time,
        "time.monotonic": loop.time,
        "aiohttp.ClientSession": lambda **options: loop.network,
        "aiohttp.TCPConnector": lambda **options: None,
        "secrets.randbits": entropy.getrandbits,
        "secrets.token_hex": lambda size: entropy.randbytes(size).hex(),
        # SQLAlchemy's "commit" event would do, but any listener slows every statement.
        "sqlalchemy.engine.default.DefaultDialect.do_commit": loop.commit,
    }
    with ExitStack() as stack:
        stack.callback(loop.close)
        for name, stand_in in stand_ins.items():
            stack.enter_context(patch(name, stand_in))
        yield loop
