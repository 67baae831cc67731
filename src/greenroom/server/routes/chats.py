"""Chats, and their settings."""

from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel

from greenroom.cards.card import Persona
from greenroom.engine.chat import Chat
from greenroom.engine.exporting import ChatFormat
from greenroom.models.request import Samplers
from greenroom.server.dependencies import Body, Limit, Room, TheChat, download
from greenroom.server.shapes import ChatOut

router = APIRouter(prefix="/chats", tags=["chats"])

_MAY_BE_CLEARED = {"preset", "reply_tokens"}


class ChatChange(Body):
    """What is left out stays as it is."""

    title: str | None = None
    character: str | None = None
    scenario: str | None = None
    worldbooks: list[str] | None = None
    persona: Persona | str | None = None
    """A persona, or the id of one in the library."""
    preset: str | None = None
    note: str | None = None
    system_prompt: str | None = None
    post_history_instructions: str | None = None
    samplers: Samplers | None = None
    reply_tokens: int | None = None
    speak_for_player: bool | None = None
    name_speakers: bool | None = None
    lore: dict[str, Any] | None = None

    def given(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in self.model_fields_set}
        return {k: v for k, v in values.items() if v is not None or k in _MAY_BE_CLEARED}


class NewChat(ChatChange):
    story: str | None = None


class ChatPage(BaseModel):
    chats: list[ChatOut]
    next: str | None
    """Pass it as `after` for the following page."""


class ForkIn(Body):
    message: str | None = None
    title: str | None = None


class Advice(BaseModel):
    warnings: list[str]


@router.post("")
async def start(room: Room, body: NewChat) -> ChatOut:
    """Takes a `character` or a `story`."""
    return await _shown(await room.start_chat(**body.given()))


@router.get("")
async def list_chats(
    room: Room, limit: Limit = 100, after: str | None = None, character: str | None = None
) -> ChatPage:
    """The most recently played first."""
    found = await room.chats(limit=limit + 1, after=after, character=character)
    following = found[limit - 1].cursor if len(found) > limit else None
    return ChatPage(chats=[ChatOut.of(info) for info in found[:limit]], next=following)


@router.get("/{chat_id}")
async def read(chat: TheChat) -> ChatOut:
    return await _shown(chat)


@router.patch("/{chat_id}")
async def change(chat: TheChat, body: ChatChange) -> ChatOut:
    await chat.configure(**body.given())
    return await _shown(chat)


@router.delete("/{chat_id}", status_code=204)
async def delete(chat: TheChat) -> None:
    await chat.delete()


@router.post("/{chat_id}/fork")
async def fork(chat: TheChat, body: ForkIn | None = None) -> ChatOut:
    """A new chat with the story up to `message`, or up to the leaf."""
    body = body or ForkIn()
    return await _shown(await chat.fork(body.message, title=body.title))


@router.get("/{chat_id}/advice")
async def advice(chat: TheChat) -> Advice:
    """What to know before playing. It waits for the model to be ready."""
    return Advice(warnings=await chat.advice())


@router.get("/{chat_id}/export")
async def export(chat: TheChat, format: ChatFormat = "jsonl") -> Response:
    return download(await chat.export(format))


async def _shown(chat: Chat) -> ChatOut:
    return ChatOut.of(await chat.info(), await chat.unused_books())
