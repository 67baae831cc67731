"""Finds the JSON values in a response, be it server-sent events, JSON lines or one document."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from greenroom.models.remote.faults import ReportedInStream

_decode = json.JSONDecoder(strict=False).decode


class Events:
    """Raises ValueError for what is not JSON, and `ReportedInStream` for an error event."""

    def __init__(self, *, json_lines: bool) -> None:
        self._json_lines = json_lines
        self._document: list[bytes] = []
        self._streamed = False

    def read(self, lines: list[bytes]) -> Iterator[Any]:
        for line in lines:
            if line.startswith(b"data:"):
                self._streamed = True
                if (data := line[5:].strip()) and data != b"[DONE]":
                    yield _event(data)
            elif line.startswith(b"error:"):
                raise ReportedInStream(_event(line[6:]))
            elif self._json_lines and line.strip():
                yield _event(line)
            elif not self._streamed and not line.startswith((b":", b"event:", b"id:", b"retry:")):
                self._document.append(line)

    def document(self) -> Any:
        """The whole body, from a server that did not stream; else None."""
        body = b"\n".join(self._document).strip()
        return _event(body) if body and not self._streamed else None


def _event(data: bytes) -> Any:
    event = _decode(data.decode(errors="replace"))
    if event.get("error"):
        raise ReportedInStream(event)
    return event


def text_of(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    raise TypeError("not text")


def count_of(counts: Mapping[str, Any] | None, key: str) -> int:
    value = (counts or {}).get(key)
    return value if type(value) is int and 0 <= value < 2**31 else 0


def first_token_logprobs(tokens: Any) -> dict[str, float] | None:
    if not tokens:
        return None
    candidates = tokens[0].get("top_logprobs") or ()
    return {
        text_of(c["token"]): float(c["logprob"]) for c in candidates if c["logprob"] is not None
    }
