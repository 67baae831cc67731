"""What the runners that go through a real server share."""

import json
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.recall.cases import Line
from benchmarks.recall.public_sets import locomo
from benchmarks.serving import Mock, Served, greenroom, mock_model


@asynccontextmanager
async def server_with_mock(
    mock_options: dict | None = None, **settings: Any
) -> AsyncIterator[tuple[Served, Mock]]:
    with TemporaryDirectory() as home:
        async with (
            mock_model(**mock_options or {}) as mock,
            greenroom(Path(home), mock.url, **settings) as server,
        ):
            yield server, mock


async def import_lines(server: Served, lines: Sequence[Line]) -> str:
    """As a SillyTavern log, into the default scenario. Returns the chat's id."""
    names = {line.role: line.name for line in lines}
    header = {"user_name": names.get("user", "User"), "character_name": names["assistant"]}
    rows = [
        {"name": line.name, "is_user": line.role == "user", "mes": line.text}
        | ({"send_date": int(line.time * 1000)} if line.time else {})
        for line in lines
    ]
    log = "".join(json.dumps(row) + "\n" for row in [{**header, "chat_metadata": {}}, *rows])
    return (await server.upload(log.encode()))["id"]


async def message_ids(server: Served, chat: str) -> list[str]:
    ids: list[str] = []
    while True:
        query = {"limit": 1000} | ({"before": ids[0]} if ids else {})
        page = (await server.call("GET", f"/chats/{chat}/messages", params=query))["messages"]
        if not page:
            return ids
        ids[:0] = [message["id"] for message in page]


async def recalled(server: Served, chat: str, query: str) -> list[str]:
    found = await server.call("GET", f"/chats/{chat}/recall", params={"q": query, "limit": 10})
    return [hit["message"] for hit in found["hits"]]


def long_chat(size: int) -> tuple[list[Line], list[str]]:
    """LoCoMo's turns, repeated up to a size, and 100 of its questions."""
    cases = locomo("tune") + locomo("report")
    texts = [line.text for case in cases for line in case.lines]
    speakers = [("assistant", "Mira"), ("user", "Sam")]
    lines = [
        Line(*speakers[n % 2], texts[n % len(texts)], 1.6e9 + n * 60 + n // 40 * 30_000)
        for n in range(size)
    ]
    return lines, [probe.text for case in cases for probe in case.probes[:10]]
