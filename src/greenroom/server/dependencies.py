"""What routes ask for."""

from typing import Annotated
from urllib.parse import quote

from fastapi import Depends, Query, Request, Response
from pydantic import BaseModel, ConfigDict

from greenroom.engine.chat import MAX_PAGE, Chat
from greenroom.engine.exporting import ExportedFile
from greenroom.engine.room import Greenroom
from greenroom.engine.users import Users
from greenroom.errors import Forbidden, InvalidInput
from greenroom.server.guard import USER_HEADER
from greenroom.store.users import OWNER, SEPARATOR, User


class Body(BaseModel):
    """A misspelt field is an error, never silently ignored."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


async def room_for(request: Request, user: str | None = None) -> Greenroom:
    """The caller's own view of the engine. `user` is whom a service acts for, short of a header."""
    room: Greenroom = request.app.state.room
    acting: User = request.state.caller
    # Starlette reads headers as Latin-1. What is not UTF-8 is refused as unprintable.
    header = request.headers.get(USER_HEADER)
    named = header and header.encode("latin-1").decode(errors="surrogateescape")
    if acting.is_service and named is None and (named := user) is None:
        raise InvalidInput(
            f"A service key must name the end user that it acts for. Send the {USER_HEADER} "
            "header or, under /v1, the `user` field."
        )
    if named is not None:
        acting = await room.users_of(acting).named(named)
    if acting.id == OWNER:
        return room
    request.app.state.request_counts.admit(room.settings, acting)
    return room.view(acting)


async def _room(request: Request) -> Greenroom:
    return await room_for(request)


async def _any_room(request: Request) -> Greenroom:
    caller: User = request.state.caller
    if not caller.is_service or USER_HEADER in request.headers:
        return await room_for(request)
    room: Greenroom = request.app.state.room
    return room.view(User(f"{caller.id}{SEPARATOR}", caller.tier))  # No end user has that id.


async def _managed(request: Request) -> Users:
    room: Greenroom = request.app.state.room
    if USER_HEADER in request.headers:
        # An app that passes its end users' requests on must not hand them its own powers.
        raise Forbidden(f"An end user manages nobody. Leave the {USER_HEADER} header out.")
    return room.users_of(request.state.caller)


Room = Annotated[Greenroom, Depends(_room)]
AnyRoom = Annotated[Greenroom, Depends(_any_room)]
"""For reading only. A service that names nobody sees what is shared with its end users."""
Managed = Annotated[Users, Depends(_managed)]


async def _chat(room: Room, chat_id: str) -> Chat:
    return await room.chat(chat_id)


TheChat = Annotated[Chat, Depends(_chat)]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]


def download(file: ExportedFile) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(file.name, safe='')}"
    return Response(
        file.data, media_type=file.media_type, headers={"Content-Disposition": disposition}
    )
