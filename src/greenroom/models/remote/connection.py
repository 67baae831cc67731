"""HTTP to one server, through an official SDK's client on its aiohttp transport.

Bodies go out as bytes and come back as lines: the SDKs' typed layers cost several times more.
"""

import asyncio
import importlib
import json
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import TYPE_CHECKING, Any

from greenroom.errors import ModelUnreachable, ProviderError, StreamBroken
from greenroom.models.remote.address import Address
from greenroom.models.remote.faults import explain

if TYPE_CHECKING:
    import httpx2

# Ollama's SDK cannot send `truncate: false`, so its API goes through OpenAI's client.
_SDKS = {
    "openai": ("openai", "AsyncOpenAI"),
    "ollama": ("openai", "AsyncOpenAI"),
    "anthropic": ("anthropic", "AsyncAnthropic"),
}
_HEADERS_SENT = frozenset(
    ["host", "user-agent", "accept", "content-type", "content-length", "anthropic-version"]
)
_CONNECT_SECONDS = 5
MAX_RESPONSE_BYTES = 256 * 2**20
"""Streamed events take about 250 bytes for each token."""
MAX_LINE_BYTES = 32 * 2**20


class Connection:
    def __init__(self, address: Address, api: str) -> None:
        self._address = address
        self._sdk_name, self._client_name = _SDKS[api]
        self._client: Any = None
        self._opening = asyncio.Lock()
        self.keep_alive = True

    async def open(self) -> None:
        """Imports the SDK, which takes a second or more, off the event loop."""
        async with self._opening:
            if self._client is None:
                self._client = await asyncio.to_thread(self._make_client)
                if self._address.url_holds_secrets:
                    logging.getLogger("httpx2").addFilter(self._redact_log)

    async def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            await client.close()
            logging.getLogger("httpx2").removeFilter(self._redact_log)

    async def fetch(self, route: str, body: Any = None) -> Any:
        """The route's JSON, or None where it is something else. A body makes it a POST."""
        async with aclosing(self.lines(route, body)) as batches:
            content = b"\n".join([line async for batch in batches for line in batch])
        try:
            return json.loads(content)
        except (ValueError, RecursionError):
            return None

    async def lines(self, route: str, body: Any) -> AsyncGenerator[list[bytes], None]:
        """The response's lines, in the batches in which they arrive."""
        response = await self._send(route, body)
        partial, size, fault = bytearray(), 0, None
        try:
            async for data in response.aiter_bytes():
                size += len(data)
                if size > MAX_RESPONSE_BYTES or len(partial) > MAX_LINE_BYTES:
                    fault = "sent far more than any answer holds"
                    break
                *lines, rest = data.split(b"\n")
                if lines:
                    lines[0] = bytes(partial) + lines[0]
                    partial.clear()
                    yield lines
                partial += rest
        except self._transport_errors:
            fault = "dropped the connection before the end of its answer"
        finally:
            await response.aclose()
        if fault:
            raise StreamBroken(
                f"The model server at {self._address.origin} {fault}. Try again; if it goes on "
                "happening, see that server's log.",
                retryable=True,
            )
        if partial:
            yield [bytes(partial)]

    async def _send(self, route: str, body: Any) -> "httpx2.Response":
        if self._client is None:
            await self.open()
        url = self._address.url(route)
        options = {"cast_to": self._response_type, "stream": True}
        try:
            if body is None:
                response: httpx2.Response = await self._client.get(url, **options)
            else:
                content = json.dumps(body, separators=(",", ":")).encode()
                response = await self._client.post(url, content=content, **options)
            return response
        except self._sdk.APIStatusError as error:
            refusal = error.response
            fault = explain(self._address, refusal.status_code, refusal.text, refusal.headers)
        except (self._sdk.APIError, *self._transport_errors) as error:
            fault = self._unreachable(error)
        # Raised out here so that the SDK's error, which may quote the key, is not chained to it.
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
            cause = self._address.redact(str(error))[:200] or type(error).__name__
        return ModelUnreachable(
            f"Cannot reach the model server at {self._address.origin} ({cause}). Start it, or "
            "check GREENROOM_MODEL_URL and the network.",
            retryable=not timed_out,
        )

    def _make_client(self) -> Any:
        import aiohttp
        import httpx2

        self._sdk = sdk = importlib.import_module(self._sdk_name)
        self._response_type = httpx2.Response
        self._transport_errors = (httpx2.HTTPError, httpx2.InvalidURL, aiohttp.ClientError, OSError)
        http = sdk.DefaultAioHttpClient(
            follow_redirects=False,
            trust_env=not self._address.is_loopback,
            event_hooks={"request": [self._set_headers]},
        )
        return getattr(sdk, self._client_name)(
            api_key="set in _set_headers",
            base_url=self._address.origin,
            http_client=http,
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        )

    async def _set_headers(self, request: "httpx2.Request") -> None:
        """The SDKs add keys, ids and headers from the environment, meant for their own hosts."""
        kept = {name: value for name, value in request.headers.items() if name in _HEADERS_SENT}
        kept["accept-encoding"] = "identity"
        if not self.keep_alive:
            kept["connection"] = "close"
        if self._address.authorization:
            kept["authorization"] = self._address.authorization
        request.headers = type(request.headers)(kept)

    def _redact_log(self, record: logging.LogRecord) -> bool:
        """The HTTP library logs every URL."""
        record.msg, record.args = self._address.redact(record.getMessage()), None
        return True
