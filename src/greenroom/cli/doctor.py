"""`greenroom doctor`."""

from typing import TYPE_CHECKING, Annotated

import typer

from greenroom.cli.running import say, table, warn, with_room

if TYPE_CHECKING:
    from greenroom.engine.room import Greenroom


def doctor(
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Mend the store. It calls no model.")
    ] = False,
    store_only: Annotated[bool, typer.Option("--store-only", help="Try no model.")] = False,
) -> None:
    """Check the store, then try each model: connection, window, JSON and tools."""

    async def examine(room: Greenroom) -> bool:
        say(f"Home: {room.settings.home}")
        sound = await _check_store(room, rebuild)
        return (store_only or rebuild or await _try_models(room)) and sound

    if not with_room(examine):
        raise typer.Exit(1)


async def _check_store(room: Greenroom, rebuild: bool) -> bool:
    from greenroom.engine.store_check import check_store

    report = await check_store(room.setup, rebuild=rebuild)
    kind = "PostgreSQL" if room.settings.database_url else "SQLite"
    say(f"Store: {kind}, {report.chats:,} chat(s){'' if report.findings else ', sound'}")
    table(
        [
            (
                " mended" if rebuild and found.mendable else " FAILED",
                f"chat {found.chat}" if found.chat else "database",
                found.problem + (f" ({found.count:,} times)" if found.count > 1 else ""),
            )
            for found in report.findings
        ]
    )
    mendable = [found.mendable for found in report.findings]
    if any(mendable) and rebuild:
        say("What was removed is made again when its chat is next played.")
    elif any(mendable):
        say("Run `greenroom doctor --rebuild` to mend it. No message is removed.")
    if not all(mendable):
        say("What a rebuild cannot mend, `greenroom restore` brings back from a backup.")
    for chat in report.awaiting_consent:
        say(f"Chat {chat} lost more than its allowance covers. Its backfill quotes the rest.")
    return all(mendable) if rebuild else not mendable


async def _try_models(room: Greenroom) -> bool:
    from greenroom.models.probe import probe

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
