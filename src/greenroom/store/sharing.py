"""Taking shared items back without breaking the chats that others have with them.

Such chats go on with a copy that belongs to nobody and never changes, so the author's later
edits stay private. Only chats refer to a copy, and no route can read one.
"""

from collections.abc import Iterator

import sqlalchemy as sa

from greenroom.store.items import NOBODY, Item, audience_of
from greenroom.store.tables import chats, entries, items
from greenroom.transcript.ids import new_id

_SETTINGS_TEXT = sa.cast(chats.c.settings, sa.Text)


def share(db: sa.Connection, owner: str, item: Item) -> None:
    db.execute(sa.update(items).filter_by(id=item.id).values(audience=audience_of(owner)))


def take_back(db: sa.Connection, owner: str, item: Item) -> None:
    db.execute(sa.update(items).filter_by(id=item.id).values(audience=None))
    others = chats.c.owner != owner
    if item.kind == "character":
        playing = (others, chats.c.character_id == item.id)
        if db.scalar(sa.select(sa.exists().where(*playing))):
            copy = _copy(db, item.id, book_id=item.book_id and _copy(db, item.book_id))
            db.execute(sa.update(chats).where(*playing).values(character_id=copy))
    elif item.kind == "worldbook" and item.shared:
        named = sa.select(chats.c.id, chats.c.settings).where(
            others, _SETTINGS_TEXT.contains(item.id)
        )
        rows = db.execute(named.with_for_update()).all()
        using = [row for row in rows if item.id in row.settings.get("worldbooks", ())]
        copy = _copy(db, item.id) if using else ""
        for chat_id, settings in using:
            books = [copy if book == item.id else book for book in settings["worldbooks"]]
            changed = {**settings, "worldbooks": books}
            db.execute(sa.update(chats).filter_by(id=chat_id).values(settings=changed))


def drop_unused_copies(db: sa.Connection) -> None:
    is_copy = items.c.owner == NOBODY
    played = sa.exists().where(chats.c.character_id == items.c.id)
    db.execute(sa.delete(items).where(is_copy, items.c.kind == "character", ~played))
    copies = db.execute(sa.select(items.c.id, items.c.kind, items.c.book_id).where(is_copy)).all()
    unused = {row.id for row in copies if row.kind == "worldbook"} - {row.book_id for row in copies}
    if unused:
        unused.difference_update(_attached_books(db))
    for book in unused:
        db.execute(sa.delete(items).filter_by(id=book))


def _attached_books(db: sa.Connection) -> Iterator[str]:
    query = sa.select(chats.c.settings).where(_SETTINGS_TEXT.contains("worldbooks"))
    for settings in db.scalars(query.execution_options(yield_per=1_000)):
        yield from settings.get("worldbooks", ())


def _copy(db: sa.Connection, item_id: str, book_id: str | None = None) -> str:
    copy = new_id()

    def rows(table: sa.Table, key: str, **changed: str | None) -> None:
        own = {"owner": NOBODY, key: copy, **changed}
        columns = [sa.literal(own[c.name], c.type) if c.name in own else c for c in table.c]
        source = sa.select(*columns).where(table.c[key] == item_id)
        db.execute(sa.insert(table).from_select(list(table.c), source))

    rows(items, "id", book_id=book_id, digest=None, audience=None)
    rows(entries, "book_id")
    return copy
