"""Playing: each of these gives JSON, or server-sent events that end with the same."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Annotated, Any, Self

from fastapi import APIRouter, Header, Response
from fastapi.responses import StreamingResponse
from pydantic import model_validator
from pydantic_core import to_json

from greenroom.engine.receipts import Receipt
from greenroom.engine.running import TurnRun
from greenroom.server.dependencies import Body, TheChat
from greenroom.server.problems import Problem
from greenroom.server.shapes import MessageOut, TurnOut

router = APIRouter(prefix="/chats/{chat_id}", tags=["turns"])

Key = Annotated[str | None, Header(alias="Idempotency-Key")]
_AS_A_TURN: dict[str, Any] = {
    "response_model": TurnOut,
    "responses": {200: {"content": {"text/event-stream": {}}}},
}
_KEEP_ALIVE_SECONDS = 15


class Streamable(Body):
    stream: bool = False


class TurnIn(Streamable):
    text: str | None = None
    choice: str | None = None
    """The id of a choice that is on offer."""

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if (self.text is None) == (self.choice is None):
            raise ValueError("give either `text` or `choice`")
        return self


class RegenerateIn(Streamable):
    message: str | None = None
    """One of the player's messages, to answer in a new wording."""
    text: str | None = None

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if (self.message is None) != (self.text is None):
            raise ValueError("to edit and regenerate, give both `message` and `text`")
        return self


@router.post("/turns", **_AS_A_TURN)
async def send(chat: TheChat, body: TurnIn, key: Key = None) -> Response:
    """Plays a turn. Sending the same text again after a failure retries it."""
    if body.text is None:
        return await _respond(chat.choose(body.choice or "", key=key), body)
    return await _respond(chat.send(body.text, key=key), body)


@router.post("/regenerate", **_AS_A_TURN)
async def regenerate(chat: TheChat, body: RegenerateIn | None = None, key: Key = None) -> Response:
    """Adds a swipe to the last reply, or answers a message that has none."""
    if body and body.message is not None and body.text is not None:
        return await _respond(chat.edit_and_regenerate(body.message, body.text, key=key), body)
    return await _respond(chat.regenerate(key=key), body)


@router.post("/continue", **_AS_A_TURN)
async def continue_reply(
    chat: TheChat, body: Streamable | None = None, key: Key = None
) -> Response:
    """Extends the last reply."""
    return await _respond(chat.continue_reply(key=key), body)


@router.post("/impersonate", **_AS_A_TURN)
async def impersonate(chat: TheChat, body: Streamable | None = None) -> Response:
    """Drafts the player's next line as `text`. Nothing is added to the chat."""
    return await _respond(chat.impersonate(), body)


@router.post("/stop", status_code=204)
async def stop(chat: TheChat) -> None:
    """Ends the turn in progress. Its text so far is kept."""
    await chat.stop()


@router.get("/stream", responses={204: {"description": "No turn is in progress."}})
async def rejoin(chat: TheChat) -> Response:
    """The events of the turn in progress, from its start."""
    run = chat.running
    return await _respond(run, Streamable(stream=True)) if run else Response(status_code=204)


@router.get("/turns/{turn}/receipt")
async def receipt(chat: TheChat, turn: str, text: bool = False) -> Receipt:
    """`latest` stands for the newest turn. With `text`, it holds the exact prompt."""
    return await chat.receipt(None if turn == "latest" else turn, text=text)


async def _respond(run: TurnRun, body: Streamable | None) -> Response:
    if not (body and body.stream):
        return Response(TurnOut.of(await run).model_dump_json(), media_type="application/json")
    # Until the player's words are stored, a refusal can still be an HTTP status.
    await run.until_accepted()
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(_events(run), media_type="text/event-stream", headers=headers)


async def _events(run: TurnRun) -> AsyncIterator[bytes]:
    tip = run.accepted.result() if run.accepted.done() else None
    start = {"turn": run.id, "kind": run.order.kind, "answers": tip and MessageOut.of(tip)}
    yield _event(b"start", start)
    try:
        async with aclosing(run.deltas(_KEEP_ALIVE_SECONDS)) as deltas:
            async for delta in deltas:
                parts = {"text": delta.text, "reasoning": delta.reasoning, "restart": delta.restart}
                said = {name: part for name, part in parts.items() if part}
                yield _event(b"delta", said) if said else b": waiting\n\n"
        yield _event(b"done", TurnOut.of(await run))
    except Exception as error:  # noqa: BLE001 (the status has been sent, so it goes in the stream)
        yield _event(b"error", Problem.of(error))


def _event(name: bytes, data: object) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (name, to_json(data))
