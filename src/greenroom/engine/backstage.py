"""What lies behind a chat: receipts, derived state and background work."""

import asyncio
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from greenroom.engine import receipts
from greenroom.engine.chat_handle import ChatHandle
from greenroom.engine.correcting import CollectionInfo, Derived
from greenroom.engine.failures import reason_for
from greenroom.engine.previews import preview_lore
from greenroom.engine.receipts import Receipt
from greenroom.errors import NotFound
from greenroom.memory.module import Hit, Memory
from greenroom.slots.module import Quote
from greenroom.slots.turn import Choice
from greenroom.store import chats, ledger, messages
from greenroom.store.chats import ChatRow
from greenroom.store.ledger import Spent
from greenroom.story.module import StoryMode
from greenroom.worldbook.report import LoreReport
from greenroom.worldbook.scan import EntryId


@dataclass(frozen=True, slots=True)
class Background:
    running: list[str]
    failures: dict[str, str]
    """By chore: why its last try failed. It is tried again after the next turn, or by `wait`."""


@dataclass(frozen=True, slots=True)
class Backfill:
    calls: int
    tokens: int
    """What catching up on the chat's whole past is expected to take."""
    allowance: int
    """The calls that may still be made without confirming."""
    confirmed: bool


class Backstage(ChatHandle):
    """These are methods of every `Chat`."""

    async def receipt(self, turn: str | None = None, *, text: bool = False) -> Receipt:
        """Of a turn, or of the newest. With `text`, it holds the exact prompt."""

        def read(db: sa.Connection, chat: ChatRow) -> Receipt:
            if (wanted := turn or chat.turn_id) is None:
                raise NotFound("This chat has no receipt yet. Play a turn first.")
            if text:
                self._services.play(db, chat, None, []).check_author("The prompt's text")
            return receipts.read(db, chat.id, wanted, text=text)

        return await self._read(read)

    async def spent(self) -> list[Spent]:
        """The chat's calls and tokens, by purpose and model."""
        return await self._read(lambda db, chat: ledger.totals(db, chat.id))

    async def lore(self, text: str = "", *, entry: EntryId | None = None) -> LoreReport:
        """What would fire if the player sent `text` now, and why; and why `entry` would not."""
        play = await self.play()
        play.check_author("The lore")
        return await preview_lore(self._services, play, text, entry)

    async def recall(self, query: str, *, limit: int = 10) -> list[Hit]:
        """Searches all that was kept, as a turn does. Single messages, best first."""
        play, scenarios = await self.play(), self._services.scenarios
        memory = scenarios.get(play.settings.scenario).module(Memory)
        return await (memory or scenarios.mounts.memory).search(play, query, limit)

    async def shadow_report(self) -> dict[str, Any]:
        """How the hooks' recall and the built-in recall have differed."""
        play = await self.play()
        return await self._services.module(play, Memory).shadow_report(play)

    async def author_view(self) -> dict[str, Any]:
        """All of a story's world and narrative, secrets included."""
        play = await self.play()
        play.check_author("The author's view")
        return await self._services.module(play, StoryMode).author_view(play)

    async def state(self) -> dict[str, Any]:
        """All that is derived on the kept path and that the player may see, by module."""
        play = await self.play()
        state = {}
        for module in self._services.scenarios.get(play.settings.scenario).modules:
            try:
                state[module.name] = await module.state(play)
            except Exception as error:  # noqa: BLE001 (one damaged record must not hide the rest)
                state[module.name] = {"error": reason_for(error)}
        return {name: shown for name, shown in state.items() if shown is not None}

    def derived(self, collection: str) -> Derived:
        """One collection in `state`, to read, correct, pin, add to or delete from."""
        return Derived(collection, self.play, self._services, self._catch_up)

    async def collections(self) -> list[CollectionInfo]:
        """What `derived` offers in this chat's scenario."""
        scenario = self._services.scenarios.get((await self.play()).settings.scenario)
        return [
            CollectionInfo(found.name, module.name, found.can_add, found.fields.model_json_schema())
            for module in scenario.modules
            for found in module.collections
        ]

    async def choices(self) -> list[Choice]:
        """What the player may pick now, in place of writing."""
        return await self._services.choices(await self.play())

    async def wait(self) -> Background:
        """Starts the background work that is due, and returns when it is done or has failed."""
        await self._door.finish(self.id, stop=False)
        await self._write(lambda db, chat: chats.update(db, chat, started=True))
        await self._catch_up.wait(self._owner, self.id)
        return await self.background()

    async def background(self) -> Background:
        failures = await self._read(lambda db, chat: chat.failures)
        return Background(await self._catch_up.at_work(self.id), failures)

    async def backfill(self) -> Backfill:
        """A quote for catching up on an imported past."""
        play = await self.play()
        chores = self._services.scenarios.get(play.settings.scenario).chores
        quote = sum(await asyncio.gather(*(chore.backlog(play) for chore in chores)), Quote())
        chat = play.chat
        return Backfill(quote.calls, quote.tokens, chat.backfill_calls, chat.backfill_confirmed)

    async def allow_backfill(self, confirmed: bool = True) -> Backfill:
        """Confirms the quote or, with False, pauses the backfill after the call in progress."""

        def write(db: sa.Connection, chat: ChatRow) -> tuple[int, None]:
            values = {"started": True} if confirmed else {"backfill_calls": 0}
            chats.update(db, chat, backfill_confirmed=confirmed, behind=True, **values)
            return messages.END, None

        await self._alter(write)
        return await self.backfill()
