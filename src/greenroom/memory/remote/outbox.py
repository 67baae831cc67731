"""What one receiver has been sent of one chat, and what it is owed.

Nothing is queued when the player acts. `reconcile` compares the kept path with the deliveries, so
swipes, edits, rewinds, forks and crashes are one case, and each costs only what it changed.
"""

from collections.abc import Sequence
from hashlib import sha256

import sqlalchemy as sa
from pydantic import BaseModel

from greenroom.prompt.history import groups
from greenroom.store import chats, messages
from greenroom.store.messages import END
from greenroom.store.path import KeptPath
from greenroom.store.tables import deliveries
from greenroom.transcript.ids import new_id
from greenroom.transcript.messages import Message

_HEAD = -1
_MOST_MESSAGES = 16
_OURS = (deliveries.c.chat_id == sa.bindparam("chat"), deliveries.c.target == sa.bindparam("to"))
_AT = (*_OURS, deliveries.c.last == sa.bindparam("at"))
_FROM = sa.select(deliveries.c.data).where(*_OURS, deliveries.c.last >= sa.bindparam("at")).limit(1)
_OLDEST_FROM = _FROM.order_by(deliveries.c.last)
_NEWEST_FROM = _FROM.order_by(deliveries.c.last.desc())
_GET = sa.select(deliveries.c.data).where(*_AT)
_DELETE = sa.delete(deliveries).where(*_AT)


class Delivery(BaseModel):
    first: int
    last: int
    anchor: str
    """The message at `last`."""
    key: str | None = None
    """None while nothing of the span may have been sent."""
    messages: list[str] = []
    digest: str = ""


class Retraction(BaseModel):
    key: str
    messages: list[str]


class Head(BaseModel):
    edits: int
    """The chat's count of edits when it was last compared."""
    retractions: list[Retraction] = []
    unsent: list[int] = []
    """The `last` of deliveries that have not been acknowledged."""
    held: list[int] = []
    """The `last` of backlogs that wait for the player's consent."""


