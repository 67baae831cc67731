"""The transcript."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from greenroom.server.dependencies import Body, Limit, TheChat
from greenroom.server.shapes import DetailedMessage, MessageOut

router = APIRouter(prefix="/chats/{chat_id}", tags=["messages"])


class MessagePage(BaseModel):
    messages: list[DetailedMessage]


class Found(BaseModel):
    messages: list[MessageOut]


class BranchOut(MessageOut):
    kept: bool
    played_on: bool


class Branches(BaseModel):
    branches: list[BranchOut]


class Edit(Body):
    text: str | None = None
    hidden: bool | None = None
    """A hidden message stays in the chat and reaches no model."""


class Selection(Body):
    message: str
    follow: bool = False
    """Go on to the newest message that followed it."""


class Rewind(Body):
    turns: int = Field(default=1, ge=1)


@router.get("/messages")
async def page(
    chat: TheChat,
    limit: Limit = 100,
    before: str | None = None,
    after: str | None = None,
    raw: bool = False,
) -> MessagePage:
    """The end of the kept path, or what is next to a message; oldest first."""
    found = await chat.page(limit=limit, before=before, after=after)
    return MessagePage(messages=[DetailedMessage.with_details(*pair, raw=raw) for pair in found])


@router.get("/messages/{message}")
async def read(chat: TheChat, message: str) -> DetailedMessage:
    return DetailedMessage.with_details(*await chat.message(message), raw=True)


@router.patch("/messages/{message}")
async def edit(chat: TheChat, message: str, body: Edit) -> MessageOut:
    return MessageOut.of(await chat.edit(message, body.text, hidden=body.hidden))


@router.delete("/messages/{message}", status_code=204)
async def delete(chat: TheChat, message: str) -> None:
    """Removes that one message and every copy of its text. What followed it stays."""
    await chat.delete_message(message)


@router.post("/select")
async def select(chat: TheChat, body: Selection) -> MessageOut:
    """Makes a message the kept leaf: a swipe or a rewind."""
    return MessageOut.of(await chat.select(body.message, follow=body.follow))


@router.post("/rewind", status_code=204)
async def rewind(chat: TheChat, body: Rewind | None = None) -> None:
    """Takes back the player's last messages and their replies."""
    await chat.rewind(body.turns if body else 1)


@router.get("/search")
async def search(
    chat: TheChat, q: Annotated[str, Query(min_length=1, max_length=1_000)], limit: Limit = 50
) -> Found:
    """Kept messages that hold those very words, newest first."""
    return Found(messages=[MessageOut.of(message) for message in await chat.find(q, limit=limit)])


@router.get("/branches")
async def branches(chat: TheChat, limit: Limit = 500) -> Branches:
    """The newest messages that have an alternative, on any branch."""
    return Branches(
        branches=[
            BranchOut(**dict(MessageOut.of(b.message)), kept=b.kept, played_on=b.played_on)
            for b in await chat.branches(limit=limit)
        ]
    )
