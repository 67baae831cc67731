"""Answers a front end's request: recognise the chat, bring it into step, and play a turn."""

import asyncio
from dataclasses import replace
from weakref import WeakValueDictionary

import sqlalchemy as sa

from greenroom.engine.front_ends import briefing, housing, side_calls, turns
from greenroom.engine.front_ends.asking import Answer, Ask, Listener
from greenroom.engine.front_ends.casting import Casting, cast
from greenroom.engine.front_ends.lines import digest_of
from greenroom.engine.front_ends.matching import Match
from greenroom.engine.front_ends.reading import Sent, read_request
from greenroom.engine.front_ends.recognising import recognise
from greenroom.engine.front_ends.syncing import new_texts, sync
from greenroom.engine.mirroring import checked_id
from greenroom.engine.opening import Brief, turn_in_progress
from greenroom.engine.room import Greenroom
from greenroom.engine.validation import message_text
from greenroom.errors import InvalidInput
from greenroom.store import chats, external_ids, fingerprints
from greenroom.store import turns as stored_turns
from greenroom.store.chats import ChatRow
from greenroom.store.messages import END
from greenroom.transcript.ids import new_id

_POLL_SECONDS = 0.1
_READ_IN_PLACE = 200_000

_locks = WeakValueDictionary[tuple[object, ...], asyncio.Lock]()


async def answer(room: Greenroom, ask: Ask, listen: Listener) -> list[Answer]:
    """Cancelling it stops the reply, whose text so far is kept."""
    casting = await cast(room, ask.model)
    if not any(message.text.strip() for message in ask.messages):
        raise InvalidInput("`messages` holds no text. Send at least one message with some.")
    if ask.chat is not None:
        checked_id(ask.chat)
    sent = await _read(ask)
    info = await room.models.actor.info()
    if ask.reply_tokens and info.window:  # A front end knows nothing of the real model's window.
        ask = replace(ask, reply_tokens=min(ask.reply_tokens, info.window // 2))
    if sent.wish == "side_call" or ask.schema is not None:
        return await side_calls.pass_on(room, ask, listen)
    return await _Visit(room, ask, sent, casting, can_prefill=info.can_prefill).play(listen)


async def _read(ask: Ask) -> Sent:
    def read() -> Sent:
        named = ask.chat is not None
        return read_request(ask.messages, streamed=ask.streamed, stated=ask.kind, named=named)

    small = sum(len(message.text) + 100 for message in ask.messages) < _READ_IN_PLACE
    return read() if small else await asyncio.to_thread(read)


class _Visit:
    def __init__(
        self, room: Greenroom, ask: Ask, sent: Sent, casting: Casting, *, can_prefill: bool
    ) -> None:
        self._room, self._ask, self._sent, self._casting = room, ask, sent, casting
        self._services, self._owner = room.setup.services, room.setup.owner
        self._can_prefill = can_prefill
        self._new_chat_id = new_id()
        self._player = ask.player and digest_of(ascii(ask.player))

    async def play(self, listen: Listener) -> list[Answer]:
        """One request at a time in each chat. One that had to wait looks at the chat afresh."""
        while True:
            match, busy = await self._services.store.read(self._recognise)
            lock = self._lock(match.chat.id if match.chat else None)
            waited = lock.locked()
            async with lock, self._lock(self._new_chat_id):
                if match.chat and self._room.door.running(match.chat.id):
                    await self._room.door.finish(match.chat.id, stop=False)
                elif busy and not waited:
                    await asyncio.sleep(_POLL_SECONDS)
                elif not waited and (cue := await self._bring_into_step(match)):
                    return await turns.play(self._room, cue, listen)

    def _lock(self, chat_id: str | None) -> asyncio.Lock:
        """A chat that does not exist yet is known by its name, or by its history."""
        what = chat_id or self._ask.chat or tuple(line.digest for line in self._sent.history[-4:])
        return _locks.setdefault(
            (self._services.store, self._owner, self._player, what), asyncio.Lock()
        )

    def _recognise(self, db: sa.Connection) -> tuple[Match, bool]:
        """Also whether a turn is in progress there, perhaps on another server."""
        name, story = self._ask.chat, self._casting.story
        match = recognise(db, self._owner, self._sent, name, story, self._player)
        return match, bool(match.chat and turn_in_progress(db, match.chat))

    async def _bring_into_step(self, match: Match) -> turns.Cue | None:
        """None where the chat has changed since it was read."""
        gates = self._services.gates
        chat_id = match.chat.id if match.chat else self._new_chat_id
        texts = [*map(message_text, new_texts(match)), *briefing.instructions(match.sent)]
        gated = await gates.check_all(texts, chat_id, self._owner)
        match = replace(match, sent=briefing.with_instructions(match.sent, gated))
        # Once the write has begun, what must follow it is done even if the front end hangs up.
        return await asyncio.shield(self._write_and_tell(match, gated))

    async def _write_and_tell(self, match: Match, gated: dict[str, str]) -> turns.Cue | None:
        cue = await self._services.store.write(self._write, match, gated)
        # New lines alone cancel nothing, and their turn ends by waking the background work.
        if cue and cue.synced.changed_from < END:
            self._room.catch_up.changed(cue.synced.chat, cue.synced.changed_from, new_leaf=True)
        return cue

    def _write(self, db: sa.Connection, match: Match, gated: dict[str, str]) -> turns.Cue | None:
        setup, ask, sent = self._room.setup, self._ask, match.sent
        if match.chat:
            chat = chats.find(db, self._owner, match.chat.id, lock=True)
            if chat is None or _state(chat) != _state(match.chat):
                return None
        elif ask.chat and external_ids.chat(db, self._owner, ask.chat):
            return None
        else:
            chat = housing.new_chat(db, setup, self._new_chat_id, ask.chat, sent, self._casting)
        chat = housing.furnish(db, setup, chat, sent, self._casting)
        synced = sync(db, setup, chat, match, gated)
        if self._player:
            fingerprints.note_player(db, chat, synced.tip.id, self._player)
        earlier = stored_turns.by_key(db, chat.id, ask.key) if ask.key else None
        if earlier and earlier.input_id != synced.tip.id:
            raise InvalidInput(
                "That Idempotency-Key was already used for another history. Use a new key for "
                "each new request."
            )
        play = self._services.play(db, chat, None, [])
        brief = Brief(
            briefing.templates_for(sent, play, can_prefill=self._can_prefill),
            ask.samplers.over(play.settings.samplers),
            ask.reply_tokens or play.settings.reply_tokens,
            ask.stop,
            prefill=sent.prefill if self._can_prefill else "",
        )
        return turns.Cue(ask, sent, synced, brief)


def _state(chat: ChatRow) -> tuple[int, ...]:
    return chat.revision, chat.edits, chat.numbered
