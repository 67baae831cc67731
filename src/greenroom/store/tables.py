"""The schema. A change here needs a migration."""

from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json, to_json

metadata = sa.MetaData()


class Text(sa.TypeDecorator[str]):
    """PostgreSQL cannot hold NUL, so neither database is given one."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\0", "")


class DerivedJson(sa.TypeDecorator[Any]):
    """Reads as None where it is damaged, so that its module can make it again."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str:
        return to_json(value).decode()

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> Any:
        try:
            return from_json(value)
        except ValueError, TypeError:
            return None


def _required(name: str, kind: Any = Text) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def _key(name: str, kind: Any = Text) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _part_of(parent: str, name: str) -> sa.Column[Any]:
    return sa.Column(
        name, Text, sa.ForeignKey(f"{parent}.id", ondelete="CASCADE"), primary_key=True
    )


def _table(name: str, *parts: Any) -> sa.Table:
    return sa.Table(name, metadata, _required("owner"), *parts)


def _index_where(name: str, condition: str, *columns: str, unique: bool = False) -> sa.Index:
    where = sa.text(condition)
    return sa.Index(name, *columns, unique=unique, sqlite_where=where, postgresql_where=where)


users = sa.Table(
    "users",
    metadata,
    _key("owner"),  # The user's id, under the name that it has in every other table.
    _required("tier"),
    _required("is_service", sa.Boolean),
    sa.Column("service", Text),  # The service whose end user this is.
    _required("created", sa.Double),
    _required("minute_began", sa.Double),
    _required("minute_turns", sa.Integer),
    sa.Index("users_by_service", "service", "owner"),
)

keys = _table(
    "api_keys",
    _key("id"),
    _required("digest"),
    _required("label"),
    _required("ending"),
    _required("created", sa.Double),
    sa.ForeignKeyConstraint(["owner"], ["users.owner"], ondelete="CASCADE"),
    sa.Index("api_keys_by_digest", "digest", unique=True),
    sa.Index("api_keys_by_user", "owner"),
)

# Characters, books, personas and presets.
items = _table(
    "items",
    _key("id"),
    _required("kind"),
    _required("name"),
    _required("version", sa.Integer),
    _required("is_default", sa.Boolean),
    sa.Column("digest", Text),  # Of the imported file, so that it is not imported twice.
    sa.Column("book_id", Text, sa.ForeignKey("items.id", ondelete="SET NULL")),
    sa.Column("audience", Text),  # With whom it is shared.
    _required("created", sa.Double),
    _required("updated", sa.Double),
    _required("data"),  # JSON, kept as text so that its parsed form can be cached by it.
    sa.Index("items_by_kind", "owner", "kind", "id"),
    _index_where("items_shared", "audience IS NOT NULL", "audience", "kind", "id"),
    _index_where("items_by_book", "book_id IS NOT NULL", "book_id"),
    sa.Index("items_by_digest", "owner", "kind", "digest", unique=True),
)

entries = _table(
    "entries",
    _part_of("items", "book_id"),
    _key("ordinal", sa.Integer),
    _required("uid", sa.BigInteger),
    _required("data"),  # JSON, kept as text so that a whole book is parsed in one call.
    sa.Index("entries_by_uid", "book_id", "uid", unique=True),
)

files = _table(
    "files",
    _part_of("items", "item_id"),
    _key("path"),
    _required("data", sa.LargeBinary),
)

chats = _table(
    "chats",
    _key("id"),
    _required("title"),
    sa.Column("character_id", Text, sa.ForeignKey("items.id")),
    _required("character_name"),
    sa.Column("story_id", Text),
    sa.Column("external_id", Text),
    _required("settings", sa.JSON),
    _required("seed"),
    sa.Column("leaf_id", Text),
    _required("length", sa.Integer),
    _required("numbered", sa.Integer),  # Messages ever added, swipes included.
    _required("revision", sa.Integer),
    _required("edits", sa.Integer),
    sa.Column("turn_id", Text),
    _required("started", sa.Boolean),
    _required("behind", sa.Boolean),
    _required("backlog_through", sa.Integer),
    _required("backfill_calls", sa.Integer),
    _required("backfill_confirmed", sa.Boolean),
    _required("failures", sa.JSON),
    _required("calibration", sa.JSON),
    _required("borrowed", sa.Boolean),
    sa.Column("forked_from", Text),
    sa.Column("digest", Text),
    _required("created", sa.Double),
    _required("updated", sa.Double),
    sa.Index("chats_by_recency", "owner", "updated", "id"),
    sa.Index("chats_behind", "behind"),
    sa.Index("chats_by_character", "character_id"),
    sa.Index("chats_by_external_id", "owner", "external_id", unique=True),
    sa.Index("chats_by_digest", "owner", "digest", unique=True),
)

