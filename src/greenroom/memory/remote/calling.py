"""Calling a hook or a service, with a deadline and a limit on its answer."""

import asyncio
import inspect
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json

from greenroom.errors import GreenroomError, SetupError
from greenroom.memory.settings import Endpoint, Event, Hook
from greenroom.models.remote.http_client import AnswerTooLarge, HttpClient, Unreachable

MOST_ANSWER_BYTES = 256 * 1024


class MemoryServiceError(GreenroomError):
    """A hook or a service is at fault. The message quotes neither its answer nor its address."""

    code = "memory_service"


class Caller:
    def __init__(self) -> None:
        self._client = HttpClient()

    async def tell(self, hook: Hook, event: Event, seconds: float) -> Any:
        """Returns the answer as it came: bytes from an endpoint, anything from a callable."""
        try:
            async with asyncio.timeout(seconds):
                if isinstance(hook, Endpoint):
                    return await self._post(hook, event)
                return await _call(hook, event)
        except TimeoutError:
            raise _fault(hook, event, f"no answer came in {seconds:.1f} s") from None

    async def ask[M: BaseModel](
        self, hook: Hook, event: Event, seconds: float, answer: type[M]
    ) -> M:
        given = await self.tell(hook, event, seconds)
        try:
            value = from_json(given) if isinstance(given, bytes) and given else given
            return answer.model_validate({} if value in (None, b"") else value)
        except ValueError, ValidationError:
            fields = " and ".join(f"`{name}`" for name in answer.model_fields)
            raise _fault(hook, event, f"its answer was no JSON object with {fields}") from None

    async def close(self) -> None:
        await self._client.aclose()

    async def _post(self, endpoint: Endpoint, event: Event) -> bytes:
        headers = {}
        if endpoint.key:
            headers["Authorization"] = f"Bearer {endpoint.key.get_secret_value()}"
        if "key" in event:
            headers["Idempotency-Key"] = event["key"]
        try:
            status, answer = await self._client.post(
                str(endpoint.url), to_json(event), headers, most_bytes=MOST_ANSWER_BYTES
            )
        except Unreachable as error:
            raise _fault(endpoint, event, f"it cannot be reached ({error})") from None
        except ValueError:
            raise _fault(endpoint, event, "the event cannot be written as JSON") from None
        except (AnswerTooLarge, SetupError) as error:
            raise _fault(endpoint, event, str(error).removesuffix(".")) from None
        if not 200 <= status < 300:
            raise _fault(endpoint, event, f"it answered HTTP {status}")
        return answer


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
