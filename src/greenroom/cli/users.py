"""`greenroom users`, `greenroom keys` and `greenroom billing`."""

import csv
import sys
from dataclasses import astuple, fields
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from greenroom.cli.running import pick, say, table, with_room
from greenroom.errors import InvalidInput

if TYPE_CHECKING:
    from greenroom.engine.library import Shareable
    from greenroom.engine.room import Greenroom

app = typer.Typer(help="Add, list, export and erase users.", no_args_is_help=True)
keys = typer.Typer(help="Make and revoke API keys.", no_args_is_help=True)

Day = Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="A day, in UTC.")]
_PAGE = 5_000
_SHOWN_ONCE = "That is the key, shown only this once."


@app.command()
def add(
    name: str,
    tier: str | None = None,
    service: Annotated[bool, typer.Option(help="An app that acts for its end users.")] = False,
) -> None:
    """Add a user, and print a key for them."""

    async def work(room: Greenroom) -> str:
        user = await room.users.create(name, tier=tier, service=service)
        return (await room.users.create_key(user.id)).secret

    say(with_room(work))
    say(_SHOWN_ONCE, dim=True, err=True)


@app.command("list")
def list_users() -> None:
    """List the users."""
    found = with_room(lambda room: room.users.list())
    table([("service" if user.is_service else "user", user.tier, user.id) for user in found])


@app.command()
def tier(user: str, tier: str) -> None:
    """Move a user to another tier."""
    with_room(lambda room: room.users.set_tier(user, tier))
    say(f"{user} is now in the {tier} tier.")


@app.command()
def export(user: str, file: Path) -> None:
    """Write all of a user's data to a new zip file. The user `owner` is you."""

    async def work(room: Greenroom) -> None:
        view = room if user == room.owner else await room.for_user(user)
        try:
            target = file.open("xb")
        except OSError as error:
            raise InvalidInput(f"Cannot make {file}: {error.strerror}. Choose another.") from None
        with target:
            await view.export_everything(target)

    with_room(work)
    say(f"Wrote {file}.")


@app.command()
def erase(user: str, yes: Annotated[bool, typer.Option(help="Do not ask.")] = False) -> None:
    """Erase a user and all their data, for good. A service goes with all its end users."""
    if not yes:
        typer.confirm(f"Erase {user!r} and all their data?", abort=True)
    with_room(lambda room: room.users.erase(user))
    say(f"Erased {user}.")


@keys.command("add")
def add_key(user: str, label: str = "") -> None:
    """Print a new key for a user."""
    say(with_room(lambda room: room.users.create_key(user, label)).secret)
    say(_SHOWN_ONCE, dim=True, err=True)


@keys.command("list")
def list_keys(user: str) -> None:
    """List a user's keys."""
    found = with_room(lambda room: room.users.keys(user))
    table([(key.id, f"...{key.ending}", _day(key.created), key.label) for key in found])


@keys.command()
def revoke(key_id: str) -> None:
    """Revoke a key, at once and on every server."""
    with_room(lambda room: room.users.revoke_key(key_id))
    say("Revoked.")


def share(
    kind: Literal["character", "worldbook", "story"],
    name: Annotated[str, typer.Argument(help="Its name or id.")],
    undo: Annotated[bool, typer.Option("--undo", help="Take it back.")] = False,
) -> None:
    """Let all users play one of your characters, worldbooks or stories."""

    async def work(room: Greenroom) -> None:
        shelves: list[Shareable[Any]] = [room.characters, room.worldbooks, room.stories]
        shelf = next(shelf for shelf in shelves if shelf.kind == kind)
        known = [(item.id, item.name) for item in await shelf.own()]
        await shelf.share(pick(name, kind, known), not undo)

    with_room(work)
    say("It is private again." if undo else "It is shared.")


def billing(user: str | None = None, since: Day = None, until: Day = None) -> None:
    """Print model calls as CSV, newest first: from --since up to, but not including, --until."""
    start, end = (day.replace(tzinfo=UTC).timestamp() if day else None for day in (since, until))

    async def work(room: Greenroom) -> None:
        from greenroom.store.ledger import LedgerLine

        out, before = csv.writer(sys.stdout, lineterminator="\n"), None
        out.writerow(part.name for part in fields(LedgerLine))
        while lines := await room.users.calls(
            user=user, since=start, until=end, limit=_PAGE, before=before
        ):
            out.writerows(map(astuple, lines))
            before = lines[-1].id

    with_room(work)


def _day(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).date().isoformat()
