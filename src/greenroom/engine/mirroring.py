"""A copy of a chat whose master is an app's own message store, addressed by that app's ids."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from greenroom.engine.chat import Chat
from greenroom.engine.room import Greenroom
from greenroom.engine.validation import message_text
from greenroom.errors import InvalidInput, NotFound, StoreError, TooLarge
from greenroom.store import chats, external_ids, messages, tree
from greenroom.store.chats import ChatRow
from greenroom.transcript.messages import Message, NewMessage

MAX_ID_CHARACTERS = 255
MAX_APPENDED = 1_000
LUMP = 8
"""More messages than this at once are an import, whose backfill has to be confirmed."""

_MOST_UNNAMED = 50


def checked_id(name: str) -> str:
    if not (0 < len(name) <= MAX_ID_CHARACTERS and name.isprintable() and "/" not in name):
        raise InvalidInput(
            f"An id of your own has 1 to {MAX_ID_CHARACTERS} printable characters, and no slash."
        )
    return name


class Mirror:
    """Each call may be repeated: the second time changes nothing. None calls a model."""

    def __init__(self, room: Greenroom, name: str) -> None:
        self._room, self._name = room, checked_id(name)
        self._services, self._store = room.setup.services, room.setup.services.store

    async def open(
        self,
        character: str | None = None,
        *,
        story: str | None = None,
        title: str | None = None,
        **settings: Any,
    ) -> Chat:
        """Starts the chat as `start_chat` does, unless it exists."""

        def write(db: sa.Connection) -> ChatRow:
            if (chat := self._find(db)) is None:
                chat = self._room.setup.start(db, character, story, title, settings)
                chats.update(db, chat, external_id=self._name)
            return chat

        try:
            return await self._room.chat((await self._store.write(write)).id)
        except StoreError:
            # Another server may have taken the name in the same moment.
            return await self._room.chat((await self._store.write(write)).id)

    async def chat(self) -> Chat:
        return await self._room.chat((await self._store.read(self._get)).id)

    async def append(self, new: Sequence[NewMessage]) -> list[Message]:
        """All or none. Gives each as it is stored; one whose id is known is left as it is."""
        if len(new) > MAX_APPENDED:
            raise TooLarge(f"Append at most {MAX_APPENDED:,} messages at once.")
        names = [checked_id(message.external_id or "") for message in new]
        new = [replace(message, text=message_text(message.text)) for message in new]

        def read(db: sa.Connection) -> tuple[ChatRow, set[str]]:
            chat = self._get(db)
            known = external_ids.message_ids(db, chat.id, names)
            ours = {(message.role, message.text) for message in _unnamed(db, chat)}
            fresh = (message for message in new if message.external_id not in known)
            return chat, {m.text for m in fresh if (m.role, m.text) not in ours}

        chat, unchecked = await self._store.read(read)
        texts = await self._services.gates.check_all(unchecked, chat.id, chat.owner)
        gated = [replace(message, text=texts.get(message.text, message.text)) for message in new]
        chat, moved, stored = await self._store.write(self._append, gated, names)
        if moved is not None:
            self._room.catch_up.changed(chat, moved, new_leaf=True)
        return stored

    async def edit(
        self, message: str, text: str | None = None, *, hidden: bool | None = None
    ) -> Message:
        if (ours := await self._store.read(self._our_id, message)) is None:
            raise NotFound(
                f"This chat has no message of yours called {message!r}. Append it first."
            )
        return await (await self.chat()).edit(ours, text, hidden=hidden)

    async def delete_message(self, message: str) -> None:
        if ours := await self._store.read(self._our_id, message):
            await (await self.chat()).delete_message(ours)

    async def delete(self) -> None:
        if chat := await self._store.read(self._find):
            await (await self._room.chat(chat.id)).delete()

    def _append(
        self, db: sa.Connection, new: list[NewMessage], names: list[str]
    ) -> tuple[ChatRow, int | None, list[Message]]:
        """Also gives the first position that changed."""
        chat = self._get(db, lock=True)
        ids = external_ids.message_ids(db, chat.id, names)
        play = self._services.play(db, chat, None, [])
        speakers = {"user": play.persona.name, "assistant": play.card.speaker}
        unnamed, revision, placed = _unnamed(db, chat), chat.revision, []
        for name, message in zip(names, new, strict=True):
            if name not in ids:
                named = replace(message, name=message.name or speakers[message.role])
                placed.append(_place(db, chat, named, unnamed))
                ids[name] = placed[-1].id
        if len(placed) > LUMP:
            self._room.setup.mark_backlog(db, chat)
        elif placed:
            chats.update(db, chat, started=True)
        stored = messages.by_ids(db, chat.id, ids.values())
        moved = placed[0].position if chat.revision != revision else None
        return chat, moved, [stored[ids[name]] for name in names]

    def _find(self, db: sa.Connection, *, lock: bool = False) -> ChatRow | None:
        return external_ids.chat(db, self._room.setup.owner, self._name, lock=lock)

    def _get(self, db: sa.Connection, *, lock: bool = False) -> ChatRow:
        if (chat := self._find(db, lock=lock)) is None:
            raise NotFound(f"There is no chat of yours called {self._name!r}. Open it first.")
        return chat

    def _our_id(self, db: sa.Connection, message: str) -> str | None:
        return external_ids.message_ids(db, self._get(db).id, [checked_id(message)]).get(message)


def _unnamed(db: sa.Connection, chat: ChatRow) -> list[Message]:
    """What was written here since the app's last message: a greeting, or a turn that it played."""
    newest = messages.newest(db, chat.id, _MOST_UNNAMED)
    named = external_ids.named(db, chat.id, [message.id for message in newest])
    start = max((at + 1 for at, message in enumerate(newest) if message.id in named), default=0)
    return newest[start:]


def _place(db: sa.Connection, chat: ChatRow, new: NewMessage, unnamed: list[Message]) -> Message:
    """A message that we have already only gets its id. `unnamed` loses what is passed."""
    same = next((m for m in unnamed if (m.role, m.text) == (new.role, new.text)), None)
    if same is None and unnamed and new.role == unnamed[-1].role == "assistant":
        # The app kept another swipe than our newest, or changed the reply's words.
        swipes = messages.children(db, chat.id, unnamed[-1].parent)
        named = external_ids.named(db, chat.id, [swipe.id for swipe in swipes])
        free = (swipe for swipe in swipes if swipe.role == new.role and swipe.id not in named)
        same = next((swipe for swipe in free if swipe.text == new.text), None)
        tree.select(db, chat, same or messages.find(db, chat.id, unnamed[-1].parent))
    unnamed[:] = [m for m in unnamed if same and m.position > same.position]
    if same is None:
        return tree.add(db, chat, messages.find(db, chat.id, chat.leaf_id), new)
    tree.amend(db, chat, same.id, external_id=new.external_id)
    return same
