"""HTTP to one server. Bodies go out as JSON and come back as lines."""

import asyncio
import json
import re
import ssl
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import TYPE_CHECKING, Any
from urllib.request import getproxies, proxy_bypass

from greenroom.errors import ModelUnreachable, ProviderError, StreamBroken
from greenroom.models.remote.address import Address
from greenroom.models.remote.faults import explain

if TYPE_CHECKING:
    import aiohttp

_HEADERS = {"User-Agent": "Greenroom", "Accept": "application/json", "Accept-Encoding": "identity"}
_API_HEADERS = {"anthropic": {"anthropic-version": "2023-06-01"}}
_CONNECT_SECONDS = _IDLE_SECONDS = 5
_LOGIN_IN_A_URL = re.compile(r"//\S*@")
MAX_RESPONSE_BYTES = 256 * 2**20
"""Streamed events take about 250 bytes for each token."""
MAX_LINE_BYTES = 32 * 2**20


class Connection:
    def __init__(self, address: Address, api: str) -> None:
        self._address = address
        self._headers = _HEADERS | _API_HEADERS.get(api, {})
        if address.authorization:
            self._headers["Authorization"] = address.authorization
        self._session: aiohttp.ClientSession | None = None
        self._opening = asyncio.Lock()
        self.keep_alive = True

    async def open(self) -> "aiohttp.ClientSession":
        async with self._opening:
            if self._session is None:
                trust, self._proxy = await asyncio.to_thread(_route_to, self._address)
                import aiohttp

                self._faults = (aiohttp.ClientError, OSError, ValueError)
                self._session = aiohttp.ClientSession(
                    connector=aiohttp.TCPConnector(
                        ssl=trust, limit=0, keepalive_timeout=_IDLE_SECONDS
                    ),
                    cookie_jar=aiohttp.DummyCookieJar(),
                    timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
                )
            return self._session

    async def close(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            await session.close()

    async def fetch(self, route: str, body: Any = None) -> Any:
        """The route's JSON, or None where it is something else. A body makes it a POST."""
        try:
            return json.loads(await self._whole(await self._accepted(route, body)))
        except (ValueError, RecursionError):
            return None

    async def lines(
        self, route: str, body: Any, rest: Callable[[], float]
    ) -> AsyncGenerator[list[bytes], None]:
        """The response's lines, in batches. `rest` gives the seconds to leave before the next."""
        response = await self._accepted(route, body)
        async with aclosing(self._batches(response)) as batches:
            async for lines in batches:
                yield lines
                if seconds := rest():
                    await _leave_unread(response, seconds)

    async def _batches(
        self, response: "aiohttp.ClientResponse"
    ) -> AsyncGenerator[list[bytes], None]:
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
        except self._faults:
            fault = "dropped the connection before the end of its answer"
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

    async def _whole(self, response: "aiohttp.ClientResponse") -> bytes:
        async with aclosing(self._batches(response)) as batches:
            return b"\n".join([line async for batch in batches for line in batch])

    async def _accepted(self, route: str, body: Any) -> "aiohttp.ClientResponse":
        response = await self._send(route, body)
        if response.status >= 300:
            said = (await self._whole(response)).decode(errors="replace")
            raise explain(self._address, response.status, said, response.headers)
        return response

    async def _send(self, route: str, body: Any) -> "aiohttp.ClientResponse":
        session = self._session or await self.open()
        # Not the session's headers: aiohttp shows those to a proxy, outside the encrypted tunnel.
        headers, content = (
            self._headers | ({} if self.keep_alive else {"Connection": "close"}),
            None,
        )
        if body is not None:
            headers["Content-Type"] = "application/json"
            content = json.dumps(body, separators=(",", ":")).encode()
        try:
            return await session.request(
                "POST" if content else "GET",
                self._address.url(route),
                data=content,
                headers=headers,
                proxy=self._proxy,
                allow_redirects=False,
            )
        except self._faults as error:
            fault = self._unreachable(error)
        # Raised out here so that the library's error, which may quote a key, is not chained to it.
        raise fault

    def _unreachable(self, error: BaseException) -> ProviderError:
        while error.__cause__:
            error = error.__cause__
        timed_out = isinstance(error, TimeoutError | asyncio.CancelledError)
        if timed_out:
            cause = f"no connection in {_CONNECT_SECONDS} seconds"
        elif isinstance(error, ConnectionRefusedError):
            cause = "connection refused"
        else:
            said = _LOGIN_IN_A_URL.sub("//", self._address.redact(str(error)))
            cause = said[:200] or type(error).__name__
        return ModelUnreachable(
            f"Cannot reach the model server at {self._address.origin} ({cause}). Start it, or "
            "check GREENROOM_MODEL_URL and the network.",
            retryable=not timed_out,
        )


def _route_to(address: Address) -> tuple[ssl.SSLContext, str | None]:
    """The system's certificates and proxy. aiohttp's own `trust_env` would also send ~/.netrc."""
    import aiohttp  # noqa: F401 (it is slow to import, and this is off the event loop)
    from httpx2 import create_ssl_context

    scheme, _, server = address.origin.partition("://")
    proxies = {} if address.is_loopback or proxy_bypass(server) else getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    return create_ssl_context(), f"http://{proxy}" if proxy and "://" not in proxy else proxy


async def _leave_unread(response: "aiohttp.ClientResponse", seconds: float) -> None:
    """In the socket: there it wakes nobody, and is not thrown away if the server then hangs up."""
    if response.connection and (socket := response.connection.transport):
        socket.pause_reading()
        await asyncio.sleep(seconds)
        if not socket.is_closing():
            socket.resume_reading()
