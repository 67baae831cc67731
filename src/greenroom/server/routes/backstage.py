"""What is derived from a chat, the work that derives it, and what it costs."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from greenroom.engine.backstage import Backfill, Background
from greenroom.engine.correcting import CollectionInfo
from greenroom.errors import InvalidInput
from greenroom.memory.module import Hit
from greenroom.server.dependencies import Body, Limit, Room, TheChat
from greenroom.slots.turn import Choice
from greenroom.store.ledger import LedgerLine, Spent
from greenroom.transcript.corrections import Item
from greenroom.transcript.messages import MAX_MESSAGE_CHARACTERS
from greenroom.worldbook.report import LoreReport

router = APIRouter(tags=["backstage"])


class Items(BaseModel):
    items: list[Item]


class Collections(BaseModel):
    collections: list[CollectionInfo]


class Hits(BaseModel):
    hits: list[Hit]


class Choices(BaseModel):
    choices: list[Choice]


class Spending(BaseModel):
    spent: list[Spent]


class Ledger(BaseModel):
    calls: list[LedgerLine]
    next: str | None
    """Pass it as `before` for the following page."""


class Consent(Body):
    confirmed: bool


class LoreQuestion(Body):
    text: str = Field(default="", max_length=MAX_MESSAGE_CHARACTERS)
    book: str | None = None
    entry: int | None = None
    """With `book`: an entry to explain, whether or not it fires."""


@router.get("/chats/{chat_id}/state")
async def state(chat: TheChat) -> dict[str, Any]:
    """All that is derived on the kept path and that the player may see, by module."""
    return await chat.state()


@router.get("/chats/{chat_id}/collections")
async def collections(chat: TheChat) -> Collections:
    """What can be read and corrected under `/state`."""
    return Collections(collections=await chat.collections())


@router.get("/chats/{chat_id}/state/{collection}")
async def items(chat: TheChat, collection: str) -> Items:
    return Items(items=await chat.derived(collection).items())


@router.post("/chats/{chat_id}/state/{collection}", status_code=201)
async def add(chat: TheChat, collection: str, fields: Item) -> Item:
    """Adds an item of the player's own."""
    return await chat.derived(collection).add(**fields)


@router.patch("/chats/{chat_id}/state/{collection}/{item}")
async def correct(chat: TheChat, collection: str, item: str, fields: Item) -> Item:
    """Takes any of the item's fields, and `pinned`."""
    if not isinstance(fields.get("pinned"), bool | None):
        raise InvalidInput("`pinned` is true or false.")
    return await chat.derived(collection).correct(item, **fields)


@router.delete("/chats/{chat_id}/state/{collection}/{item}", status_code=204)
async def delete(chat: TheChat, collection: str, item: str) -> None:
    await chat.derived(collection).delete(item)


@router.post("/chats/{chat_id}/state/{collection}/{item}/restore", status_code=204)
async def restore(chat: TheChat, collection: str, item: str) -> None:
    """Takes back a correction, a pin or a delete."""
    await chat.derived(collection).restore(item)


@router.get("/chats/{chat_id}/recall")
async def recall(
    chat: TheChat, q: Annotated[str, Query(max_length=MAX_MESSAGE_CHARACTERS)], limit: Limit = 10
) -> Hits:
    """The memory search's single messages, best first."""
    return Hits(hits=await chat.recall(q, limit=limit))


@router.get("/chats/{chat_id}/shadow-report")
async def shadow_report(chat: TheChat) -> dict[str, Any]:
    """How the hooks' recall and the built-in recall have differed."""
    return await chat.shadow_report()


@router.get("/chats/{chat_id}/choices")
async def choices(chat: TheChat) -> Choices:
    return Choices(choices=await chat.choices())


@router.post("/chats/{chat_id}/lore")
async def lore(chat: TheChat, body: LoreQuestion) -> LoreReport:
    """What would fire if the player sent `text` now, and why."""
    asked = None if body.entry is None else (body.book or "", body.entry)
    return await chat.lore(body.text, entry=asked)


@router.post("/chats/{chat_id}/wait")
async def wait(chat: TheChat) -> Background:
    """Starts the background work that is due, and returns when it is done or has failed."""
    return await chat.wait()


@router.get("/chats/{chat_id}/background")
async def background(chat: TheChat) -> Background:
    return await chat.background()


@router.get("/chats/{chat_id}/backfill")
async def quote(chat: TheChat) -> Backfill:
    """What catching up on an imported past would cost."""
    return await chat.backfill()


@router.post("/chats/{chat_id}/backfill")
async def allow_backfill(chat: TheChat, body: Consent) -> Backfill:
    """Confirms the quote, or pauses the work."""
    return await chat.allow_backfill(body.confirmed)


@router.get("/chats/{chat_id}/spent")
async def spent(chat: TheChat) -> Spending:
    return Spending(spent=await chat.spent())


@router.get("/ledger")
async def ledger(
    room: Room, limit: Limit = 100, before: str | None = None, chat: str | None = None
) -> Ledger:
    """Every model call, newest first."""
    lines = await room.ledger(limit=limit + 1, before=before, chat=chat)
    return Ledger(calls=lines[:limit], next=lines[limit - 1].id if len(lines) > limit else None)
