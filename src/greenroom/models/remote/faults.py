"""Turns what a provider says went wrong into an error that names the cause and the fix."""

import json
import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from greenroom.errors import ContextOverflow, KeyRefused, ProviderError, RateLimited, StreamBroken
from greenroom.models.remote.address import Address
from greenroom.transcript.text import storable

_CHARACTERS_READ = 20_000
_CHARACTERS_QUOTED = 300

_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|(prompt|input) (is )?too long"
    r"|maximum context length|maximum number of tokens allowed|maximum model length",
    re.IGNORECASE,
)
_LIKELY_OVERFLOW = re.compile(
    r"(exceed|greater than|longer than|overflow)[^.]{0,60}context"
    r"|context[^.]{0,40}(exceed|overflow)",
    re.IGNORECASE,
)
# Servers written in Go say "context deadline exceeded" of a time-out.
_TIME_OUT = re.compile(r"deadline|time[d -]{0,2}out|context cancel", re.IGNORECASE)
_TIME_OUT_OR_GATEWAY_STATUSES = (408, 502, 503, 504)
_WINDOW = re.compile(
    r"(?:n_ctx\W+|context length (?:is|of)(?: only)? |tokens > |tokens allowed \()(\d{3,9})"
)
_PROMPT_TOKENS = re.compile(
    r"(?:n_prompt_tokens\W+|resulted in |too long: |token count \(|request has )(\d{1,9})"
    r"|(\d{1,9}) (?:in the messages|of text input|input tokens)"
)
_BAD_KEY = re.compile(r"api.key.(not.valid|invalid)|(valid|incorrect) api.key", re.IGNORECASE)
_NO_CREDIT = re.compile(r"insufficient.(quota|balance|credits)|credit balance", re.IGNORECASE)
_NOT_THE_KEY = re.compile(r"moderation|flagged|region|country", re.IGNORECASE)
_BUSY = re.compile(r"rate.limit", re.IGNORECASE)


class RequestRefused(ProviderError):
    """The provider found fault with the request itself."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


class ReportedInStream(Exception):
    """An error inside a 200 response, on its way to `explain`, which takes out the secrets."""

    def __init__(self, body: str) -> None:
        super().__init__()
        self.body = body


def explain(
    address: Address, status: int, body: str, headers: Mapping[str, str] | None = None
) -> ProviderError:
    """`status` is 200 for an error that came inside a stream."""
    reason = " ".join(storable(address.redact(_reason(body))[:_CHARACTERS_READ]).split())
    body = body[:_CHARACTERS_READ]
    server = f"The model server at {address.origin}"
    said = f' It said: "{reason[:_CHARACTERS_QUOTED]}"' if reason else ""
    again = (headers or {}).get("x-should-retry") != "false"
    if status == 402 or _NO_CREDIT.search(body):
        return ProviderError(f"{server} says that the account has no credit. Add some.{said}")
    if status == 429 or (status == 200 and _BUSY.search(body)):
        wait = _retry_after(headers or {})
        when = f"in {math.ceil(wait)} seconds" if wait else "shortly"
        message = f"{server} is limiting the rate of requests. Try again {when}.{said}"
        return RateLimited(message, retryable=again, retry_after=wait)
    if status == 401 or (status == 403 and not _NOT_THE_KEY.search(body)) or _BAD_KEY.search(body):
        fault = "refused the key" if address.authorization else "needs a key"
        return KeyRefused(f"{server} {fault}. Set GREENROOM_MODEL_KEY to a valid one.{said}")
    if _is_overflow(status, body):
        return ContextOverflow(
            f"{server} found the prompt too long for the model's window. Set "
            f"GREENROOM_CONTEXT_TOKENS to the window's real size.{said}",
            prompt_tokens=_number(_PROMPT_TOKENS, body),
            window=_number(_WINDOW, body),
        )
    if status == 200:
        return StreamBroken(f"{server} failed while answering. Try again.{said}", retryable=True)
    if status in (404, 405, 501) or 300 <= status < 400:
        return ProviderError(
            f"{server} has no such model or route (HTTP {status}). Check GREENROOM_MODEL, and "
            f"that GREENROOM_MODEL_URL is the API's base URL, which usually ends in /v1.{said}"
        )
    if status in (408, 409) or status >= 500:
        message = f"{server} is busy or failing (HTTP {status}). Try again shortly.{said}"
        return ProviderError(message, retryable=again, retry_after=_retry_after(headers or {}))
    return RequestRefused(
        f"{server} refused the request (HTTP {status}). Check GREENROOM_MODEL and the model's "
        f"settings.{said}",
        reason,
    )


def _is_overflow(status: int, body: str) -> bool:
    if status in _TIME_OUT_OR_GATEWAY_STATUSES:
        return False
    likely = _LIKELY_OVERFLOW.search(body) and not _TIME_OUT.search(body)
    return bool(likely or _OVERFLOW.search(body))


def _reason(body: str) -> str:
    try:
        value = json.loads(body)
    except ValueError, RecursionError:
        return "" if body.lstrip().startswith("<") else body
    if isinstance(value, list) and value:
        value = value[0]
    while isinstance(value, dict):
        keys = [key for key in ("error", "detail", "message", "msg") if value.get(key)]
        if not keys:
            break
        value = value[keys[0]]
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _number(pattern: re.Pattern[str], body: str) -> int | None:
    match = pattern.search(body)
    return int(match[match.lastindex or 0]) if match else None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,12}(\.\d+)?", value := headers.get(name, "")):
            return float(value) * unit
    try:
        return max(
            parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time(), 0
        )
    except ValueError, OverflowError:
        return None
