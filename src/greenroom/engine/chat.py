"""One chat, as its player uses it."""

import dataclasses
import logging
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from greenroom.engine.advice import advice, unused_books
from greenroom.engine.backstage import Backstage
from greenroom.engine.exporting import ChatFormat, ExportedFile, export_chat
from greenroom.engine.failures import reason_for
from greenroom.engine.opening import Order
from greenroom.engine.running import TurnRun
from greenroom.engine.validation import message_text
from greenroom.errors import InvalidInput
from greenroom.slots.settings import ChatSettings
from greenroom.store import chats, forks, messages, tree, turns
from greenroom.store.chats import ChatRow
from greenroom.store.messages import Details
from greenroom.transcript.messages import Message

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
    def of(cls, chat: ChatRow) -> ChatInfo:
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


class Chat(Backstage):
    """A handle. It holds no state, so any number may exist for one chat."""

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

    async def fork(self, message: str | None = None, *, title: str | None = None) -> Chat:
        """A new chat with the story up to that message, or up to the leaf."""

        def write(db: sa.Connection, chat: ChatRow) -> ChatRow:
            at = message or chat.leaf_id
            fork = forks.fork(db, chat, messages.get(db, chat.id, at) if at else None, chat.title)
            return self._setup.change(db, fork.id, title or f"{chat.title} (fork)", {})

        fork = await self._write(write)
        self._catch_up.changed(fork, messages.END)
        return Chat(fork.id, self._setup, self._door, self._catch_up)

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