class Outbox:
    """Lives for one transaction. Only the methods that say so write."""

    def __init__(
        self,
        db: sa.Connection,
        owner: str,
        chat_id: str,
        target: str,
        tip: Message | None,
        *,
        lock: bool,
    ) -> None:
        self.chat = chats.get(db, owner, chat_id, lock=lock)
        self.path = KeptPath(db, chat_id, tip)
        self._db, self._key = db, {"chat": chat_id, "to": target}
        self._end = tip.position if tip else -1
        leaf = messages.find(db, chat_id, self.chat.leaf_id)
        self._whole_path = KeptPath(db, chat_id, leaf)
        # After a rewind to it, an incomplete reply no longer counts.
        self._unfinished = leaf.id if leaf and leaf.incomplete else None
        data = db.scalar(_GET, {**self._key, "at": _HEAD})
        self.head = Head.model_validate(data) if data else Head(edits=self.chat.edits)

    def is_current(self, *, past_tip: bool) -> bool:
        """Whether `reconcile` would find nothing."""
        newest = self._newest()
        dropped = newest is not None and self._is_dropped(newest, past_tip)
        return not dropped and self.head.edits == self.chat.edits

    def version(self) -> str:
        """It changes with any progress."""
        held = self._find(_GET, self.head.held[0]) if self.head.held else None
        return _hash((self.head, self._newest(), held))

    def reconcile(self, *, past_tip: bool) -> list[Retraction]:
        """Writes. With `past_tip`, a reply that is about to be replaced counts as dropped."""
        while (newest := self._newest()) and self._is_dropped(newest, past_tip):
            self._withdraw(newest)
            self._db.execute(_DELETE, {**self._key, "at": newest.last})
            self.head.held = [last for last in self.head.held if last != newest.last]
        for position in sorted(set(self.path.edited_since(self.head.edits))):
            sent = self._find(_OLDEST_FROM, position)
            if sent is None or sent.first > position or sent.last in self.head.held:
                continue
            now = self._whole_path.messages(sent.first, sent.last)
            if _digest(now) != sent.digest:
                self._withdraw(sent)
                self._put(_delivery(sent.first, sent.last, sent.anchor, now))
                self.head.unsent += [sent.last] if now else []
        self.head.edits = self.chat.edits
        self._save()
        return self.head.retractions

    def has_more(self) -> bool:
        owed = any(last <= self._end for last in self.head.unsent)
        released = bool(self.head.held) and self.chat.backfill_confirmed
        first, through = self._next_position(), self.chat.backlog_through
        held = not self.chat.backfill_confirmed and first <= through
        if held and self.path.recent(limit=1, first=first, last=through):
            first = through + 1
        return owed or released or bool(self._exchange(first, END))

    def next_delivery(self) -> tuple[Delivery, list[Message]] | None:
        """Writes it down before it is sent, so that it is retracted even if no answer comes."""
        if not any(last <= self._end for last in self.head.unsent):
            self._plan()
            self._save()
        last = min(self.head.unsent, default=END)
        if last > self._end or (delivery := self._find(_GET, last)) is None:
            return None
        return delivery, self.path.messages(delivery.first, delivery.last)

    def acknowledge(self, delivery: Delivery | None, retracted: Sequence[Retraction]) -> None:
        """Writes."""
        if delivery and self._find(_GET, delivery.last) == delivery:
            self.head.unsent = [last for last in self.head.unsent if last != delivery.last]
        keys = {retraction.key for retraction in retracted}
        self.head.retractions = [r for r in self.head.retractions if r.key not in keys]
        self._save()

    def held_messages(self) -> int:
        spans = [(d.first, d.last) for at in self.head.held if (d := self._find(_GET, at))]
        spans.append((self._next_position(), self.chat.backlog_through))
        return sum(self.path.count(first, last) for first, last in spans)

    def _plan(self) -> None:
        first, through = self._next_position(), self.chat.backlog_through
        if self.chat.backfill_confirmed and self.head.held:
            backlog = self._find(_GET, self.head.held[0])
            assert backlog  # It leaves `held` when it is deleted.
            first = backlog.first
            rest = self._whole_path.messages(first, backlog.last, _MOST_MESSAGES)
            exchange = self._exchange(first, backlog.last) or rest
            if exchange and exchange[-1].position < backlog.last:
                self._put(backlog.model_copy(update={"first": exchange[-1].position + 1}))
            else:
                self.head.held.pop(0)
        elif not self.chat.backfill_confirmed and (
            old := self.path.recent(limit=1, first=first, last=through)
        ):
            self._put(Delivery(first=first, last=old[0].position, anchor=old[0].id))
            self.head.held.append(old[0].position)
            first = old[0].position + 1
            exchange = self._exchange(first, END)
        else:
            exchange = self._exchange(first, END)
        if exchange:
            self._put(_delivery(first, exchange[-1].position, exchange[-1].id, exchange))
            self.head.unsent.append(exchange[-1].position)

    def _exchange(self, first: int, last: int) -> list[Message]:
        """The next messages up to a reply. A greeting waits for the first real exchange."""
        page = self.path.messages(first, last, _MOST_MESSAGES)
        found: list[Message] = []
        for group in groups(page):
            found += group
            if group[-1].role == "assistant" and (first > 0 or group[0].role == "user"):
                return found
        return page if len(page) == _MOST_MESSAGES else []

    def _next_position(self) -> int:
        newest = self._newest()
        return newest.last + 1 if newest else 0

    def _is_dropped(self, delivery: Delivery, past_tip: bool) -> bool:
        if delivery.anchor == self._unfinished:
            return True
        kept = messages.is_kept(self._db, self.chat.id, delivery.anchor, delivery.last)
        return not kept or (past_tip and delivery.last > self._end)

    def _withdraw(self, delivery: Delivery) -> None:
        if delivery.key:
            self.head.retractions.append(Retraction(key=delivery.key, messages=delivery.messages))
        self.head.unsent = [last for last in self.head.unsent if last != delivery.last]

    def _newest(self) -> Delivery | None:
        return self._find(_NEWEST_FROM, 0)

    def _find(self, query: sa.Executable, at: int) -> Delivery | None:
        data = self._db.scalar(query, {**self._key, "at": at})
        return Delivery.model_validate(data) if data else None

    def _save(self) -> None:
        self._write(_HEAD, self.head)

    def _put(self, delivery: Delivery) -> None:
        self._write(delivery.last, delivery)

    def _write(self, last: int, value: BaseModel) -> None:
        self._db.execute(_DELETE, {**self._key, "at": last})
        row = {"chat_id": self.chat.id, "owner": self.chat.owner, "target": self._key["to"]}
        self._db.execute(sa.insert(deliveries), {**row, "last": last, "data": value.model_dump()})


def _delivery(first: int, last: int, anchor: str, span: Sequence[Message]) -> Delivery:
    """Text that is sent again after a retraction has a new key, or it would be ignored."""
    ids = [message.id for message in span]
    key = new_id() if span else None
    return Delivery(
        first=first, last=last, anchor=anchor, key=key, messages=ids, digest=_digest(span)
    )


def _digest(span: Sequence[Message]) -> str:
    return _hash([(message.id, message.text) for message in span])


def _hash(value: object) -> str:
    return sha256(repr(value).encode()).hexdigest()[:24]
