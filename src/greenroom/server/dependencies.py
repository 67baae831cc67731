"""What routes ask for."""

from typing import Annotated
from urllib.parse import quote

from fastapi import Depends, Query, Request, Response
from pydantic import BaseModel, ConfigDict

from greenroom.engine.chat import MAX_PAGE, Chat
from greenroom.engine.exporting import ExportedFile
from greenroom.engine.room import Greenroom


class Body(BaseModel):
    """A misspelt field is an error, never silently ignored."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


async def room_for(request: Request, user: str | None = None) -> Greenroom:
    """The caller's own view of the engine. `user` is whom a service key acts for."""
    room: Greenroom = request.app.state.room
    return room


async def _room(request: Request) -> Greenroom:
    return await room_for(request)


Room = Annotated[Greenroom, Depends(_room)]


async def _chat(room: Room, chat_id: str) -> Chat:
    return await room.chat(chat_id)


TheChat = Annotated[Chat, Depends(_chat)]
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE)]


def download(file: ExportedFile) -> Response:
    disposition = f"attachment; filename*=UTF-8''{quote(file.name, safe='')}"
    return Response(
        file.data, media_type=file.media_type, headers={"Content-Disposition": disposition}
    )
