"""`greenroom worker`, `backup`, `restore` and `move-to-postgres`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from greenroom.cli.running import run, say
from greenroom.errors import SetupError

if TYPE_CHECKING:
    from greenroom.engine.room import Greenroom


def worker(
    concurrency: Annotated[int, typer.Option(min=1, help="Jobs at once.")] = 32,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Serve /health, /ready and /metrics.")
    ] = None,
    host: Annotated[str, typer.Option(help="For --port.")] = "127.0.0.1",
) -> None:
    """Run background work for the servers that share a PostgreSQL database."""
    import asyncio

    if sys.platform == "win32":  # The driver cannot work on Windows's usual loop.
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            runner.run(_work(concurrency, host, port))
    else:
        run(_work(concurrency, host, port))


def backup(file: Path) -> None:
    """Copy the database, as it is at one moment, to a new file. Play may go on."""
    from greenroom.engine.settings import Settings
    from greenroom.store import copying

    say(f"Saved {_summary(copying.backup(Settings.load().database, file))} to {file}.")


def restore(
    file: Path,
    replace: Annotated[bool, typer.Option(help="Set aside the SQLite data that is there.")] = False,
) -> None:
    """Put a backup in place. Stop Greenroom first."""
    from greenroom.engine.settings import Settings
    from greenroom.store import copying

    counts, aside = copying.restore(file, Settings.load().database, replace=replace)
    say(f"Restored {_summary(counts)}.")
    if aside:
        say(f"The data that was there is now in {aside}.")


def move_to_postgres(
    url: Annotated[
        str | None, typer.Argument(help="An empty database. By default GREENROOM_DATABASE_URL.")
    ] = None,
) -> None:
    """Copy the home folder's SQLite data to PostgreSQL, and verify it. Stop Greenroom first."""
    from greenroom.engine.settings import DATABASE_FILE, Settings
    from greenroom.store import copying

    settings = Settings.load()
    target, source = url or settings.database, settings.home / DATABASE_FILE
    if isinstance(target, Path):
        raise SetupError(
            "There is no database to move to. Give its URL, or GREENROOM_DATABASE_URL."
        )
    say(f"Copied and verified {_summary(copying.move(source, target))}.")
    say(f"Start Greenroom with GREENROOM_DATABASE_URL set. {source} is then no longer used.")


async def _work(concurrency: int, host: str, port: int | None) -> None:
    from greenroom.engine.room import Greenroom
    from greenroom.engine.settings import Settings

    settings = Settings.load()
    if settings.database_url is None:
        raise SetupError(
            "A worker needs PostgreSQL: set GREENROOM_DATABASE_URL to the servers' database. On "
            "SQLite the server does its own background work."
        )
    async with Greenroom(settings) as room:
        await _until_stopped(room, concurrency, host, port)


async def _until_stopped(room: Greenroom, concurrency: int, host: str, port: int | None) -> None:
    import asyncio
    import signal

    from greenroom.server.app import create_monitor
    from greenroom.server.serving import Server, address, listen
    from greenroom.server.tokens import OwnerToken

    listener = None if port is None else listen(host, port)
    where = f" Its monitor is at {address(listener)}" if listener else ""
    working = asyncio.create_task(room.work(concurrency, lambda: say(f"The worker is up.{where}")))
    loop = asyncio.get_running_loop()

    def stop(*_: object) -> None:
        if not working.cancelling():
            loop.call_soon_threadsafe(working.cancel)

    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, stop)
    if listener:
        monitor = Server(create_monitor(room, OwnerToken.of(room.settings)))
        working.add_done_callback(lambda _: setattr(monitor, "should_exit", True))
        await monitor.serve([listener])  # It takes the signals over while it runs.
        stop()
    await asyncio.wait([working])
    if not working.cancelled():
        working.result()


def _summary(counts: dict[str, int]) -> str:
    return (
        f"{counts['chats']:,} chats with {counts['messages']:,} messages, "
        f"{counts['items']:,} library items and {counts['users']:,} users"
    )
