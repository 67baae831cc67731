"""HTTP to one server. Bodies go out as JSON and come back as lines."""

import asyncio
import json
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import TYPE_CHECKING, Any

from greenroom.errors import ModelUnreachable, StreamBroken
from greenroom.models.remote.address import Address
from greenroom.models.remote.faults import explain
from greenroom.models.remote.http_client import (
    HttpClient,
    ProxyUnreachable,
    Unreachable,
    network_faults,
)

if TYPE_CHECKING:
    import aiohttp

_HEADERS = {"User-Agent": "Greenroom", "Accept": "application/json", "Accept-Encoding": "identity"}
_API_HEADERS = {"anthropic": {"anthropic-version": "2023-06-01"}}
MAX_RESPONSE_BYTES = 256 * 2**20
"""Streamed events take about 250 bytes for each token."""
MAX_LINE_BYTES = 32 * 2**20


class Connection:
    def __init__(self, address: Address, api: str) -> None:
        self._address = address
        self._headers = _HEADERS | _API_HEADERS.get(api, {})
        if address.authorization:
            self._headers["Authorization"] = address.authorization
        self._client = HttpClient()
        self.keep_alive = True

    async def open(self) -> None:
        """Does the slow part of a first request, so that no deadline counts it."""
        await self._client.way(self._address.origin)

    async def close(self) -> None:
        await self._client.aclose()

    async def fetch(self, route: str, body: Any = None) -> Any:
        """The route's JSON, or None where it is something else. A body makes it a POST."""
        try:
            return json.loads(await self._whole(await self._accepted(route, body)))
        except ValueError, RecursionError:
            return None

    async def lines(
        self, route: str, body: Any, rest: Callable[[], float]
    ) -> AsyncGenerator[list[bytes]]:
        """The response's lines, in batches. `rest` gives the seconds to leave before the next."""
        way = await self._client.way(self._address.origin)
        response = await self._accepted(route, body)
        async with aclosing(self._batches(response)) as batches:
            async for lines in batches:
                yield lines
                if seconds := rest():
                    # uvloop drops what a paused TLS transport holds when the server hangs up.
                    await (
                        asyncio.sleep(seconds) if way.trust else _leave_unread(response, seconds)
                    )

    async def _batches(self, response: aiohttp.ClientResponse) -> AsyncGenerator[list[bytes]]:
        partial, size, fault = bytearray(), 0, None
        try:
            while data := await response.content.readany():
                size += len(data)
                if size > MAX_RESPONSE_BYTES or len(partial) > MAX_LINE_BYTES:
                    fault = "sent far more than any answer holds"
                    break
                *lines, unended = data.split(b"\n")
                if lines:
                    lines[0] = bytes(partial) + lines[0]
                    partial.clear()
                    yield lines
                partial += unended
        except network_faults():
            fault = "dropped the connection before the end of its answer"
            # aiohttp raises ahead of what it has already received, and has no public way to that.
            *lines, _ = (bytes(partial) + response.content._read_nowait(-1)).split(b"\n")
            yield lines
        finally:
            response.release()
        if fault:
            raise StreamBroken(
                f"The model server at {self._address.origin} {fault}. Try again; if it goes on "
                "happening, see that server's log.",
                retryable=True,
            )
        if partial:
            yield [bytes(partial)]

    async def _whole(self, response: aiohttp.ClientResponse) -> bytes:
        async with aclosing(self._batches(response)) as batches:
            return b"\n".join([line async for batch in batches for line in batch])

    async def _accepted(self, route: str, body: Any) -> aiohttp.ClientResponse:
        response = await self._send(route, body)
        if response.status >= 300:
            said = (await self._whole(response)).decode(errors="replace")
            raise explain(self._address, response.status, said, response.headers)
        return response

    async def _send(self, route: str, body: Any) -> aiohttp.ClientResponse:
        headers = self._headers | ({} if self.keep_alive else {"Connection": "close"})
        content = None if body is None else json.dumps(body, separators=(",", ":")).encode()
        try:
            return await self._client.send(self._address.url(route), content, headers)
        except Unreachable as error:
            fault = ModelUnreachable(self._advice(error), retryable=not error.timed_out)
        raise fault

    def _advice(self, error: Unreachable) -> str:
        server, cause = f"the model server at {self._address.origin}", error.cause
        setting = "HTTPS_PROXY, HTTP_PROXY, ALL_PROXY or the system's proxy settings"
        if isinstance(error, ProxyUnreachable):
            return f"Cannot reach the proxy at {error.proxy} ({cause}). Start it, or fix {setting}."
        if error.proxy:
            return (
                f"Cannot reach {server} through the proxy at {error.proxy} ({cause}). Check "
                f"GREENROOM_MODEL_URL, and {setting}."
            )
        return (
            f"Cannot reach {server} ({cause}). Start it, or check GREENROOM_MODEL_URL and the "
            "network."
        )


async def _leave_unread(response: aiohttp.ClientResponse, seconds: float) -> None:
    """In the socket: there it wakes nobody, and is not thrown away if the server then hangs up."""
    if response.connection and (socket := response.connection.transport):
        socket.pause_reading()
        await asyncio.sleep(seconds)
        if not socket.is_closing():
            socket.resume_reading()
