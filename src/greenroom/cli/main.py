"""The `greenroom` command."""

import io
import os
import sys

import typer

from greenroom.cli import (
    chats,
    doctor,
    evaluate,
    files,
    library,
    logs,
    lore,
    operations,
    play,
    scenario,
    serve,
    story,
    users,
)
from greenroom.cli.running import say
from greenroom.errors import GreenroomError

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback(invoke_without_command=True)
def greenroom(context: typer.Context) -> None:
    """Long-running AI role-play. With no command, starts the server and opens the web app."""
    if context.invoked_subcommand is None:
        serve.serve()


app.command()(serve.serve)
app.command()(play.chat)
app.command()(doctor.doctor)
app.command("eval")(evaluate.evaluate)
app.command("import")(files.import_files)
app.add_typer(chats.app, name="chats")
for name, commands in library.APPS.items():
    app.add_typer(commands, name=name)
app.add_typer(lore.app, name="lore")
app.add_typer(scenario.app, name="scenario")
app.add_typer(story.app, name="story")
app.add_typer(users.app, name="users")
app.add_typer(users.keys, name="keys")
app.command()(users.share)
app.command()(users.billing)
app.command()(operations.worker)
app.command()(operations.backup)
app.command()(operations.restore)
app.command()(operations.move_to_postgres)


def main() -> None:
    # Search multiplies only small matrices, and after each NumPy's idle threads would spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A pipe on Windows would otherwise use a code page with no Chinese in it.
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        logs.configure(os.environ)
        app(prog_name="greenroom")
    except GreenroomError as error:
        say(f"Error: {error}", err=True)
        sys.exit(1)
