"""Loading a model, which may mean a long download."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future


async def in_daemon_thread[T](work: Callable[[], T]) -> T:
    """Python waits for `asyncio.to_thread` before it exits, which would hold up Ctrl-C."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:  # noqa: BLE001 - raised again in the awaiting task.
            outcome.set_exception(error)

    threading.Thread(target=run, name="model start-up", daemon=True).start()
    return await asyncio.wrap_future(outcome)
