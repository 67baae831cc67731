"""Calling a hook or a service, with a deadline and a limit on its answer."""

import asyncio
import inspect
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json

from greenroom.errors import GreenroomError
from greenroom.memory.settings import Endpoint, Event, Hook

if TYPE_CHECKING:
    from aiohttp import ClientSession

M = TypeVar("M", bound=BaseModel)

MOST_ANSWER_BYTES = 256 * 1024


class MemoryServiceError(GreenroomError):
    """A hook or a service is at fault. The message quotes neither its answer nor its address."""

    code = "memory_service"


class Caller:
    def __init__(self) -> None:
        self._session: ClientSession | None = None

    async def tell(self, hook: Hook, event: Event, seconds: float) -> Any:
        """Returns the answer as it came: bytes from an endpoint, anything from a callable."""
        try:
            async with asyncio.timeout(seconds):
                if isinstance(hook, Endpoint):
                    return await self._post(hook, event)
                return await _call(hook, event)
        except TimeoutError:
            raise _fault(hook, event, f"no answer came in {seconds:.1f} s") from None

    async def ask(self, hook: Hook, event: Event, seconds: float, answer: type[M]) -> M:
        given = await self.tell(hook, event, seconds)
        try:
            value = from_json(given) if isinstance(given, bytes) and given else given
            return answer.model_validate({} if value in (None, b"") else value)
        except (ValueError, ValidationError):
            fields = " and ".join(f"`{name}`" for name in answer.model_fields)
            raise _fault(hook, event, f"its answer was no JSON object with {fields}") from None

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _post(self, endpoint: Endpoint, event: Event) -> bytes:
        import aiohttp

        if self._session is None:
            self._session = aiohttp.ClientSession(
                cookie_jar=aiohttp.DummyCookieJar(), timeout=aiohttp.ClientTimeout()
            )
        headers = {"Content-Type": "application/json"}
        if endpoint.key:
            headers["Authorization"] = f"Bearer {endpoint.key.get_secret_value()}"
        if "key" in event:
            headers["Idempotency-Key"] = event["key"]
        try:
            async with self._session.post(
                str(endpoint.url), data=to_json(event), headers=headers, allow_redirects=False
            ) as response:
                if not 200 <= response.status < 300:
                    raise _fault(endpoint, event, f"it answered HTTP {response.status}")
                body = bytearray()
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > MOST_ANSWER_BYTES:
                        limit = MOST_ANSWER_BYTES // 1024
                        raise _fault(endpoint, event, f"its answer was over {limit} KB")
                return bytes(body)
        except (aiohttp.ClientError, ValueError) as error:
            raise _fault(
                endpoint, event, f"it cannot be reached ({type(error).__name__})"
            ) from None


def name_of(hook: Hook) -> str:
    """Safe to show: the path and query of a URL may hold a secret."""
    if isinstance(hook, Endpoint):
        return f"{hook.url.host}:{hook.url.port}"
    return str(getattr(hook, "__qualname__", type(hook).__qualname__))


async def _call(hook: Any, event: Event) -> Any:
    try:
        if inspect.iscoroutinefunction(hook):
            return await hook(event)
        result = await asyncio.to_thread(hook, event)
        return await result if inspect.isawaitable(result) else result
    except Exception as error:  # Its text may quote the story or a key.
        raise _fault(hook, event, f"it raised {type(error).__name__}") from error


def _fault(hook: Hook, event: Event, what: str) -> MemoryServiceError:
    return MemoryServiceError(
        f"Memory at {name_of(hook)} failed on `{event['event']}`: {what}. Check that it is "
        "running, and its address and key in the scenario."
    )
