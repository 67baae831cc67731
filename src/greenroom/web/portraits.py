"""Small copies of avatars. A card's own picture often weighs megabytes."""

import asyncio
import io
from typing import Annotated, Literal

from fastapi import APIRouter, Header, Response
from PIL import Image

from greenroom.server.dependencies import Room

router = APIRouter(tags=["library"])

_LARGEST = (400, 600)


@router.get(
    "/portraits/{shelf}/{item_id}",
    response_class=Response,
    responses={200: {"content": {"image/webp": {}}}, 204: {"description": "It has no picture."}},
)
async def portrait(
    room: Room,
    shelf: Literal["characters", "personas"],
    item_id: str,
    if_none_match: Annotated[str | None, Header()] = None,
) -> Response:
    """The avatar, made small enough for a list."""
    owner = room.characters if shelf == "characters" else room.personas
    item = await owner.item(item_id)
    headers = {"ETag": f'"{item.version}"', "Cache-Control": "private, no-cache"}
    if if_none_match == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    if (png := await owner.avatar(item_id)) is None:
        return Response(status_code=204)
    try:
        small = await asyncio.to_thread(_shrink, png)
    except OSError, SyntaxError:  # A card can be sound although its pixels are not.
        return Response(status_code=204)
    return Response(small, headers=headers, media_type="image/webp")


def _shrink(png: bytes) -> bytes:
    small = io.BytesIO()
    with Image.open(io.BytesIO(png)) as picture:
        picture.thumbnail(_LARGEST)
        picture.convert("RGBA").save(small, "WEBP", quality=82)
    return small.getvalue()
