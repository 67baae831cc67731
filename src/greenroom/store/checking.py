"""Finding what is wrong in a store, and mending what can be worked out from the messages."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter
from pydantic_core import from_json

from greenroom.store.tables import changes, chats, corrections, kept, messages, records, turns
from greenroom.transcript.corrections import Correction
from greenroom.transcript.records import RUNNING, Record

Mend = Callable[[sa.Connection], object]

NO_SETTINGS = "its settings cannot be read"

_CORRECTION = TypeAdapter(Correction)
_AS_STORED = (
    *records.c["kind", "anchor_id", "first", "last", "data", "blob", "id"],
    records.c.seen,
)


@dataclass(frozen=True, slots=True)
class Flaw:
    problem: str
    """It holds no text of the chat."""
    mend: Mend | None = None
    record: Record | None = None
    """The one that mending removes."""


def in_the_file(db: sa.Connection) -> list[str]:
    """PostgreSQL keeps its own pages and keys sound."""
    if db.dialect.name != "sqlite":
        return []
    pages = db.exec_driver_sql("PRAGMA integrity_check(10)").scalars().all()
    strays = Counter(db.exec_driver_sql("PRAGMA foreign_key_check").scalars().all())
    return [
        *(f"SQLite reports: {line}" for line in pages if line != "ok"),
        *(f"{count} row(s) of {table} belong to nothing" for table, count in strays.items()),
    ]


def all_chats(db: sa.Connection) -> list[tuple[str, str]]:
    """The owner and id of each."""
    return [(row.owner, row.id) for row in db.execute(sa.select(chats.c.owner, chats.c.id))]


class ChatCheck:
    """It reads JSON as plain text, since a chat's own row may be what is damaged."""

    def __init__(self, db: sa.Connection, chat_id: str) -> None:
        self._db, self._id = db, chat_id
        counts = chats.c["owner", "leaf_id", "length", "numbered", "edits"]
        documents = map(_as_text, chats.c["settings", "failures", "calibration"])
        self._chat = db.execute(sa.select(*counts, *documents).where(chats.c.id == chat_id)).one()
        node = sa.select(*messages.c["id", "parent_id", "position", "number"])
        rows = db.execute(node.filter_by(chat_id=chat_id).order_by(messages.c.number))
        self._nodes = {row.id: row for row in rows}
        self._parents = {id_: self._sound_parent(row) for id_, row in self._nodes.items()}
        steps = sa.select(kept.c.position, kept.c.message_id).filter_by(chat_id=chat_id)
        self._kept = [tuple(step) for step in db.execute(steps.order_by(kept.c.position))]
        self._leaf = self._sound_leaf()
        self.path = self._path_to(self._leaf)
        """The positions and ids that the kept path should have."""

    def tree(self) -> Iterator[Flaw]:
        for id_, parent in self._parents.items():
            if parent != self._nodes[id_].parent_id:
                joined = self._set(messages, {"id": id_}, parent_id=parent)
                yield Flaw("a message has lost the one before it", joined)
        if self._leaf != self._chat.leaf_id:
            yield Flaw("its last message is missing", self._set_own(leaf_id=self._leaf))
        if self._kept != self.path:
            yield Flaw("its kept path does not follow its messages", self._lay_path)

    def counts(self) -> Iterator[Flaw]:
        chat = self._chat
        newest = sa.select(sa.func.max(changes.c.number)).filter_by(chat_id=self._id)
        numbers = (node.number + 1 for node in self._nodes.values())
        right = {
            "length": len(self.path),
            "numbered": max(chat.numbered, max(numbers, default=0)),
            "edits": max(chat.edits, self._db.scalar(newest) or 0),
        }
        for name, value in right.items():
            if getattr(chat, name) != value:
                yield Flaw(f"its count `{name}` is wrong", self._set_own(**{name: value}))

    def documents(self, shapes: dict[str, Callable[[Any], object]]) -> Iterator[Flaw]:
        """`shapes` raise ValueError, for "settings", "failures", "calibration" and "receipt"."""
        if not _reads_as(self._chat.settings, shapes["settings"]):
            yield Flaw(NO_SETTINGS)
        for name in ("failures", "calibration"):
            if not _reads_as(getattr(self._chat, name), shapes[name]):
                yield Flaw(f"its {name} cannot be read", self._set_own(**{name: {}}))
        for turn, receipt in self._streamed(turns, turns.c.id, _as_text(turns.c.receipt)):
            if receipt is not None and not _reads_as(receipt, shapes["receipt"]):
                cleared = self._set(turns, {"id": turn}, receipt=sa.null())
                yield Flaw("a receipt cannot be read", cleared)

    def anchors(self) -> Iterator[Flaw]:
        """Of the log of edits, and of the player's corrections."""
        logged = sa.select(*changes.c["number", "via_id", "via_position", "message_id", "deleted"])
        for row in self._db.execute(logged.filter_by(chat_id=self._id)).all():
            exists = row.deleted or row.message_id in self._nodes
            if not (exists and self._is_at(row.via_id, row.via_position)):
                gone = self._remove(changes, number=row.number, via_id=row.via_id)
                yield Flaw("an edit is logged for a missing message", gone)
        places = corrections.c["collection", "item_id", "anchor_id", "position"]
        made = sa.select(*places, _as_text(corrections.c.data)).filter_by(chat_id=self._id)
        for row in self._db.execute(made).all():
            key = {"collection": row.collection, "item_id": row.item_id}
            if not _reads_as(row.data, _CORRECTION.validate_python):
                yield Flaw("a correction cannot be read", self._remove(corrections, **key))
            elif row.anchor_id and not self._is_at(row.anchor_id, row.position):
                freed = self._set(corrections, key, anchor_id=None, position=None)
                yield Flaw("a correction hangs on a missing message", freed)

    def records(self, is_sound: Callable[[Record], bool]) -> Iterator[Flaw]:
        for *values, seen in self._streamed(records, *_AS_STORED):
            record = Record(*values)
            if not self._is_at(record.anchor, record.last):
                problem = "hangs on a missing message"
            elif not (RUNNING <= record.first <= record.last and seen >= 0 and is_sound(record)):
                problem = "is damaged"
            else:
                continue
            place = {"kind": record.kind, "last": record.last, "anchor_id": record.anchor}
            gone = self._remove(records, **place, first=record.first)
            record.data = record.blob = None
            yield Flaw(f"a {record.kind} record {problem}", gone, record)

    def _sound_parent(self, node: sa.Row[Any]) -> str | None:
        """Where it is lost, the newest of the nearest older messages stands in."""
        parent = self._nodes.get(node.parent_id)
        if node.parent_id is None or (parent and parent.position < node.position):
            return parent.id if parent else None
        older = [n for n in self._nodes.values() if n.position < node.position]
        nearest = max(
            older, key=lambda n: (n.number < node.number, n.position, n.number), default=None
        )
        return nearest.id if nearest else None

    def _sound_leaf(self) -> str | None:
        if self._chat.leaf_id is None and not self._kept:
            return None
        wanted = [
            self._chat.leaf_id,
            *(id_ for _, id_ in reversed(self._kept)),
            *[*self._nodes][-1:],
        ]
        return next((id_ for id_ in wanted if id_ in self._nodes), None)

    def _path_to(self, leaf: str | None) -> list[tuple[int, str]]:
        path = []
        while leaf:
            path.append((self._nodes[leaf].position, leaf))
            leaf = self._parents[leaf]
        return path[::-1]

    def _lay_path(self, db: sa.Connection) -> None:
        self._remove(kept)(db)
        row = {"chat_id": self._id, "owner": self._chat.owner}
        if steps := [{**row, "position": at, "message_id": id_} for at, id_ in self.path]:
            db.execute(sa.insert(kept), steps)

    def _is_at(self, message: str, position: int) -> bool:
        return message in self._nodes and self._nodes[message].position == position

    def _streamed(
        self, table: sa.Table, *columns: sa.ColumnElement[Any]
    ) -> Iterator[Sequence[Any]]:
        """A page at a time, since a long chat's rows together may not fit in memory."""
        query = sa.select(*columns).where(table.c.chat_id == self._id)
        key = list(table.primary_key)
        paged = query.add_columns(*(column.label(None) for column in key)).order_by(*key).limit(500)
        rows = self._db.execute(paged).all()
        while rows:
            yield from (row[: -len(key)] for row in rows)
            rows = self._db.execute(paged.where(sa.tuple_(*key) > rows[-1][-len(key) :])).all()

    def _set(self, table: sa.Table, key: dict[str, Any], **values: Any) -> Mend:
        change = sa.update(table).filter_by(chat_id=self._id, **key).values(values)
        return lambda db: db.execute(change)

    def _set_own(self, **values: Any) -> Mend:
        return lambda db: db.execute(sa.update(chats).filter_by(id=self._id).values(values))

    def _remove(self, table: sa.Table, **key: Any) -> Mend:
        return lambda db: db.execute(sa.delete(table).filter_by(chat_id=self._id, **key))


def exists(db: sa.Connection, chat_id: str, *, lock: bool) -> bool:
    query = sa.select(chats.c.id).filter_by(id=chat_id)
    return db.scalar(query.with_for_update() if lock else query) is not None


def _as_text(column: sa.ColumnElement[Any]) -> sa.Label[str]:
    return sa.cast(column, sa.Text).label(column.name)


def _reads_as(text: str, shape: Callable[[Any], object]) -> bool:
    try:
        shape(from_json(text))
    except ValueError, TypeError:
        return False
    return True
