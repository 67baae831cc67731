"""`greenroom import`, and saving what is exported."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from greenroom.cli.running import pick, say, warn, with_room
from greenroom.errors import GreenroomError, InvalidFile, InvalidInput

if TYPE_CHECKING:
    from greenroom.engine.exporting import ExportedFile
    from greenroom.engine.importing import ImportResult
    from greenroom.engine.room import Greenroom

Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="A file, or - for standard output.")
]


def import_files(
    paths: Annotated[list[Path], typer.Argument(help="Files, or SillyTavern's folder.")],
    character: Annotated[str | None, typer.Option(help="Whose chat logs these are.")] = None,
) -> None:
    """Import cards, lorebooks, presets, stories, chat logs or a whole SillyTavern folder."""

    async def work(room: Greenroom) -> bool:
        known = [(item.id, item.name) for item in await room.characters.list()]
        owner = pick(character, "character", known) if character else None
        return all([await _import(room, path, owner) for path in paths])

    if not with_room(work):
        raise typer.Exit(1)


def read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InvalidFile(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def save(file: ExportedFile, output: Path | None) -> None:
    """A file is overwritten only where the user named it."""
    if str(output) == "-":
        typer.get_binary_stream("stdout").write(file.data)
        return
    named = output is not None and not output.is_dir()
    path = output if output and named else (output or Path()) / file.name
    try:
        with path.open("wb" if named else "xb") as stream:
            stream.write(file.data)
    except OSError as error:
        raise InvalidInput(f"Cannot write {path}: {error.strerror}. Name a file with -o.") from None
    say(f"Wrote {path}")


async def _import(room: Greenroom, path: Path, character: str | None) -> bool:
    try:
        if path.is_dir():  # noqa: ASYNC240
            return await _import_folder(room, path)
        _report(await room.import_file(path, character=character))
    except GreenroomError as error:
        say(f"Error: {error}", err=True)
        return False
    return True


async def _import_folder(room: Greenroom, path: Path) -> bool:
    from collections import Counter

    outcomes: Counter[str] = Counter()
    async for step in room.import_sillytavern(path):
        say(f"[{step.number}/{step.total}] {step.path}: ", end="")
        if step.result is None:
            say(step.error or "passed over")
            outcomes["failed"] += 1
        elif step.result.new:
            _report(step.result)
            outcomes[f"new {step.result.kind}(s)"] += 1
        else:
            say("imported before")
            outcomes["imported before"] += 1
    say(f"Done: {', '.join(f'{n} {what}' for what, n in outcomes.items()) or 'nothing found'}.")
    return not outcomes["failed"]


def _report(result: ImportResult) -> None:
    counts = {"greetings": result.greetings, "entries": result.entries, "messages": result.messages}
    facts = "".join(f", {name}: {count:,}" for name, count in counts.items() if count)
    say(f"{result.kind} {result.name!r} ({result.id}){facts}")
    warn(result.warnings)
