"""HTTP to models, embedders, gates and memory services. It follows no redirect, keeps no cookie."""

import asyncio
from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from greenroom.models.remote.network import Way, way_to, without_login

if TYPE_CHECKING:
    import aiohttp

_CONNECT_SECONDS = _IDLE_SECONDS = 5
_BUFFER_BYTES = 16 * 2**20
"""Past twice this aiohttp pauses the transport, which over TLS can lose the end of an answer."""


class HttpFault(Exception):
    """Its text is safe to show: it quotes no URL, login or answer."""


class Unreachable(HttpFault):
    def __init__(self, cause: str, *, timed_out: bool = False, proxy: str | None = None) -> None:
        super().__init__(f"{cause}, through the proxy at {proxy}" if proxy else cause)
        self.cause, self.timed_out, self.proxy = cause, timed_out, proxy


class ProxyUnreachable(Unreachable):
    """The request never got as far as the proxy."""


class AnswerTooLarge(HttpFault):
    pass


class HttpClient:
    """Raises `HttpFault`, or `SetupError` for a proxy or certificates that cannot be used."""

    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None
        self._ways: dict[str, Way] = {}

    async def way(self, url: str) -> Way:
        """Slow the first time, so a caller with a short deadline may ask ahead."""
        try:
            parts = urlsplit(url)
        except ValueError:
            raise Unreachable("not a web address") from None
        origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        if origin not in self._ways:
            self._ways[origin] = await asyncio.to_thread(_get_ready, origin)
        return self._ways[origin]

    async def aclose(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            await session.close()

    async def send(
        self, url: str, body: bytes | None, headers: Mapping[str, str]
    ) -> aiohttp.ClientResponse:
        """A JSON body makes it a POST. The caller reads the response, and releases it."""
        way = await self.way(url)
        try:
            return await self._opened().request(
                "POST" if body else "GET",
                url,
                data=body,
                # Not the session's: aiohttp shows those to a proxy, outside the encrypted tunnel.
                headers={"Content-Type": "application/json", **headers} if body else headers,
                proxy=way.proxy,
                ssl=way.trust or True,
                allow_redirects=False,
            )
        except network_faults() as error:
            fault = _unreachable(error, way)
        # Raised out here so that the library's error, which may quote a key, is not chained to it.
        raise fault

    async def post(
        self, url: str, body: bytes, headers: Mapping[str, str], *, most_bytes: int
    ) -> tuple[int, bytes]:
        """The status, and the whole answer where that is a success."""
        answer = bytearray()
        async with await self.send(url, body, headers) as response:
            try:
                while response.status < 300 and (data := await response.content.readany()):
                    answer += data
                    if len(answer) > most_bytes:
                        raise AnswerTooLarge(f"its answer was over {most_bytes // 1024:,} KB")
            except network_faults():
                raise Unreachable("the connection was dropped") from None
        return response.status, bytes(answer)

    def _opened(self) -> aiohttp.ClientSession:
        import aiohttp

        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS),
            read_bufsize=_BUFFER_BYTES,
        )
        return self._session


def network_faults() -> tuple[type[Exception], ...]:
    import aiohttp

    return aiohttp.ClientError, OSError, ValueError


def _get_ready(origin: str) -> Way:
    import_module("aiohttp")  # It is slow to import, and this is off the event loop.
    return way_to(origin)


def _unreachable(error: BaseException, way: Way) -> Unreachable:
    import aiohttp

    root = error
    while root.__cause__:
        root = root.__cause__
    timed_out = isinstance(root, TimeoutError | asyncio.CancelledError)
    if timed_out:
        cause = f"no connection in {_CONNECT_SECONDS} seconds"
    elif isinstance(root, ConnectionRefusedError):
        cause = "connection refused"
    elif isinstance(root, aiohttp.ClientHttpProxyError):
        cause = f"HTTP {root.status}"
    else:
        cause = (isinstance(root, OSError) and root.strerror) or type(error).__name__
    # With a proxy, the only name that is looked up here is the proxy's.
    not_connected = aiohttp.ClientProxyConnectionError | aiohttp.ClientConnectorDNSError
    kind = ProxyUnreachable if way.proxy and isinstance(error, not_connected) else Unreachable
    return kind(cause, timed_out=timed_out, proxy=way.proxy and without_login(way.proxy))
