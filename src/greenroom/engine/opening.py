"""The transaction that starts a turn: it saves the player's words and takes the chat."""

import hashlib
import time
from dataclasses import dataclass

import sqlalchemy as sa

from greenroom.engine.services import Services
from greenroom.engine.tab import HEARTBEAT_SECONDS
from greenroom.errors import Conflict, InvalidInput
from greenroom.models.request import Samplers
from greenroom.models.response import Call
from greenroom.prompt.sections import Template
from greenroom.slots.play import Play
from greenroom.slots.turn import TurnKind
from greenroom.store import chats, messages, tree, turns
from greenroom.store.chats import ChatRow
from greenroom.store.turns import TurnRow
from greenroom.transcript.messages import Message, NewMessage

SILENT_SECONDS = 3 * HEARTBEAT_SECONDS
"""A turn that has been silent this long has lost its process."""


@dataclass(frozen=True, slots=True)
class Brief:
    """A front end's own instructions, which hold for one turn."""

    templates: tuple[Template, ...]
    """In place of the chat's instructions, card and persona."""
    samplers: Samplers
    reply_tokens: int | None = None
    stop: tuple[str, ...] = ()
    prefill: str = ""
    """Words that the reply goes on from, for a model that can. They are not stored."""


@dataclass(frozen=True, slots=True)
class Order:
    """What the player asked for."""

    kind: TurnKind
    text: str | None = None
    choice: str | None = None
    message: str | None = None
    """The player's message that `text` takes the place of, when regenerating."""
    key: str | None = None
    external_id: str | None = None
    """The caller's own id for the player's message."""
    brief: Brief | None = None
    unprompted: bool = False
    """Adds a reply after the last one, as the next speaker in a group does."""

    @property
    def digest(self) -> str:
        asked = repr((self.kind, self.text, self.choice, self.message))
        return hashlib.sha256(asked.encode()).hexdigest()


@dataclass(frozen=True, slots=True)
class Opened:
    turn_id: str
    kind: TurnKind
    play: Play
    length: int
    continuing: Message | None
    picked: str | None
    dropped_from: int
    """The first position whose text this turn may replace."""


@dataclass(frozen=True, slots=True)
class Answered:
    """The same request was made before."""

    turn: TurnRow


@dataclass(frozen=True, slots=True)
class Taken:
    """Another process is playing a turn in this chat, unless it has just died."""

    turn: TurnRow


def open_turn(
    db: sa.Connection,
    services: Services,
    owner: str,
    chat_id: str,
    turn_id: str,
    order: Order,
    text: str | None,
    calls: list[Call],
) -> Opened | Answered | Taken:
    """`text` is the order's text once the gates have passed it."""
    chat = chats.get(db, owner, chat_id, lock=True)
    earlier = turns.by_key(db, chat.id, order.key) if order.key else None
    if earlier:
        check_same_request(earlier.request_digest, order)
        if earlier.status == "done":
            return Answered(earlier)
    if (last := turns.find(db, chat.id, chat.turn_id)) and last.status == "running":
        if _is_alive(last):
            return Taken(last)
        turns.update(db, chat.id, last.id, status="failed", stop=True)

    leaf = messages.find(db, chat.id, chat.leaf_id)
    play = services.play(db, chat, None, calls)
    play.in_turn = True
    if brief := order.brief:
        given = {"samplers": brief.samplers, "reply_tokens": brief.reply_tokens}
        play.settings, play.templates = play.settings.model_copy(update=given), brief.templates
    if earlier:
        turns.update(db, chat.id, earlier.id, request_key=None)
        kind, play.tip = _retry(db, chat, leaf, order, earlier)
    else:
        kind, play.tip = _place(db, play, leaf, order, text)

    tip = play.tip
    turn = TurnRow(
        chat_id=chat.id,
        id=turn_id,
        owner=owner,
        request_key=order.key,
        request_digest=order.digest,
        input_id=tip.id if tip else None,
    )
    turns.create(db, turn)
    chats.update(db, chat, turn_id=turn_id, revision=chat.revision + 1, started=True)
    return Opened(
        turn_id=turn_id,
        kind=kind,
        play=play,
        length=chat.length - (chat.leaf_id != turn.input_id),
        continuing=leaf if kind == "continue" else None,
        picked=order.choice,
        dropped_from=tip.position + (order.message is None) if tip else 0,
    )


def check_same_request(digest: str, order: Order) -> None:
    if digest != order.digest:
        raise InvalidInput(
            "That Idempotency-Key was already used for a different request. Use a new key for "
            "each new turn."
        )


def _place(
    db: sa.Connection, play: Play, leaf: Message | None, order: Order, text: str | None
) -> tuple[TurnKind, Message | None]:
    """The kind of turn that the order comes to, and the message that it answers."""
    chat = play.chat
    if order.kind == "impersonate":
        return order.kind, leaf
    if text is not None:
        new = NewMessage("user", play.persona.name, text, external_id=order.external_id)
        if order.message is not None:
            return order.kind, _reword(db, chat, messages.get(db, chat.id, order.message), new)
        return "send", _unanswered(db, chat, leaf, text) or tree.add(db, chat, leaf, new)
    if leaf is not None and leaf.role == "assistant":
        if order.unprompted:
            return "regenerate", leaf
        if order.kind == "continue" and leaf.hidden:
            raise InvalidInput("The last reply is hidden. Show it again before continuing it.")
        return order.kind, messages.find(db, chat.id, leaf.parent)
    if order.kind == "continue":
        raise InvalidInput("There is no reply to continue. Regenerate to get one.")
    return "send", leaf


def _unanswered(
    db: sa.Connection, chat: ChatRow, leaf: Message | None, text: str
) -> Message | None:
    """The same words, sent again after their reply failed, are a retry and not a new message."""
    if leaf and leaf.status == "cut":
        leaf = messages.find(db, chat.id, leaf.parent)
    return leaf if leaf and (leaf.role, leaf.text, leaf.hidden) == ("user", text, False) else None


def _reword(db: sa.Connection, chat: ChatRow, message: Message, new: NewMessage) -> Message:
    """The new wording is a sibling, so the old one keeps the replies that were written for it."""
    if message.role != "user":
        raise InvalidInput("Only the player's message can be edited and regenerated. Edit a reply.")
    parent = messages.find(db, chat.id, message.parent)
    leaf = messages.find(db, chat.id, chat.leaf_id)
    retried = _unanswered(db, chat, leaf, new.text)
    if retried and retried.parent == message.parent:
        return retried
    tree.select(db, chat, parent)
    return tree.add(db, chat, parent, new)


def _retry(
    db: sa.Connection, chat: ChatRow, leaf: Message | None, order: Order, failed: TurnRow
) -> tuple[TurnKind, Message | None]:
    tip = messages.find(db, chat.id, failed.input_id)
    answers_it = leaf is not None and leaf.role == "assistant" and leaf.parent == failed.input_id
    if not (answers_it or (chat.leaf_id == failed.input_id and order.kind != "continue")):
        raise Conflict(
            "That request failed, and the chat has moved on since. Send it with a new "
            "Idempotency-Key to play it now."
        )
    return order.kind, tip


def turn_in_progress(db: sa.Connection, chat: ChatRow) -> TurnRow | None:
    """On any server that is still alive."""
    turn = turns.find(db, chat.id, chat.turn_id)
    return turn if turn and turn.status == "running" and _is_alive(turn) else None


def _is_alive(turn: TurnRow) -> bool:
    # A heartbeat far in the future means that the clock was set back.
    return abs(time.time() - turn.heartbeat) < SILENT_SECONDS
