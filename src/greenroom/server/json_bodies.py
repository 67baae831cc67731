"""Holds a request's JSON to the limits of a file's, before the framework parses it."""

import asyncio

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from greenroom.errors import InvalidFile, TooLarge
from greenroom.formats import json_text
from greenroom.server.problems import is_openai

_LARGEST_READ_IN_THE_LOOP = 100_000


class JsonBodies:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not _is_json(Headers(scope=scope)):
            await self._app(scope, receive, send)
            return
        # /v1 stores nothing that it does not know, and mends its own text.
        check = _counted if is_openai(scope["path"]) else _storable
        read = False

        async def checked() -> Message:
            nonlocal read
            if read:
                return await receive()
            read, parts, more = True, [], True
            while more:
                message = await receive()
                if message["type"] != "http.request":
                    return message
                parts.append(message.get("body", b""))
                more = message.get("more_body", False)
            body = b"".join(parts)
            parts.clear()
            try:
                is_large = len(body) > _LARGEST_READ_IN_THE_LOOP
                body = await asyncio.to_thread(check, body) if is_large else check(body)
            except TooLarge as error:
                raise HTTPException(413, f"The request is refused. {error}") from None
            except InvalidFile as error:
                cause = str(error).rpartition(". ")[0]
                raise HTTPException(422, f"The body is refused. {cause}. Send UTF-8 JSON") from None
            return {"type": "http.request", "body": body}

        await self._app(scope, checked, send)


def _is_json(headers: Headers) -> bool:
    return headers.get("content-type", "json").partition(";")[0].strip().lower().endswith("json")


def _counted(body: bytes) -> bytes:
    json_text.check_values(body.count(b",") + body.count(b"{") + body.count(b"["))
    return body


def _storable(body: bytes) -> bytes:
    return body and json_text.dump(json_text.load(body))
