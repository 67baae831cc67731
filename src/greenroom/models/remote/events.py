"""Finds the JSON values in a response, be it server-sent events, JSON lines or one document."""

import json
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from greenroom.models.remote.faults import ReportedInStream

_decode = json.JSONDecoder(strict=False).decode
_OTHER_FIELDS = (b":", b"id:", b"retry:")


class Events:
    """Raises ValueError for what is not JSON, and `ReportedInStream` for an error event."""

    def __init__(self, *, json_lines: bool) -> None:
        self._json_lines = json_lines
        self._document: list[bytes] = []
        self._held: list[bytes] = []
        """Data that is not JSON so far: its event may go on, or the stream was cut inside it."""
        self._begun = self._streamed = self._failing = False

    def read(self, lines: list[bytes]) -> Iterator[Any]:
        if lines and not self._begun:
            self._begun, lines = True, [lines[0].removeprefix(BOM_UTF8), *lines[1:]]
        for line in lines:
            if line.startswith(b"data:"):
                data = line[5:].strip()
            elif not line or line == b"\r":
                if self._held:
                    yield self._held_event()
                self._failing = False
                continue
            elif not (data := self._data_in(line)):
                continue
            self._streamed = True
            if self._held or self._failing:
                self._held.append(data)
            elif data and data != b"[DONE]":
                # Not at the blank line that ends the event, since some servers send none.
                try:
                    event = _event(data)
                except ValueError:
                    self._held.append(data)
                else:
                    yield event

    def last(self) -> Iterator[Any]:
        """The event that no blank line ended, unless the stream was cut inside it."""
        if self._held:
            with suppress(ValueError):
                yield self._held_event()

    def document(self) -> Any:
        """The whole body, from a server that did not stream. None if it did, or was cut short."""
        body = b"\n".join(self._document).strip()
        if self._streamed or any(field.startswith(body) for field in (b"data:", b"event:")):
            return None
        try:
            return _event(body)
        except ValueError:
            if body.startswith(b"{"):
                return None
            raise

    def _data_in(self, line: bytes) -> bytes:
        """Of a line that is no `data:` field."""
        if line.startswith(b"event:"):
            self._failing |= line[6:].strip() == b"error"
        elif line.startswith(b"error:"):
            self._failing = True
            return line[6:].strip()
        elif self._json_lines and line.lstrip().startswith(b"{"):
            return line
        elif not self._streamed and not line.startswith(_OTHER_FIELDS):
            self._document.append(line)
        return b""

    def _held_event(self) -> Any:
        data = b"\n".join(self._held)
        self._held.clear()
        if self._failing:
            raise ReportedInStream(data.removesuffix(b"[DONE]").decode(errors="replace"))
        return _event(data)


def _event(data: bytes) -> Any:
    event = _decode(data.decode(errors="replace"))
    if event.get("error"):
        raise ReportedInStream(json.dumps(event, ensure_ascii=False))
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
