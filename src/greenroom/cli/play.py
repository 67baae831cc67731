"""`greenroom chat`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from greenroom.cli.chats import find_chat
from greenroom.cli.library import find
from greenroom.cli.running import warn, with_room
from greenroom.errors import InvalidInput

if TYPE_CHECKING:
    from greenroom.engine.chat import Chat
    from greenroom.engine.room import Greenroom


def chat(
    card: Annotated[
        str | None, typer.Argument(help="A card's file, or a character's name. Else the sample.")
    ] = None,
    resume: Annotated[str | None, typer.Option(help="A chat's title or id, or `last`.")] = None,
    story: Annotated[str | None, typer.Option(help="A story's name or id.")] = None,
    name: Annotated[str | None, typer.Option(help="What the character calls you.")] = None,
    scenario: str | None = None,
) -> None:
    """Play in the terminal."""
    from greenroom.cli.terminal import Terminal

    async def work(room: Greenroom) -> None:
        if scenario:
            room.scenarios.get(scenario)  # A misspelt one must leave no chat behind.
        if story:
            opened = await room.start_chat(story=await find(room.stories, story))
        else:
            opened = await (_resumed(room, resume) if resume else _started(room, card))
        if name:
            persona = (await opened.info()).settings.persona
            await opened.configure(persona={"name": name, "description": persona.description})
        if scenario:
            await opened.configure(scenario=scenario)
        warn(filter(None, [(await room.models.actor.info()).notice]))
        await Terminal(opened).play()

    with_room(work)


async def _resumed(room: Greenroom, which: str) -> Chat:
    if which == "last" and (newest := await room.chats(limit=1)):
        return await room.chat(newest[0].id)
    return await find_chat(room, which)


async def _started(room: Greenroom, card: str | None) -> Chat:
    if card and not Path(card).is_file():  # noqa: ASYNC240
        return await room.start_chat(await find(room.characters, card))
    imported = await (room.import_file(card) if card else room.import_sample())
    warn(imported.warnings if imported.new else ())
    if imported.kind == "chat":
        return await room.chat(imported.id)
    if imported.kind == "story":
        return await room.start_chat(story=imported.id)
    if imported.kind != "character":
        raise InvalidInput(f"{card} was imported as a {imported.kind}. Give a card to play with.")
    return await room.start_chat(imported.id)
