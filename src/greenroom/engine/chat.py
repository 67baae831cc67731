"""One chat, as its player uses it."""

import asyncio
import dataclasses
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import sqlalchemy as sa

from greenroom.engine import receipts
from greenroom.engine.advice import advice, unused_books
from greenroom.engine.catch_up import CatchUp
from greenroom.engine.correcting import CollectionInfo, Derived
from greenroom.engine.exporting import ChatFormat, ExportedFile, export_chat
from greenroom.engine.failures import reason_for
from greenroom.engine.opening import Order
from greenroom.engine.previews import preview_lore
from greenroom.engine.receipts import Receipt
from greenroom.engine.running import TurnRun
from greenroom.engine.setup import ChatSetup
from greenroom.engine.stage_door import StageDoor
from greenroom.engine.validation import message_text
from greenroom.errors import InvalidInput, NotFound
from greenroom.memory.module import Hit, Memory
from greenroom.slots.module import Quote
from greenroom.slots.play import Play
from greenroom.slots.settings import ChatSettings
from greenroom.slots.turn import Choice
from greenroom.store import chats, forks, ledger, messages, tree, turns
from greenroom.store.chats import ChatRow
from greenroom.store.ledger import Spent
from greenroom.store.messages import Details
from greenroom.story.module import StoryMode
from greenroom.transcript.messages import Message
from greenroom.worldbook.report import LoreReport
from greenroom.worldbook.scan import EntryId

T = TypeVar("T")

_log = logging.getLogger(__name__)

MAX_PAGE = 1_000


@dataclass(frozen=True, slots=True)
class ChatInfo:
    id: str
    title: str
    character: str | None
    character_name: str
    story: str | None
    settings: ChatSettings
    length: int
    """The messages on the kept path."""
    leaf: str | None
    forked_from: str | None
    created: float
    updated: float
    cursor: str
    """Pass it as `after` to list the chats that follow this one."""

    @classmethod
    def of(cls, chat: ChatRow) -> "ChatInfo":
        return cls(
            id=chat.id,
            title=chat.title,
            character=chat.character_id,
            character_name=chat.character_name,
            story=chat.story_id,
            settings=ChatSettings.model_validate(chat.settings),
            length=chat.length,
            leaf=chat.leaf_id,
            forked_from=chat.forked_from,
            created=chat.created,
            updated=chat.updated,
            cursor=chats.cursor(chat),
        )


@dataclass(frozen=True, slots=True)
class Branch:
    message: Message
    kept: bool
    played_on: bool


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


