"""For an app whose own message store stays the master. Every id in these paths is the app's."""

from typing import Annotated

from fastapi import APIRouter, Depends
from pydantic import BaseModel, Field

from greenroom.cards.card import Label
from greenroom.engine.mirroring import MAX_APPENDED, Mirror
from greenroom.server.dependencies import Body, Room
from greenroom.server.routes.chats import NewChat
from greenroom.server.routes.messages import Edit
from greenroom.server.shapes import ChatOut, MessageOut
from greenroom.transcript.messages import NewMessage, Role

router = APIRouter(prefix="/mirror/{own_chat}", tags=["own message store"])

_YEAR_3000 = 32_503_680_000


async def _mirror(room: Room, own_chat: str) -> Mirror:
    return Mirror(room, own_chat)


TheMirror = Annotated[Mirror, Depends(_mirror)]


class OwnMessage(Body):
    id: str
    """The app's id for it."""
    role: Role
    text: str
    name: Label = ""
    """The persona's or the character's where left out."""
    created: float | None = Field(default=None, ge=0, le=_YEAR_3000)
    """Seconds since the epoch."""


class Appending(Body):
    messages: list[OwnMessage] = Field(max_length=MAX_APPENDED)


class Appended(BaseModel):
    messages: list[MessageOut]


@router.put("")
async def open_chat(mirror: TheMirror, body: NewChat) -> ChatOut:
    """Starts the chat, unless it exists. The `id` that it gives is for all other routes."""
    return ChatOut.of(await (await mirror.open(**body.given())).info())


@router.get("")
async def read_chat(mirror: TheMirror) -> ChatOut:
    return ChatOut.of(await (await mirror.chat()).info())


@router.delete("", status_code=204)
async def delete_chat(mirror: TheMirror) -> None:
    await mirror.delete()


@router.post("/messages")
async def append(mirror: TheMirror, body: Appending) -> Appended:
    """Adds messages without generating. One whose id is known is left as it is."""
    new = [
        NewMessage(m.role, m.name, m.text, created=m.created, external_id=m.id)
        for m in body.messages
    ]
    return Appended(messages=[MessageOut.of(message) for message in await mirror.append(new)])


@router.patch("/messages/{own_message}")
async def edit_message(mirror: TheMirror, own_message: str, body: Edit) -> MessageOut:
    return MessageOut.of(await mirror.edit(own_message, body.text, hidden=body.hidden))


@router.delete("/messages/{own_message}", status_code=204)
async def delete_message(mirror: TheMirror, own_message: str) -> None:
    """Removes the message and every copy of its text."""
    await mirror.delete_message(own_message)
