"""`greenroom scenario`."""

from pathlib import Path
from typing import Annotated

import typer

from greenroom.cli.running import say, table
from greenroom.errors import InvalidFile

app = typer.Typer(help="List and check scenarios.", no_args_is_help=True)


@app.command("list")
def list_scenarios() -> None:
    """List the built-in scenarios and your own."""
    from greenroom.engine.scenarios.reading import read_scenario, scenario_files
    from greenroom.engine.settings import Settings

    known, rows = scenario_files(Settings.load().home), []
    for name, file in known.items():
        try:
            rows.append((name, read_scenario(file, known).description))
        except InvalidFile as refusal:
            rows.append((name, str(refusal)))
    table(rows)


@app.command()
def check(scenario: Annotated[str, typer.Argument(metavar="NAME_OR_FILE")]) -> None:
    """Say what a scenario mounts, or why it is refused."""
    from pydantic import BaseModel

    from greenroom.engine.scenarios.reading import read_scenario, scenario_files
    from greenroom.engine.settings import Settings

    known = scenario_files(Settings.load().home)
    spec = read_scenario(known.get(scenario) or Path(scenario), known)
    tables = [name for name, value in spec if isinstance(value, BaseModel)]
    say(f"{scenario} is valid. It has: {', '.join(['the Actor', *tables])}.")