class Chat:
    """A handle. It holds no state, so any number may exist for one chat."""

    def __init__(self, chat_id: str, setup: ChatSetup, door: StageDoor, catch_up: CatchUp) -> None:
        self.id = chat_id
        self._setup, self._door, self._catch_up = setup, door, catch_up
        self._services, self._owner, self._store = setup.services, setup.owner, setup.services.store

    # Turns. With a `key`, repeating a call gives the first call's result.

    def send(self, text: str, *, key: str | None = None) -> TurnRun:
        return self.start(Order("send", message_text(text), key=key))

    def choose(self, choice: str, *, key: str | None = None) -> TurnRun:
        """Plays one of `choices`, by its id."""
        return self.start(Order("send", choice=choice, key=key))

    def regenerate(self, *, key: str | None = None) -> TurnRun:
        """Adds a swipe to the last reply, or answers a message that has none."""
        return self.start(Order("regenerate", key=key))

    def edit_and_regenerate(self, message: str, text: str, *, key: str | None = None) -> TurnRun:
        """Answers a new wording of a player's message. The old one stays, as a swipe."""
        return self.start(Order("regenerate", message_text(text), message=message, key=key))

    def continue_reply(self, *, key: str | None = None) -> TurnRun:
        return self.start(Order("continue", key=key))

    def impersonate(self) -> TurnRun:
        """Drafts the player's next line. Nothing is added to the chat."""
        return self.start(Order("impersonate"))

    @property
    def running(self) -> TurnRun | None:
        return self._door.running(self.id)

    async def stop(self) -> None:
        """Ends the turn in progress, if any. The text so far is kept, marked incomplete."""

        def flag(db: sa.Connection, chat: ChatRow) -> None:
            turn = turns.find(db, chat.id, chat.turn_id)
            if turn and turn.status == "running":  # In another process.
                turns.update(db, chat.id, turn.id, stop=True)

        if self.running:
            await self._door.finish(self.id, stop=True)
        else:
            await self._write(flag)

    # The transcript.

    async def messages(self, *, limit: int = 100, before: str | None = None) -> list[Message]:
        """The end of the kept path, or of the part before a message; oldest first."""
        return await self._read(lambda db, chat: self._page(db, limit, before))

    async def page(
        self, *, limit: int = 100, before: str | None = None, after: str | None = None
    ) -> list[tuple[Message, Details]]:
        """As `messages`, with swipes, reasoning and raw output. `after` pages forwards."""

        def read(db: sa.Connection, chat: ChatRow) -> list[tuple[Message, Details]]:
            page = self._page(db, limit, before, after)
            return list(zip(page, self._details(db, chat, page), strict=True))

        return await self._read(read)

    async def message(self, message: str) -> tuple[Message, Details]:
        """Any message, kept or not."""

        def read(db: sa.Connection, chat: ChatRow) -> tuple[Message, Details]:
            found = messages.get(db, chat.id, message)
            return found, self._details(db, chat, [found])[0]

        return await self._read(read)

    async def find(self, words: str, *, limit: int = 50) -> list[Message]:
        """Kept messages that hold those words, newest first."""
        return await self._read(
            lambda db, chat: messages.containing(db, chat.id, words, limit, messages.END)
        )

    async def branches(self, *, limit: int = 500) -> list[Branch]:
        """Every place where the story could go more than one way."""

        def read(db: sa.Connection, chat: ChatRow) -> list[Branch]:
            return [
                Branch(
                    message,
                    kept=messages.is_kept(db, chat.id, message.id, message.position),
                    played_on=bool(messages.children(db, chat.id, message.id)),
                )
                for message in messages.branch_points(db, chat.id, limit)
            ]

        return await self._read(read)

    async def edit(
        self, message: str, text: str | None = None, *, hidden: bool | None = None
    ) -> Message:
        """A hidden message stays in the chat and reaches no model."""
        values: dict[str, Any] = {} if hidden is None else {"hidden": hidden}
        if text is not None:
            gates = self._services.gates
            passed = await gates.check(message_text(text), "player", self.id, self._owner)
            values |= {"text": passed, "status": "complete"}
        if not values:
            raise InvalidInput("Give the message a new `text`, or say whether it is `hidden`.")

        def write(db: sa.Connection, chat: ChatRow) -> tuple[int, Message]:
            edited = tree.edit(db, chat, messages.get(db, chat.id, message), **values)
            return edited.position, edited

        return await self._alter(write)

    async def delete_message(self, message: str) -> None:
        """Removes that one message for good. What followed it stays."""

        def write(db: sa.Connection, chat: ChatRow) -> tuple[int, None]:
            doomed = messages.get(db, chat.id, message)
            tree.delete(db, chat, doomed)
            return doomed.position, None

        await self._alter(write)
        await self._store.scrub()

    async def select(self, message: str, *, follow: bool = False) -> Message:
        """Makes it the kept leaf. With `follow`, goes on to the newest message after it."""

        def write(db: sa.Connection, chat: ChatRow) -> tuple[int, Message]:
            leaf = messages.get(db, chat.id, message)
            leaf = tree.newest_leaf(db, chat, leaf) if follow else leaf
            return tree.select(db, chat, leaf), leaf

        return await self._alter(write)

    async def rewind(self, turns: int = 1) -> None:
        """Takes back the player's last messages and their replies. They stay in the tree."""

        def write(db: sa.Connection, chat: ChatRow) -> tuple[int, None]:
            oldest = messages.by_player(db, chat.id, back=turns) if turns > 0 else None
            if oldest is None:
                raise InvalidInput(f"The chat does not have {turns} turn(s) to take back.")
            return tree.select(db, chat, messages.find(db, chat.id, oldest.parent)), None

        await self._alter(write)

    async def fork(self, message: str | None = None, *, title: str | None = None) -> "Chat":
        """A new chat with the story up to that message, or up to the leaf."""

        def write(db: sa.Connection, chat: ChatRow) -> ChatRow:
            at = message or chat.leaf_id
            fork = forks.fork(db, chat, messages.get(db, chat.id, at) if at else None, chat.title)
            return self._setup.change(db, fork.id, title or f"{chat.title} (fork)", {})

        return Chat((await self._write(write)).id, self._setup, self._door, self._catch_up)

    # The chat itself.

    async def info(self) -> ChatInfo:
        return ChatInfo.of(await self._read(lambda db, chat: chat))

    async def configure(self, *, title: str | None = None, **settings: Any) -> ChatInfo:
        """Takes `character` or any field of `ChatSettings`. `persona` may be a persona's id."""
        chat = await self._store.write(self._setup.change, self.id, title, settings)
        self._catch_up.changed(chat, 0 if "scenario" in settings else messages.END)
        return ChatInfo.of(chat)

    async def advice(self) -> list[str]:
        """What to know before playing, such as that the card is too large for the model."""
        play = await self.play()
        info = await play.actor.info()
        return advice(play, self._services.scenarios, info, await play.budget())

    async def unused_books(self) -> list[str]:
        """The part of `advice` that needs no model."""
        return unused_books(await self.play(), self._services.scenarios)

    async def export(self, format: ChatFormat = "jsonl") -> ExportedFile:
        borrowed = (await self.play()).borrowed
        return await self._store.read(export_chat, self._owner, self.id, format, borrowed)

    async def delete(self) -> None:
        await self._door.finish(self.id, stop=True)
        await self._catch_up.forget(self.id)
        play = await self.play()
        scenario = self._services.scenarios.find(play.settings.scenario)
        for module in scenario.modules if scenario else ():
            try:
                await module.forget(play)
            except Exception as error:  # noqa: BLE001 (another service must not block a delete)
                _log.warning(
                    "%s did not forget chat %s: %s", module.name, self.id, reason_for(error)
                )
        await self._write(chats.delete)
        await self._store.scrub()

    # Backstage.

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
        scenario = self._services.scenarios.get((await self.info()).settings.scenario)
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

    async def play(self) -> Play:
        """The chat as its modules see it. For reading and correcting, not for helper calls."""
        return await self._store.read(self._services.snapshot, self._owner, self.id, [])

    def start(self, order: Order) -> TurnRun:
        """What all the kinds of turn come to."""
        return self._door.start(self._owner, self.id, order)

    def _page(
        self, db: sa.Connection, limit: int, before: str | None, after: str | None = None
    ) -> list[Message]:
        def position(message: str) -> int:
            edge = messages.get(db, self.id, message)
            if not messages.is_kept(db, self.id, edge.id, edge.position):
                raise InvalidInput("That message is not on the kept path. List them afresh.")
            return edge.position

        if not 1 <= limit <= MAX_PAGE:
            raise InvalidInput(f"`limit` must be from 1 to {MAX_PAGE:,}. Page on with `before`.")
        last = messages.END if before is None else position(before) - 1
        if after is None:
            return messages.newest(db, self.id, limit, last=last)
        return messages.oldest(db, self.id, limit, position(after) + 1, last)

    def _details(self, db: sa.Connection, chat: ChatRow, page: list[Message]) -> list[Details]:
        found = messages.details(db, chat.id, page)
        if self._services.play(db, chat, None, []).borrowed:
            return [dataclasses.replace(details, raw="") for details in found]
        return found

    async def _read(self, query: Callable[[sa.Connection, ChatRow], T]) -> T:
        return await self._store.read(lambda db: query(db, chats.get(db, self._owner, self.id)))

    async def _write(self, query: Callable[[sa.Connection, ChatRow], T]) -> T:
        return await self._store.write(
            lambda db: query(db, chats.get(db, self._owner, self.id, lock=True))
        )

    async def _alter(self, change: Callable[[sa.Connection, ChatRow], tuple[int, T]]) -> T:
        """`change` gives the first position that it touched, and its result."""
        revision, (position, result), chat = await self._write(
            lambda db, chat: (chat.revision, change(db, chat), chat)
        )
        self._catch_up.changed(chat, position, new_leaf=chat.revision != revision)
        return result
