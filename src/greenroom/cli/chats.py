"""`greenroom chats`."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from greenroom.cli.fields import Fields, parse_fields
from greenroom.cli.files import Output, save
from greenroom.cli.library import Which, Yes
from greenroom.cli.running import pick, say, table, warn, with_room

if TYPE_CHECKING:
    from greenroom.engine.chat import Chat
    from greenroom.engine.room import Greenroom


app = typer.Typer(help="List, change, export and delete chats.", no_args_is_help=True)


async def find_chat(room: Greenroom, which: str) -> Chat:
    known = [(info.id, info.title) for info in await room.chats(limit=None)]
    return await room.chat(pick(which, "chat", known))


def with_chat[T](which: str, work: Callable[[Chat], Awaitable[T]]) -> T:
    async def found(room: Greenroom) -> T:
        return await work(await find_chat(room, which))

    return with_room(found)


@app.command("list")
def list_chats() -> None:
    """List the chats, the most recently played first."""
    table(
        [
            (
                info.id,
                f"{datetime.fromtimestamp(info.updated):%Y-%m-%d %H:%M}",
                info.length,
                info.title,
            )
            for info in with_room(lambda room: room.chats(limit=None))
        ]
    )


@app.command()
def edit(which: Which, fields: Fields) -> None:
    """Set the title, character, scenario, worldbooks, persona, note or another setting."""
    from greenroom.slots.settings import ChatSettings

    with_chat(which, lambda chat: chat.configure(**parse_fields(fields, ChatSettings)))


@app.command()
def export(which: Which, format: Literal["jsonl", "md"] = "jsonl", output: Output = None) -> None:
    """Write a SillyTavern log with every swipe, or the kept text as Markdown."""
    save(with_chat(which, lambda chat: chat.export(format)), output)


@app.command()
def receipt(
    which: Which,
    turn: Annotated[str | None, typer.Option(help="By default the newest.")] = None,
    text: Annotated[bool, typer.Option("--text", help="With the exact prompt.")] = False,
) -> None:
    """Print a turn's receipt as JSON."""
    say(with_chat(which, lambda chat: chat.receipt(turn, text=text)).model_dump_json(indent=2))


@app.command()
def backfill(which: Which, yes: Yes = False) -> None:
    """Quote what catching up on an imported past would cost, and do it if you agree."""

    async def work(chat: Chat) -> None:
        quote = await chat.backfill()
        say(f"About {quote.calls:,} helper calls and {quote.tokens:,} tokens are left to do.")
        if quote.calls and (yes or typer.confirm("Go ahead? Ctrl-C pauses it.")):
            await chat.allow_backfill()
            try:
                warn((await chat.wait()).failures.values())
            finally:
                await chat.allow_backfill(False)

    with_chat(which, work)


@app.command()
def delete(which: Which, yes: Yes = False) -> None:
    """Delete a chat for good."""
    if yes or typer.confirm(f"Delete {which!r} for good?", abort=True):
        with_chat(which, lambda chat: chat.delete())
