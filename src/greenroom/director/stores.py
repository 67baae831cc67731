"""A JSON object under compare-and-swap, and a write that finds out whether it landed."""

import asyncio
import copy
from dataclasses import dataclass
from typing import Any, Protocol

from greenroom.errors import Conflict, StoreError

Json = dict[str, Any]

_FIRST_PAUSE_SECONDS = 0.05
_UNKNOWN_OUTCOME = (StoreError, OSError)


@dataclass(frozen=True, slots=True)
class Snapshot:
    value: Json
    revision: str


class MemoryStore(Protocol):
    async def get(self) -> Snapshot: ...

    async def put(self, value: Json, expected_revision: str) -> str:
        """Replaces the whole value and gives the new revision, or raises `Conflict`. One try."""


class InMemoryStore:
    def __init__(self, value: Json | None = None) -> None:
        self._value = copy.deepcopy(value or {})
        self._writes = 0

    async def get(self) -> Snapshot:
        return Snapshot(copy.deepcopy(self._value), str(self._writes))

    async def put(self, value: Json, expected_revision: str) -> str:
        if expected_revision != str(self._writes):
            raise Conflict("The memory has changed since that revision. Read it again.")
        self._value = copy.deepcopy(value)
        self._writes += 1
        return str(self._writes)


async def commit(store: MemoryStore, value: Json, expected_revision: str, tries: int = 3) -> str:
    """Tries again only after a fault, and never over another writer's value."""
    fault: Exception | None = None
    for attempt in range(tries):
        await asyncio.sleep(_FIRST_PAUSE_SECONDS * (2**attempt - 1))
        try:
            return await store.put(value, expected_revision)
        except Conflict:
            if fault is None:
                raise
            # What it lost to may be its own earlier write, which landed late.
        except _UNKNOWN_OUTCOME as error:
            fault = error
        try:
            found = await store.get()
        except _UNKNOWN_OUTCOME:
            continue
        if found.revision != expected_revision:
            if found.value == value:
                return found.revision
            raise Conflict("Another writer changed the state first, so this update was dropped.")
    raise StoreError(
        f"The director's state could not be confirmed as saved in {tries} tries. Check the "
        "database; the update is made again after the next turn."
    ) from fault
