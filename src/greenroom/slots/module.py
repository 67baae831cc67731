"""What a module can do: fill the slots of a turn, and catch up in the background."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from pydantic import BaseModel

from greenroom.slots.play import Play
from greenroom.slots.turn import Choice, Turn
from greenroom.transcript.corrections import Item


@dataclass(frozen=True, slots=True)
class Job:
    """One small step of catching up. It stores its result with `Play.save`."""

    key: str
    """The same for the same work, so that the engine can tell when it makes no progress."""
    run: Callable[[], Awaitable[object]]
    last: int
    """The position of the newest text that it reads. A swipe or edit up to there cancels it."""
    calls_model: bool = True
    """Such a job gives way to the Actor, and stops at the daily cap."""
    backfill: bool = False
    """It works off an import's backlog, so its calls come out of the chat's allowance."""


@dataclass(frozen=True, slots=True)
class Quote:
    """What some work is expected to cost."""

    calls: int = 0
    tokens: int = 0

    def __add__(self, other: Quote) -> Quote:
        return Quote(self.calls + other.calls, self.tokens + other.tokens)


class Chore(Protocol):
    """Compares the kept path with the records that exist. It holds no queue."""

    name: str
    priority: int
    """Where chores share a local model, the lowest goes first."""

    async def next_job(self, play: Play) -> Job | None:
        """The most useful thing that is missing; backfill only if `play.may_backfill`."""

    async def backlog(self, play: Play) -> Quote:
        """The model calls that are still missing up to `play.chat.backlog_through`."""


class Collection:
    """Derived items that the player can read and correct. Its name is unique among modules."""

    name: str
    fields: type[BaseModel]
    """What the player may set on an item."""
    can_add = False

    async def items(self, play: Play) -> list[Item]:
        """Those on the kept path, under `overlay` with `KeptPath.corrections(name)`."""
        raise NotImplementedError

    async def find(self, play: Play, item_id: str) -> Item | None:
        return next((item for item in await self.items(play) if item["id"] == item_id), None)

    def check(self, fields: Item) -> None:
        """Raises `InvalidInput` for values that `fields` alone cannot rule out."""


class Module:
    """The phases run in this order. One that raises costs a warning, never the reply."""

    name: str
    chores: Sequence[Chore] = ()
    collections: Sequence[Collection] = ()
    quoting_kinds: tuple[str, ...] = ()
    """Its running records that may quote the chat. After a delete, only repaired ones are kept."""
    hidden_tags: tuple[str, ...] = ()
    """Blocks that it asks the Actor for. They stay in the raw output."""

    async def read_state(self, turn: Turn) -> None:
        """Add what is already known, and reserve room for what `recall` will add."""

    async def set_stage(self, turn: Turn) -> None:
        """Choose lore, or prepare Story's stage."""

    async def compact(self, turn: Turn) -> None:
        """Put a summary in place of older history. What still does not fit is then cut."""

    async def recall(self, turn: Turn) -> None:
        """Bring back what lies outside the window."""

    async def review(self, turn: Turn) -> None:
        """Take a last look at the whole prompt."""

    async def state(self, play: Play) -> Any:
        """All that it has derived and that the player may see, as JSON, or None."""

    async def choices(self, play: Play) -> list[Choice]:
        """What the player may pick now. It calls no model."""
        return []

    async def forget(self, play: Play) -> None:
        """The chat is about to be deleted: drop what is held of it outside the store."""

    async def close(self) -> None:
        """Release whatever it holds."""
