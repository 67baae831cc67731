"""Keeps one hook or service up with the kept path."""

import time
from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import Any

import sqlalchemy as sa

from greenroom.memory.remote.calling import Caller, name_of
from greenroom.memory.remote.outbox import Delivery, Outbox, Retraction
from greenroom.memory.settings import Endpoint, Event, Hook
from greenroom.slots.module import Job, Quote
from greenroom.slots.play import Play
from greenroom.store.path import KeptPath
from greenroom.transcript.messages import Message

Describe = Callable[[KeptPath, Play, list[Message]], Event]

_RETRACTED_AT_ONCE = 200


def envelope(event: str, play: Play) -> Event:
    """What every event begins with."""
    return {
        "event": event,
        "chat": play.chat.id,
        "forked_from": play.chat.forked_from,
        "owner": play.chat.owner,
        "character": play.card.speaker,
        "player": play.persona.name,
    }


def on_the_wire(messages: Sequence[Message]) -> list[dict[str, Any]]:
    return [
        {"id": m.id, "role": m.role, "name": m.name, "text": m.text, "time": m.created}
        for m in messages
    ]


def _address(hook: Hook) -> str:
    return name_of(hook) + ((hook.url.path or "") if isinstance(hook, Endpoint) else "")


class Courier:
    priority = 3

    def __init__(
        self,
        receivers: Sequence[Hook],
        number: int,
        describe: Describe,
        caller: Caller,
        seconds: float,
    ) -> None:
        """It serves the receiver with that number. `describe` makes an exchange's event."""
        self._hook = receivers[number]
        self._describe, self._caller, self._seconds = describe, caller, seconds
        self.name = f"memory delivery {number + 1}" if number else "memory delivery"
        # A receiver keeps its deliveries when the list is reordered or its key is changed.
        *earlier, address = map(_address, receivers[: number + 1])
        self._target = sha256(f"{address} {earlier.count(address)}".encode()).hexdigest()[:16]

    async def next_job(self, play: Play) -> Job | None:
        def look(box: Outbox) -> str | None:
            due = box.head.retractions or not box.is_current(past_tip=False) or box.has_more()
            return f"{box.chat.revision}:{box.version()}" if due else None

        version = await self._read(play, look)
        if version is None:
            return None
        last = play.tip.position if play.tip else 0
        return Job(version, lambda: self._deliver(play), last, calls_model=False)

    async def backlog(self, play: Play) -> Quote:
        """The receiver may call a model of its own for each exchange."""
        return Quote(calls=await self._read(play, Outbox.held_messages) // 2)

    async def retract(self, play: Play, seconds: float, *, past_tip: bool) -> None:
        """Returns only once the receiver holds nothing that was dropped."""
        deadline = time.monotonic() + seconds
        current, owed = await self._read(
            play, lambda box: (box.is_current(past_tip=past_tip), box.head.retractions)
        )
        if not current:
            owed = await self._write(play, lambda box: box.reconcile(past_tip=past_tip))
        for start in range(0, len(owed), _RETRACTED_AT_ONCE):
            left = max(deadline - time.monotonic(), 0)
            await self._send_retractions(play, owed[start : start + _RETRACTED_AT_ONCE], left)

    async def forget(self, play: Play, seconds: float) -> None:
        await self._caller.tell(self._hook, envelope("forget", play), seconds)

    async def state(self, play: Play) -> dict[str, Any]:
        def read(box: Outbox) -> dict[str, Any]:
            return {
                "to": name_of(self._hook),
                "behind": box.has_more() or not box.is_current(past_tip=False),
                "retractions_owed": len(box.head.retractions),
                "held_messages": box.held_messages(),
            }

        return await self._read(play, read)

    async def _send_retractions(self, play: Play, batch: list[Retraction], seconds: float) -> None:
        event = {**envelope("retract", play), "deliveries": [r.model_dump() for r in batch]}
        await self._caller.tell(self._hook, event, seconds)
        await self._write(play.up_to(None), lambda box: box.acknowledge(None, batch))

    async def _deliver(self, play: Play) -> None:
        def take(box: Outbox) -> tuple[Delivery, Event] | None:
            if box.chat.revision != play.chat.revision:
                return None  # A turn may have begun that replaces the reply.
            box.reconcile(past_tip=False)
            if box.head.retractions or (taken := box.next_delivery()) is None:
                return None
            delivery, messages = taken
            event = self._describe(box.path, play, messages)
            return delivery, {**event, "key": delivery.key, "messages": on_the_wire(messages)}

        await self.retract(play, self._seconds, past_tip=False)
        if taken := await self._write(play, take):
            delivery, event = taken
            await self._caller.tell(self._hook, event, self._seconds)
            await self._write(play.up_to(None), lambda box: box.acknowledge(delivery, ()))

    async def _read[T](self, play: Play, query: Callable[[Outbox], T]) -> T:
        return await play.store.read(lambda db: query(self._outbox(db, play, lock=False)))

    async def _write[T](self, play: Play, change: Callable[[Outbox], T]) -> T:
        return await play.store.write(lambda db: change(self._outbox(db, play, lock=True)))

    def _outbox(self, db: sa.Connection, play: Play, *, lock: bool) -> Outbox:
        return Outbox(db, play.chat.owner, play.chat.id, self._target, play.tip, lock=lock)
