"""Story mode: what an author needs beside the library's routes."""

import asyncio
from typing import Any

from fastapi import APIRouter, Response

from greenroom.engine.validation import validated
from greenroom.server.dependencies import Room, TheChat, download
from greenroom.story.check import CheckReport, check_story
from greenroom.story.format import Story

router = APIRouter(tags=["stories"])


@router.post("/stories/check")
async def check(fields: dict[str, Any]) -> CheckReport:
    """Checks a story that need not be saved."""
    return await asyncio.to_thread(lambda: check_story(validated(Story, fields)))


@router.get("/stories/{item_id}/export")
async def export(room: Room, item_id: str) -> Response:
    return download(await room.export_story(item_id))


@router.get("/chats/{chat_id}/author-view")
async def author_view(chat: TheChat) -> dict[str, Any]:
    """All of a story's world and narrative, secrets included."""
    return await chat.author_view()
