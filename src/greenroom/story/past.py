"""Reads where the story stands on the kept path: the nearest valid envelope, and what follows."""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from greenroom.store.path import KeptPath
from greenroom.story.content import Story
from greenroom.story.envelope import CANDIDATE, ENVELOPE, Candidate, Envelope, with_words
from greenroom.story.world import Intent
from greenroom.transcript.messages import Message
from greenroom.transcript.records import Change, Record

_MOST_MESSAGES = 24
_MOST_REPLAYED = 6
"""More turns than this without an envelope were played in another scenario."""
_MOST_STEPS_BACK = 200
_MOST_TURNS_OF_A_NEW_CHAT = 2

Drafts = Mapping[str, tuple[str, Envelope]]
"""By the player's message: a turn that was prepared and never committed, with its key."""


@dataclass
class Exchange:
    """A message of the player's, and the kept replies to it."""

    said: Message
    follows: int
    """The position where the reply before it begins."""
    answers: str = ""
    """The text of that reply."""
    key: str = ""
    """Stands for the envelope and all the text up to `said`."""
    replies: list[Message] = field(default_factory=list)
    intent: Intent | None = None
    """As it was read before, where the turn is being rebuilt."""
    rolled: bool = False
    """Its reply was written to a roll, so playing it again makes the same one."""


@dataclass
class Past:
    envelope: Envelope
    own: Exchange | None
    """The turn that the envelope was prepared for."""
    unplayed: list[Exchange]
    """Answered turns after it, which have no valid envelope."""
    live: Exchange | None
    """The last message, if it is the player's and has no valid envelope."""
    key: str
    """Stands for the envelope and all the text up to the last reply."""
    texts: dict[str, str]
    lead_in: Message | None
    """The newest reply."""
    old_changes: tuple[Change, ...]
    """Edits behind the anchors, which are not settled again."""
    damaged: bool
    record: Record | None
    """The stored envelope that it starts from."""
    unsaved: int
    """How many turns `envelope` is ahead of that, as their replies were stopped or cut."""
    cached: list[Record]
    """The candidates on the newest reply, stale or not."""

    @property
    def candidate(self) -> Candidate | None:
        for record in self.cached:
            with suppress(ValueError):
                if (found := Candidate.model_validate(record.data)).key == self.key:
                    return found
        return None


def read_past(
    path: KeptPath, story: Story, tip: Message | None, drafts: Drafts, *, in_turn: bool
) -> Past:
    """Outside a turn, only what has a reply counts: the next turn may well drop the rest."""
    base = _Base(path, story, tip.position if tip else -1, in_turn)
    record, envelope = base.record, base.envelope or Envelope.opening(story)
    messages = path.recent(limit=_MOST_MESSAGES, first=record.last if record else 0)
    exchanges = _exchanges(messages)
    own = (
        exchanges.pop(0) if record and exchanges and exchanges[0].said.id == record.anchor else None
    )
    if record is None:
        exchanges = _begun(exchanges, base, drafts)
    changes = record.changes if record else ()

    lead_in = next((m for m in reversed(messages) if m.role == "assistant"), None)
    # Not their old text, which a purge takes away.
    now = [(change.message, change.new) for change in changes]
    key = _keys((record and record.id, now), filter(None, [own, *exchanges]), lead_in)

    unsaved = 0
    for number, exchange in reversed(list(enumerate(exchanges))):
        draft_key, draft = drafts.get(exchange.said.id, ("", envelope))
        counts = draft_key == exchange.key and (exchange.replies or in_turn)
        # A story's first turn has read the reply before it, which no key stands for.
        if counts and not path.changed_since(draft.edits, exchange.said.position):
            envelope, own, exchanges = draft, exchange, exchanges[number + 1 :]
            unsaved = number + 1
            break
    live = exchanges.pop() if exchanges and not exchanges[-1].replies else None
    if len(exchanges) > _MOST_REPLAYED and not base.damaged:
        exchanges = []
    edited = set(path.edited_since(envelope.edits)) if exchanges else set()
    for exchange in filter(None, [*exchanges, live]):
        exchange.intent = base.intents.get(exchange.said.id)
        exchange.rolled = (
            exchange.intent is not None
            or exchange.said.position in edited
            or any(reply.incomplete for reply in exchange.replies)
        )

    texts = {message.id: message.text for message in messages}
    if older := envelope.messages() - texts.keys():
        texts |= {id_: message.text for id_, message in path.by_ids(older).items()}
    return Past(
        envelope=envelope,
        own=own,
        unplayed=exchanges,
        live=live,
        key=key,
        texts=texts,
        lead_in=lead_in,
        old_changes=changes,
        damaged=base.damaged,
        record=record,
        unsaved=unsaved,
        cached=_cached(path, lead_in),
    )


