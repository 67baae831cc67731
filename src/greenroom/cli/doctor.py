"""`greenroom doctor`."""

from typing import TYPE_CHECKING

import typer

from greenroom.cli.running import say, table, warn, with_room

if TYPE_CHECKING:
    from greenroom.engine.room import Greenroom


def doctor() -> None:
    """Try each model: does it connect, how large is its window, can it do JSON and tools."""
    if not with_room(_examine):
        raise typer.Exit(1)


async def _examine(room: "Greenroom") -> bool:
    from greenroom.models.probe import probe

    say(f"Home: {room.settings.home}")
    say(f"Store: {'PostgreSQL' if room.settings.database_url else 'SQLite'}")
    well = True
    for job, provider in room.models.providers.items():
        async with room.billed() as log:
            report = await probe(provider, log)
        say(f"\n{job.capitalize()}: {report.model}")
        table(
            [
                (
                    " ok" if check.ok else " FAILED" if check.required else " no",
                    check.name,
                    check.detail,
                )
                for check in report.checks
            ]
        )
        warn([report.info.notice] if report.info and report.info.notice else [])
        well &= report.ok
    return well
