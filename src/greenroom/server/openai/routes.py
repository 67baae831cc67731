"""The routes under /v1."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Header, Request, Response
from pydantic import BaseModel

from greenroom.engine.front_ends.casting import cast, model_names
from greenroom.engine.front_ends.desk import answer
from greenroom.server.dependencies import AnyRoom, room_for
from greenroom.server.openai.answering import StreamedCompletion, WholeCompletion
from greenroom.server.openai.request import ChatRequest

router = APIRouter(prefix="/v1", tags=["OpenAI-compatible"])

_KINDS = ("normal", "swipe", "regenerate", "continue", "impersonate", "quiet")


class ModelOut(BaseModel):
    id: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "greenroom"


class ModelList(BaseModel):
    object: Literal["list"] = "list"
    data: list[ModelOut]


@router.get("/models")
async def list_models(room: AnyRoom) -> ModelList:
    """The scenarios, and each with the stories or books that it can take."""
    return ModelList(data=[ModelOut(id=name) for name in await model_names(room)])


@router.get("/models/{model:path}")
async def read_model(room: AnyRoom, model: str) -> ModelOut:
    await cast(room, model)
    return ModelOut(id=model)


@router.post("/chat/completions", responses={200: {"content": {"text/event-stream": {}}}})
async def complete(
    request: Request,
    body: ChatRequest,
    chat: Annotated[str, Header(alias="X-Greenroom-Chat")] = "",
    kind: Annotated[str, Header(alias="X-Greenroom-Kind")] = "",
    footer: Annotated[bool, Header(alias="X-Greenroom-Footer")] = True,
    key: Annotated[str | None, Header(alias="Idempotency-Key")] = None,
) -> Response:
    """Plays a turn in the chat that the history belongs to, or passes a side call on."""
    room = await room_for(request, body.user)
    stated = kind.lower() if kind.lower() in _KINDS else ""
    ask = body.ask(chat=chat or None, kind=stated, footer=footer, key=key)
    if not request.state.caller.is_service:  # A service's end users have a room each.
        ask = replace(ask, player=body.user or "")
    answering = partial(answer, room, ask)
    if not ask.streamed:
        return WholeCompletion(ask.model, answering)
    with_usage = bool(body.stream_options and body.stream_options.include_usage)
    return StreamedCompletion(ask.model, answering, with_usage=with_usage)