class _Base:
    """Steps back from the tip to an envelope that still holds."""

    def __init__(self, path: KeptPath, story: Story, tip: int, in_turn: bool) -> None:
        self.record: Record | None = None
        self.envelope: Envelope | None = None
        self.intents: dict[str, Intent] = {}
        self.turns: dict[str, int] = {}
        """Of the turns that it stepped over, by the player's message."""
        self.damaged = False
        last, rebuilding = tip, False
        for _ in range(_MOST_STEPS_BACK):
            try:
                record = path.latest(ENVELOPE, last)
                if record is None:
                    return
                last = record.last
                envelope = with_words(Envelope.model_validate(record.data), path)
            except ValueError:
                self.damaged, last = True, last - 1
                continue
            last -= 1
            moved = any(change.position >= envelope.anchors_from for change in record.changes)
            if not envelope.fits(story):
                self.damaged = True
            elif moved and not rebuilding:
                rebuilding, self.turns[record.anchor] = True, envelope.world.turn
                if outcome := envelope.world.outcome:
                    self.intents[record.anchor] = outcome.intent
            elif (in_turn and record.last == tip) or _is_answered(path, record):
                self.record, self.envelope = record, envelope
                return


def _keys(base: object, exchanges: Iterable[Exchange], lead_in: Message | None) -> str:
    """Gives each exchange its key, and returns the key up to the last reply."""
    digest = hashlib.sha256(repr(base).encode())
    key = hashlib.sha256(repr((base, lead_in)).encode()).hexdigest()
    for exchange in exchanges:
        digest.update(repr((exchange.said.id, exchange.said.text)).encode())
        exchange.key = digest.hexdigest()
        digest.update(repr([(reply.id, reply.text) for reply in exchange.replies]).encode())
        key = digest.hexdigest() if exchange.replies else key
    return key


def _is_answered(path: KeptPath, record: Record) -> bool:
    """A turn whose reply was deleted or hidden never happened."""
    return [m.role for m in path.messages(record.last, limit=2)] == ["user", "assistant"]


def _exchanges(messages: list[Message]) -> list[Exchange]:
    """Without those that got no reply, unless that is still to come."""
    found: list[Exchange] = []
    last_reply = ""
    for message in messages:
        if message.role == "user":
            if found and not found[-1].replies:
                follows = found.pop().follows
            else:
                follows = found[-1].replies[0].position if found else message.position - 1
            found.append(Exchange(message, follows, last_reply))
        else:
            last_reply = message.text
            if found:
                found[-1].replies.append(message)
    return found


def _begun(exchanges: list[Exchange], base: _Base, drafts: Drafts) -> list[Exchange]:
    """With no envelope: a chat that turns to Story midway begins the story there."""
    answered = sum(bool(exchange.replies) for exchange in exchanges)
    if base.damaged or answered <= _MOST_TURNS_OF_A_NEW_CHAT:
        return exchanges
    for number, exchange in enumerate(exchanges):
        said = exchange.said.id
        turn = drafts[said][1].world.turn if said in drafts else base.turns.get(said)
        if turn or not exchange.replies:
            # The story's first turns may have had no envelope of their own.
            return exchanges[max(number + 1 - (turn or 1), 0) :]
    return []


def _cached(path: KeptPath, reply: Message | None) -> list[Record]:
    try:
        return path.pieces(CANDIDATE, reply.position, reply.position) if reply else []
    except ValueError:
        return []
