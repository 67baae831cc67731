"""How far the start-up has come, shared between its thread and whoever watches."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal

from greenroom.errors import SetupError

Phase = Literal["idle", "downloading", "converting", "loading", "ready", "failed"]


@dataclass(frozen=True, slots=True)
class BuiltinStatus:
    phase: Phase = "idle"
    message: str = ""
    done: int = 0
    total: int = 0
    """In bytes, as is `done`. Zero where the phase has no measure."""


class Progress:
    """Belongs to one start-up. Each report is also the point at which a stop takes effect."""

    def __init__(self) -> None:
        self.status = BuiltinStatus()
        self.stopped = threading.Event()

    def begin(self, phase: Phase, message: str, total: int = 0) -> None:
        self.status = BuiltinStatus(phase, message, 0, total)
        self.check()

    def reach(self, done: int) -> None:
        self.status = replace(self.status, done=done)
        self.check()

    def check(self) -> None:
        if self.stopped.is_set():
            raise SetupError("The built-in model was closed while it was starting.")


@contextmanager
def terminal_bar(progress: Progress) -> Iterator[None]:
    """Draws a bar on a terminal, and writes one line a step anywhere else."""
    finished = threading.Event()
    painter = threading.Thread(target=_paint, args=(progress, finished), daemon=True)
    painter.start()
    try:
        yield
    finally:
        finished.set()
        painter.join()


def _paint(progress: Progress, finished: threading.Event) -> None:
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True, markup=False, highlight=False)
    columns = bars.BarColumn(), bars.DownloadColumn(), bars.TimeRemainingColumn()
    while not finished.wait(0.1):
        step = progress.status
        if not step.message:
            continue
        console.print(step.message, soft_wrap=True)
        hidden = not (step.total and console.is_terminal)
        with bars.Progress(
            *columns, console=console, transient=True, redirect_stdout=False, disable=hidden
        ) as bar:
            task = bar.add_task("", total=step.total, completed=step.done)
            while not finished.wait(0.1) and (now := progress.status).message == step.message:
                bar.update(task, completed=now.done)
