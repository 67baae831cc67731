"""A chat's own row."""

import secrets
import time
from dataclasses import dataclass, field, fields
from typing import Any

import sqlalchemy as sa

from greenroom.errors import InvalidInput, NotFound
from greenroom.store.prepared import Prepared
from greenroom.store.tables import chat_content, chat_headers, chats
from greenroom.transcript.ids import new_id


@dataclass(slots=True, kw_only=True)
class ChatRow:
    owner: str
    title: str
    character_id: str | None
    character_name: str
    settings: dict[str, Any]
    id: str = field(default_factory=new_id)
    story_id: str | None = None
    """Set where the chat has a story of its own, whether or not the library still has it."""
    external_id: str | None = None
    """The caller's own name for it."""
    seed: str = field(default_factory=lambda: secrets.token_hex(8))
    leaf_id: str | None = None
    length: int = 0
    numbered: int = 0
    revision: int = 0
    """Rises whenever the end of the kept path changes, or a turn starts."""
    edits: int = 0
    turn_id: str | None = None
    """The newest turn."""
    started: bool = False
    """Played, waited on, or due a purge. Until then no model is called for it."""
    behind: bool = False
    backlog_through: int = -1
    """Messages up to this position came in a lump, by an import or a change of scenario."""
    backfill_calls: int = 0
    """How many more helper calls may be spent on those before the player has to confirm."""
    backfill_confirmed: bool = False
    failures: dict[str, str] = field(default_factory=dict)
    """Background work that failed on its last try, with the reason."""
    calibration: dict[str, Any] = field(default_factory=dict)
    """What the last model taught us about counting this chat's tokens."""
    borrowed: bool = False
    """It has used content that another user shared. See `Play.borrowed`."""
    forked_from: str | None = None
    digest: str | None = None
    created: float = field(default_factory=time.time)
    updated: float = field(default_factory=time.time)


_COLUMNS = chats.c.keys()
_BY_ID = Prepared(sa.select(chats).filter_by(id=sa.bindparam("id"), owner=sa.bindparam("owner")))
_LOCKED = Prepared(_BY_ID.query.with_for_update())
_CONTENT = Prepared(
    sa.select(*chat_content.c["story", "card"]).filter_by(chat_id=sa.bindparam("chat"))
)
_UPDATE = sa.update(chats).where(chats.c.id == sa.bindparam("chat"))


def create(db: sa.Connection, chat: ChatRow, header: Any = None) -> None:
    db.execute(sa.insert(chats), {part.name: getattr(chat, part.name) for part in fields(chat)})
    if header:
        db.execute(
            sa.insert(chat_headers), {"chat_id": chat.id, "owner": chat.owner, "data": header}
        )


def find(db: sa.Connection, owner: str, chat_id: str, *, lock: bool = False) -> ChatRow | None:
    """Every write to a chat takes `lock` first, so that they happen one at a time."""
    row = (_LOCKED if lock else _BY_ID).first(db, id=chat_id, owner=owner)
    return ChatRow(**dict(zip(_COLUMNS, row, strict=True))) if row else None


def get(db: sa.Connection, owner: str, chat_id: str, *, lock: bool = False) -> ChatRow:
    chat = find(db, owner, chat_id, lock=lock)
    if chat is None:
        raise NotFound(f"There is no chat {chat_id!r}. List the chats to find its id.")
    return chat


def header(db: sa.Connection, chat_id: str) -> Any:
    return db.scalar(sa.select(chat_headers.c.data).where(chat_headers.c.chat_id == chat_id))


def content(db: sa.Connection, chat_id: str) -> tuple[str | None, str | None]:
    """The JSON of the chat's own story and card, where it has them."""
    story, card = _CONTENT.first(db, chat=chat_id) or (None, None)
    return story, card


def give_card(db: sa.Connection, chat: ChatRow, card: str, story: str | None = None) -> None:
    """The Actor plays it where the chat has no character."""
    db.execute(sa.delete(chat_content).filter_by(chat_id=chat.id))
    row = {"chat_id": chat.id, "owner": chat.owner, "story": story, "card": card}
    db.execute(sa.insert(chat_content), row)


def give_story(db: sa.Connection, chat: ChatRow, story_id: str, story: str, card: str) -> None:
    give_card(db, chat, card, story)
    update(db, chat, story_id=story_id)


def update(db: sa.Connection, chat: ChatRow, **values: Any) -> None:
    db.execute(_UPDATE, {"chat": chat.id, **values})
    for name, value in values.items():
        setattr(chat, name, value)


def delete(db: sa.Connection, chat: ChatRow) -> None:
    db.execute(sa.delete(chats).where(chats.c.id == chat.id))


def by_digest(db: sa.Connection, owner: str, digest: str) -> ChatRow | None:
    row = db.execute(sa.select(chats).filter_by(owner=owner, digest=digest)).first()
    return ChatRow(**row._asdict()) if row else None


def cursor(chat: ChatRow) -> str:
    return f"{chat.updated!r}_{chat.id}"


def newest(
    db: sa.Connection, owner: str, limit: int | None, after: str | None, character: str | None
) -> list[ChatRow]:
    """The most recently played first. `after` is the `cursor` of the last chat seen."""
    query = sa.select(chats).filter_by(owner=owner)
    if character is not None:
        query = query.filter_by(character_id=character)
    if after is not None:
        updated, _, chat_id = after.partition("_")
        try:
            query = query.where(sa.tuple_(chats.c.updated, chats.c.id) < (float(updated), chat_id))
        except ValueError:
            raise InvalidInput("`after` must be the `next` value of the page before.") from None
    query = query.order_by(chats.c.updated.desc(), chats.c.id.desc()).limit(limit)
    return [ChatRow(**row._asdict()) for row in db.execute(query)]


def behind(db: sa.Connection) -> list[tuple[str, str]]:
    """The owner and id of every chat that may have background work due."""
    rows = db.execute(sa.select(chats.c.owner, chats.c.id).filter_by(started=True, behind=True))
    return [(row.owner, row.id) for row in rows]
