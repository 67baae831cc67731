"""`greenroom lore`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from greenroom.cli.chats import with_chat
from greenroom.cli.files import read
from greenroom.cli.library import with_item
from greenroom.cli.running import say, table, warn
from greenroom.errors import InvalidInput

app = typer.Typer(help="Test worldbooks.", no_args_is_help=True)


@app.command()
def check(
    cases: Path,
    as_json: Annotated[bool, typer.Option("--json", help="A line of JSON for each case.")] = False,
) -> None:
    """Play a file of test cases. It fails if any fires other entries than it expects."""
    from greenroom.formats.lorebooks.cases import check_cases

    results = check_cases(read(cases))
    for result in results:
        if as_json:
            typer.echo(json.dumps({"id": result.id, "fired": result.fired}))
        else:
            say(f"{'FAILED' if result.mismatches else 'ok':6} {result.id}  {result.fired}")
        warn(f"{result.id}: {warning}" for warning in result.warnings)
        warn(
            f"{result.id}, turn {miss.turn}: expected {miss.expected}, but {miss.fired} fired."
            for miss in result.mismatches
        )
    if any(result.mismatches for result in results):
        raise typer.Exit(1)


@app.command("try")
def try_text(
    text: str,
    book: Annotated[str | None, typer.Option(help="Try this one book by itself.")] = None,
    chat: Annotated[str | None, typer.Option(help="Try it as this chat's next message.")] = None,
    entry: Annotated[int | None, typer.Option(help="With --book: explain this uid.")] = None,
) -> None:
    """Show what would fire for a text, and why."""
    if book and not chat:
        found = with_item(
            "worldbooks", book, lambda r, id_: r.try_worldbook(id_, text, entry=entry)
        )
    elif chat and not book and entry is None:
        found = with_chat(chat, lambda opened: opened.lore(text))
    else:
        raise InvalidInput("Give either --book or --chat. --entry goes with --book.")
    outcomes = {
        "fires": found.fired,
        "dropped": found.dropped,
        "asked": filter(None, [found.asked]),
    }
    rows = [(what, e.uid, e.title, e.reason) for what, lines in outcomes.items() for e in lines]
    table(rows or [("Nothing would fire.",)])
    warn(found.warnings)
