"""Digests of messages as a front end holds them, by which its history is recognised."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import batched

import sqlalchemy as sa

from greenroom.store.chats import ChatRow
from greenroom.store.database import insert_new
from greenroom.store.prepared import Prepared
from greenroom.store.tables import fingerprints

MOST_HOLDERS = 8
"""Words that more messages than this share, such as a greeting, point to no chat."""

_OWNED = fingerprints.c.owner == sa.bindparam("owner")
_IN_CHAT = fingerprints.c.chat_id == sa.bindparam("chat")
_OF_MESSAGES = fingerprints.c.message_id.in_(sa.bindparam("ids", expanding=True))
_HOLDERS = Prepared(
    sa.select(fingerprints.c.chat_id, fingerprints.c.message_id)
    .where(_OWNED, fingerprints.c.digest == sa.bindparam("digest"))
    .limit(MOST_HOLDERS + 1)
)
_BY_MESSAGE = sa.select(fingerprints.c.message_id, fingerprints.c.digest).where(
    _IN_CHAT, _OF_MESSAGES
)
_FORGET = sa.delete(fingerprints).where(
    _IN_CHAT, _OF_MESSAGES, fingerprints.c.digest.not_like("x%")
)
_BETWEEN = Prepared(
    sa.select(fingerprints.c.digest).where(
        _OWNED, fingerprints.c.digest.between(sa.bindparam("low"), sa.bindparam("high"))
    )
)
_FIRST_BETWEEN = Prepared(_BETWEEN.query.limit(1))
_BATCH = 2_000


def holders(
    db: sa.Connection, owner: str, digest: str, within: ChatRow | None
) -> list[tuple[str, str]]:
    """The chat and message of each that has it, in one named chat or in all that have no name."""
    rows = _HOLDERS.all(db, owner=owner, digest=_scope(within) + digest)
    return (
        [(chat_id, message_id) for chat_id, message_id in rows] if len(rows) <= MOST_HOLDERS else []
    )


def of(db: sa.Connection, chat: ChatRow, ids: list[str]) -> dict[str, set[str]]:
    found = defaultdict(set)
    for batch in batched(ids, _BATCH, strict=False):
        for row in db.execute(_BY_MESSAGE, {"chat": chat.id, "ids": batch}):
            found[row.message_id].add(row.digest.removeprefix(_scope(chat)))
    return found


def put(db: sa.Connection, chat: ChatRow, digests: dict[str, Collection[str]]) -> None:
    """Replaces those of each message."""
    ids = list(digests)
    for batch in batched(ids, _BATCH, strict=False):
        db.execute(_FORGET, {"chat": chat.id, "ids": batch})
    _insert(db, chat, ((id_, _scope(chat) + each) for id_ in ids for each in digests[id_]))


def injections(db: sa.Connection, chat: ChatRow) -> set[str]:
    """The digests of what the front end is known to put among this chat's messages."""
    mark = _injection_mark(chat)
    found = _BETWEEN.all(db, owner=chat.owner, low=mark, high=f"{mark}g")
    return {digest.removeprefix(mark) for [digest] in found}


def add_injections(db: sa.Connection, chat: ChatRow, on: str, digests: Iterable[str]) -> None:
    """They hang on a message, as every fingerprint must."""
    _insert(db, chat, ((on, _injection_mark(chat) + digest) for digest in digests))


def player(db: sa.Connection, chat: ChatRow) -> str:
    """The digest of whom the chat is played for, where its caller has said."""
    mark = _player_mark(chat)
    found = _FIRST_BETWEEN.first(db, owner=chat.owner, low=mark, high=f"{mark}g")
    return str(found[0]).removeprefix(mark) if found else ""


def note_player(db: sa.Connection, chat: ChatRow, on: str, digest: str) -> None:
    _insert(db, chat, [(on, _player_mark(chat) + digest)])


def _scope(chat: ChatRow | None) -> str:
    """A chat that has a name is found by that alone, so its digests are kept apart."""
    return chat.id if chat and chat.external_id else ""


def _injection_mark(chat: ChatRow) -> str:
    return f"x{chat.id}"  # Digests and ids are hexadecimal, so none of them starts so.


def _player_mark(chat: ChatRow) -> str:
    return f"xx{chat.id}"


def _insert(db: sa.Connection, chat: ChatRow, pairs: Iterable[tuple[str, str]]) -> None:
    row = {"owner": chat.owner, "chat_id": chat.id}
    insert_new(db, fingerprints, [{**row, "message_id": m, "digest": d} for m, d in pairs])
