"""What all commands share: running the engine, and writing to the terminal."""

import sys
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import typer

from greenroom.errors import InvalidInput, NotFound

if TYPE_CHECKING:
    from greenroom.engine.room import Greenroom


# A card or a model must not be able to drive the terminal with escape codes.
_CONTROLS = dict.fromkeys({*range(0x20), *range(0x7F, 0xA0)} - {ord("\n"), ord("\t")})


def say(text: str = "", *, end: str = "\n", dim: bool = False, err: bool = False) -> None:
    typer.secho(text.translate(_CONTROLS) + end, nl=False, dim=dim or None, err=err)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(f"! {warning}", err=True)


def table(rows: Sequence[Sequence[object]]) -> None:
    """Plain columns, the last of any width, so that the output suits both eyes and `cut`."""
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for *cells, last in rows:
        padded = (str(cell).ljust(width) for cell, width in zip(cells, widths, strict=False))
        say("  ".join([*padded, str(last)]))


def run[T](work: Coroutine[Any, Any, T]) -> T:
    if sys.platform == "win32":
        from asyncio import run as run_loop
    else:
        from uvloop import run as run_loop
    return run_loop(work)


def with_room[T](work: Callable[[Greenroom], Awaitable[T]]) -> T:
    from greenroom.engine.room import Greenroom

    async def opened() -> T:
        async with Greenroom() as room:
            return await work(room)

    return run(opened())


def pick(wanted: str, kind: str, known: Iterable[tuple[str, str]]) -> str:
    """The id of the one thing that has that id or name."""
    found = [id_ for id_, name in known if wanted == id_ or wanted.casefold() == name.casefold()]
    if len(found) > 1:
        raise InvalidInput(
            f"More than one {kind} is called {wanted!r}. Give an id: {', '.join(found)}."
        )
    if not found:
        raise NotFound(f"There is no {kind} {wanted!r}. The `list` command shows them.")
    return found[0]
