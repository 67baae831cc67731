"""`greenroom characters`, `worldbooks`, `personas` and `presets`."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from greenroom.cli.fields import Fields, parse_fields
from greenroom.cli.files import Output, save
from greenroom.cli.running import pick, say, table, with_room

if TYPE_CHECKING:
    from greenroom.engine.library import Shelf
    from greenroom.engine.room import Greenroom


Which = Annotated[str, typer.Argument(metavar="NAME_OR_ID")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


async def find(shelf: Shelf[Any], which: str) -> str:
    return pick(which, shelf.kind, [(item.id, item.name) for item in await shelf.list()])


def with_item[T](plural: str, which: str, work: Callable[[Greenroom, str], Awaitable[T]]) -> T:
    async def found(room: Greenroom) -> T:
        return await work(room, await find(getattr(room, plural), which))

    return with_room(found)


def _shelf_commands(plural: str) -> typer.Typer:
    app = typer.Typer(help=f"List, make, change and delete {plural}.", no_args_is_help=True)

    def shelf(room: Greenroom) -> Shelf[Any]:
        found: Shelf[Any] = getattr(room, plural)
        return found

    @app.command("list", help=f"List the {plural}.")
    def list_items() -> None:
        items = with_room(lambda room: shelf(room).list())
        table([(item.id, item.name + " (default)" * item.is_default) for item in items])

    @app.command(help="Print one as JSON.")
    def show(which: Which) -> None:
        value = with_item(plural, which, lambda room, item: shelf(room).get(item))
        say(value.model_dump_json(indent=2, exclude_defaults=True))

    @app.command(help="Make one, and print its id.")
    def new(fields: Fields) -> None:
        from greenroom.engine.validation import validated

        async def create(room: Greenroom) -> None:
            holds = shelf(room).holds
            say((await shelf(room).create(validated(holds, parse_fields(fields, holds)))).id)

        with_room(create)

    @app.command(help="Set some of one's fields.")
    def edit(which: Which, fields: Fields) -> None:
        with_item(
            plural,
            which,
            lambda room, item: shelf(room).change(item, parse_fields(fields, shelf(room).holds)),
        )

    @app.command(help="Delete one for good.")
    def delete(which: Which, yes: Yes = False) -> None:
        if yes or typer.confirm(f"Delete {which!r} for good?", abort=True):
            with_item(plural, which, lambda room, item: shelf(room).delete(item))

    if plural in ("personas", "presets"):

        @app.command(help="Start new chats with this one.")
        def default(which: Which) -> None:
            with_item(plural, which, lambda room, item: getattr(room, plural).make_default(item))

    return app


APPS = {
    name: _shelf_commands(name)
    for name in ("characters", "worldbooks", "personas", "presets", "stories")
}


@APPS["characters"].command("export")
def export_character(
    which: Which,
    format: Literal["png", "json", "charx"] = "png",
    spec: Literal["v2", "v3"] = "v3",
    output: Output = None,
) -> None:
    """Write a card, with its worldbook inside."""
    file = with_item(
        "characters", which, lambda room, id_: room.export_character(id_, format, spec)
    )
    save(file, output)


@APPS["characters"].command("use-book")
def use_book(which: Which, book: Annotated[str | None, typer.Argument()] = None) -> None:
    """Give a character a worldbook of its own, or none."""

    async def work(room: Greenroom, character: str) -> None:
        await room.characters.set_book(character, book and await find(room.worldbooks, book))

    with_item("characters", which, work)


@APPS["stories"].command("export")
def export_story(which: Which, output: Output = None) -> None:
    """Write a story as JSON."""
    save(with_item("stories", which, lambda room, story: room.export_story(story)), output)


@APPS["worldbooks"].command("export")
def export_worldbook(which: Which, output: Output = None) -> None:
    """Write a lorebook in SillyTavern's format."""
    save(with_item("worldbooks", which, lambda room, book: room.export_worldbook(book)), output)


@APPS["worldbooks"].command("default")
def use_by_default(which: Which, on: Annotated[bool, typer.Option("--on/--off")] = True) -> None:
    """Start new chats with this book, beside any others."""
    with_item("worldbooks", which, lambda room, book: room.worldbooks.use_by_default(book, on))


@APPS["worldbooks"].command("entries")
def list_entries(which: Which) -> None:
    """List a book's entries."""
    entries = with_item("worldbooks", which, lambda room, book: room.worldbooks.entries(book))
    table([(e.uid, e.title, "(constant)" if e.constant else ", ".join(e.keys)) for e in entries])


@APPS["worldbooks"].command("set-entry")
def set_entry(
    which: Which,
    fields: Fields,
    uid: Annotated[int | None, typer.Option(help="The entry to change. Else a new one.")] = None,
) -> None:
    """Add an entry or set some of its fields, and print its uid."""
    from greenroom.worldbook.book import Entry

    async def work(room: Greenroom, book: str) -> Entry:
        values = parse_fields(fields, Entry)
        if uid is None:
            return await room.worldbooks.add_entry(book, values)
        return await room.worldbooks.change_entry(book, uid, values)

    say(str(with_item("worldbooks", which, work).uid))


@APPS["worldbooks"].command("delete-entry")
def delete_entry(which: Which, uid: int) -> None:
    """Delete one entry."""
    with_item("worldbooks", which, lambda room, book: room.worldbooks.delete_entry(book, uid))