# The header of an imported log. It can be large, so it stays out of the row that turns rewrite.
chat_headers = _table("chat_headers", _part_of("chats", "chat_id"), _required("data", sa.JSON))

# What a chat has of its own: the Actor's card, and the story as it was when the chat began.
chat_content = _table(
    "chat_content", _part_of("chats", "chat_id"), sa.Column("story", Text), _required("card")
)

messages = _table(
    "messages",
    _part_of("chats", "chat_id"),
    _key("id"),
    sa.Column("parent_id", Text),
    _required("position", sa.Integer),
    _required("number", sa.Integer),
    _required("role"),
    _required("name"),
    _required("hidden", sa.Boolean),
    _required("status"),
    _required("created", sa.Double),
    sa.Column("turn_id", Text),
    sa.Column("external_id", Text),
    _required("text"),
    _required("reasoning"),
    _required("raw"),
    _required("extra", sa.JSON),
    sa.Index("messages_by_parent", "chat_id", "parent_id", "number"),
    _index_where(
        "messages_by_external_id", "external_id IS NOT NULL", "chat_id", "external_id", unique=True
    ),
)

# Digests of messages, by which the history that a front end sends is recognised.
fingerprints = _table(
    "fingerprints",
    _key("chat_id"),
    _key("message_id"),
    _key("digest"),
    sa.ForeignKeyConstraint(
        ["chat_id", "message_id"], ["messages.chat_id", "messages.id"], ondelete="CASCADE"
    ),
    sa.Index("fingerprints_by_digest", "owner", "digest"),
)

# The kept path, so that nothing has to walk the tree to read it.
kept = _table(
    "kept",
    _part_of("chats", "chat_id"),
    _key("position", sa.Integer),
    _required("message_id"),
)

changes = _table(
    "changes",
    _part_of("chats", "chat_id"),
    _key("number", sa.Integer),
    _key("via_id"),  # The change lies on every path through this message.
    _required("via_position", sa.Integer),
    _required("message_id"),
    _required("position", sa.Integer),
    _required("deleted", sa.Boolean),
    sa.Column("old_text", Text),
)

records = _table(
    "records",
    _part_of("chats", "chat_id"),
    _key("kind"),
    _key("last", sa.Integer),
    _key("anchor_id"),
    _key("first", sa.Integer),
    _required("id"),
    _required("seen", sa.Integer),  # The chat's count of edits when its text was read.
    sa.Column("data", DerivedJson),
    sa.Column("blob", sa.LargeBinary),
    sa.Index("records_by_anchor", "chat_id", "anchor_id"),
    _index_where("records_with_spans", "first >= 0 AND first < last", "chat_id", "last", "first"),
)

corrections = _table(
    "corrections",
    _part_of("chats", "chat_id"),
    _key("collection"),
    _key("item_id"),
    sa.Column("anchor_id", Text),
    sa.Column("position", sa.Integer),
    _required("data", sa.JSON),
)

# What was sent to a memory service. It hangs on no message, so that dropped text can be retracted.
deliveries = _table(
    "deliveries",
    _part_of("chats", "chat_id"),
    _key("target"),
    _key("last", sa.Integer),
    _required("data", sa.JSON),
)

turns = _table(
    "turns",
    _part_of("chats", "chat_id"),
    _key("id"),
    _required("status"),
    sa.Column("request_key", Text),
    _required("request_digest"),
    sa.Column("input_id", Text),
    sa.Column("reply_id", Text),
    _required("stop", sa.Boolean),
    _required("heartbeat", sa.Double),
    sa.Column("receipt", sa.JSON),
    _index_where("turns_by_key", "request_key IS NOT NULL", "chat_id", "request_key", unique=True),
)

# The text of prompt sections, once however many receipts name it.
prompt_texts = _table(
    "prompt_texts",
    _part_of("chats", "chat_id"),
    _key("digest"),
    sa.Column("first", sa.Integer),  # The span of the chat that it quotes or retells.
    sa.Column("last", sa.Integer),
    _required("text"),
)

# The ledger. It outlives its chats, and holds no text.
calls = _table(
    "calls",
    _key("id"),
    sa.Column("chat_id", Text),
    sa.Column("turn_id", Text),
    _required("purpose"),
    _required("model"),
    _required("input_tokens", sa.BigInteger),
    _required("output_tokens", sa.BigInteger),
    _required("cached_tokens", sa.BigInteger),
    _required("estimated", sa.Boolean),
    _required("started", sa.Double),
    _required("seconds", sa.Double),
    sa.Column("first_token_seconds", sa.Double),
    sa.Column("error", Text),
    sa.Column("service", Text),  # That of its user, which is billed for it.
    sa.Index("calls_by_user", "owner", "id"),
    _index_where("calls_by_service", "service IS NOT NULL", "service", "id"),
    sa.Index("calls_by_turn", "chat_id", "turn_id"),
)
