"""Makes a chat's kept path what the front end has. The caller holds the chat's lock."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from greenroom.engine.front_ends.lines import Line, digest_of, paragraphs
from greenroom.engine.front_ends.matching import Match
from greenroom.engine.mirroring import LUMP
from greenroom.engine.setup import ChatSetup
from greenroom.store import fingerprints, messages, tree
from greenroom.store.chats import ChatRow
from greenroom.transcript.messages import Message, NewMessage, Swipes

_NEWEST_PAIRS = 2


@dataclass(frozen=True, slots=True)
class Synced:
    chat: ChatRow
    tip: Message
    """The last line of the history."""
    changed_from: int


def new_texts(match: Match) -> list[str]:
    """All that would be stored."""
    lines, found = match.sent.history, match.alignment
    edited = [lines[pair.at] for pair in found.pairs if pair.fit != "same"]
    return [line.text for line in (*edited, *lines[found.first_new :])]


def sync(
    db: sa.Connection, setup: ChatSetup, chat: ChatRow, match: Match, gated: Mapping[str, str]
) -> Synced:
    """`gated` has what the gates made of each of `new_texts`."""
    lines, found = match.sent.history, match.alignment
    known: dict[str, Collection[str]] = {}
    touched = [messages.END]
    tip = found.pairs[-1].message if found.pairs else None
    new = lines[found.first_new :]
    leaf = _a_reply_to(db, chat, tip) if tip and not new and match.sent.wish == "reply" else tip
    if (leaf.id if leaf else None) != chat.leaf_id:
        touched.append(tree.select(db, chat, leaf))
    for pair in found.pairs:
        if pair.fit != "same":
            line = lines[pair.at]
            tree.edit(db, chat, pair.message, text=gated[line.text])
            known[pair.message.id] = line.digests
            touched.append(pair.message.position)
    for pair in found.pairs[-_NEWEST_PAIRS:]:
        if pair.fit == "same" and pair.at >= 0:
            touched += _tidy(db, chat, pair.message, lines[pair.at])
            known[pair.message.id] = lines[pair.at].digests
    _set_aside(db, chat, found.deleted, match.injections)
    touched += [message.position for message in found.deleted]
    if new:
        added = _add(db, setup, chat, tip, new, gated)
        known |= {message.id: line.digests for message, line in zip(added, new, strict=True)}
        tip = added[-1]
    assert tip is not None, "A history has at least one line."
    fingerprints.put(db, chat, known)
    if match.injections:
        fingerprints.add_injections(db, chat, tip.id, match.injections)
    return Synced(chat, tip, min(touched))


def _a_reply_to(db: sa.Connection, chat: ChatRow, said: Message) -> Message:
    """A swipe needs a reply to stand beside. With no whole one, the turn is played afresh."""
    children = messages.children(db, chat.id, said.id)
    whole = [child for child in children if child.role == "assistant" and not child.incomplete]
    return next(
        (reply for reply in whole if reply.id == chat.leaf_id), whole[-1] if whole else said
    )


def _set_aside(
    db: sa.Connection, chat: ChatRow, missing: Sequence[Message], injected: Collection[str]
) -> None:
    """They may only be hidden there, and nobody asked for a delete: they become a side branch."""
    copies: dict[str | None, Message] = {}
    for message, details in zip(missing, messages.details(db, chat.id, missing), strict=True):
        current = messages.get(db, chat.id, message.id)
        tree.delete(db, chat, current)
        if not all(digest_of(part) in injected for part in paragraphs(message.text)):
            said = (message.role, message.name, message.text, message.hidden, message.status)
            copy = NewMessage(*said, message.created, details.reasoning, details.raw)
            parent = copies.get(message.parent) or messages.find(db, chat.id, current.parent)
            copies[message.id] = tree.add(db, chat, parent, copy, keep=False)


def _tidy(db: sa.Connection, chat: ChatRow, message: Message, line: Line) -> list[int]:
    """The same words, spaced otherwise or found to have had a name in front."""
    if message.text == line.text:
        return []
    if digest_of(message.text, message.role) == line.digest:
        tree.amend(db, chat, message.id, text=line.text)
    elif message.text == line.as_sent:
        return [tree.edit(db, chat, message, text=line.text).position]
    return []


def _add(
    db: sa.Connection,
    setup: ChatSetup,
    chat: ChatRow,
    parent: Message | None,
    lines: Sequence[Line],
    gated: Mapping[str, str],
) -> list[Message]:
    player = chat.settings.get("persona", {}).get("name", "User")
    speakers = {"user": player, "assistant": chat.character_name}
    new = [NewMessage(x.role, x.name or speakers[x.role], gated[x.text]) for x in lines]
    added = []
    if len(new) > LUMP:
        tree.extend(db, chat, (Swipes((message,)) for message in new[:-1]))
        setup.mark_backlog(db, chat)
        added = messages.newest(db, chat.id, len(new) - 1)
        parent = added[-1]
    for message in new[len(added) :]:
        parent = tree.add(db, chat, parent, message)
        added.append(parent)
    return added
