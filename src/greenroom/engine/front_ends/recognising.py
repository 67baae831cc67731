"""Which of one user's chats a front end's request belongs to."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from greenroom.engine.front_ends.aligning import Alignment, Pair
from greenroom.engine.front_ends.lines import Line
from greenroom.engine.front_ends.matching import Match, StoredChat, unmatched
from greenroom.engine.front_ends.reading import Sent
from greenroom.errors import Conflict
from greenroom.store import chats, external_ids, fingerprints
from greenroom.store.chats import ChatRow

_FIRST_LOOKUPS = 6
_MOST_LOOKUPS = 400
_MOST_CANDIDATES = 8
_RECENT_CHATS = 3
_REACH_BEYOND_THE_HISTORY = 50


def recognise(
    db: sa.Connection, owner: str, sent: Sent, name: str | None, story: str | None, player: str
) -> Match:
    """By `name` where there is one. Otherwise it is `player`'s, and plays no other story."""
    if name is not None:
        chat = external_ids.chat(db, owner, name) or chats.find(db, owner, name)
        if chat and player and fingerprints.player(db, chat) not in ("", player):
            raise Conflict("That chat belongs to another `user`. Give each chat a name of its own.")
        return _within(db, chat, sent) if chat else unmatched(sent)

    def may_be(chat: ChatRow) -> bool:
        plays_it = story is None or chat.story_id in (None, story)
        return chat.external_id is None and plays_it and fingerprints.player(db, chat) == player

    newest = sent.history[::-1]
    for lines in (newest[:_FIRST_LOOKUPS], newest[_FIRST_LOOKUPS:_MOST_LOOKUPS]):
        hits = _hits(db, owner, lines, None)
        likeliest = sorted(hits, key=lambda id_: -len(hits[id_]))[:_MOST_CANDIDATES]
        rows = (chats.get(db, owner, id_) for id_ in likeliest)
        found = [StoredChat(db, chat, sent).match(hits[chat.id]) for chat in rows if may_be(chat)]
        if convincing := [match for match in found if match.convincing]:
            return _the_best(convincing, sent)
    # All of its words may be common ones, as when a player opens every chat with "Hello".
    recent = filter(may_be, chats.newest(db, owner, _RECENT_CHATS, None, None))
    stored = (StoredChat(db, chat, sent) for chat in recent)
    found = [chat.match(()) for chat in stored if chat.is_a_front_ends()]
    return _the_best([match for match in found if match.convincing], sent)


def _the_best(found: list[Match], sent: Sent) -> Match:
    found = sorted((m for m in found if _same_cast(m)), key=lambda m: m.rank, reverse=True)
    if not found or (len(found) > 1 and found[0].rank == found[1].rank):
        return unmatched(sent)
    return found[0]


def _same_cast(match: Match) -> bool:
    """A first message, however it matches, is not enough where it is said to someone else."""
    name, pairs = match.sent.character, match.alignment.pairs
    only_words = all(pair.message.role == "user" for pair in pairs)
    if match.sent.group:
        return True
    return not (only_words and name and match.chat and name != match.chat.character_name)


def _hits(
    db: sa.Connection, owner: str, lines: Sequence[Line], within: ChatRow | None
) -> dict[str, list[str]]:
    """The messages that hold those lines, by chat."""
    found = defaultdict(list)
    for digest in dict.fromkeys(line.digest for line in lines):
        for chat_id, message_id in fingerprints.holders(db, owner, digest, within):
            found[chat_id].append(message_id)
    return found


def _within(db: sa.Connection, chat: ChatRow, sent: Sent) -> Match:
    stored = StoredChat(db, chat, sent)
    if len(sent.history) == 1 and sent.history[0].role == "user":
        return _from_the_leaf(stored, chat, sent)
    newest = sent.history[: -_FIRST_LOOKUPS - 1 : -1]
    hits = _hits(db, chat.owner, newest, chat).get(chat.id, [])
    match = stored.match(hits)
    if not hits and not match.convincing:  # Its messages may have come by another door.
        match = stored.match((), reach=len(sent.history) + _REACH_BEYOND_THE_HISTORY)
    return match


def _from_the_leaf(stored: StoredChat, chat: ChatRow, sent: Sent) -> Match:
    """A caller that names its chat may send only the new message. The last one again is a swipe."""
    match = stored.match(())
    last_said = [message.id for message in stored.newest if message.role == "user"][-1:]
    if not stored.newest or [pair.message.id for pair in match.alignment.pairs] == last_said != []:
        return match
    return replace(match, alignment=Alignment([Pair(-1, stored.newest[-1], "same")]))
