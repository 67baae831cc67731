"""What a module may read of a chat: the kept path up to one message, and the records on it."""

from collections.abc import Collection

import sqlalchemy as sa

from greenroom.errors import Conflict
from greenroom.models.tokens import estimate_tokens
from greenroom.store import changes, corrections, records
from greenroom.store import messages as tree
from greenroom.store.messages import END, Details
from greenroom.transcript.corrections import Correction
from greenroom.transcript.messages import Message
from greenroom.transcript.records import Record

_PAGE = 256


class PathMoved(Conflict):
    """The player swiped or rewound, so the work in hand is for text that is no longer kept."""


class KeptPath:
    """Lives for one transaction. Hidden messages are never returned, so no model can see one."""

    def __init__(self, db: sa.Connection, chat_id: str, tip: Message | None) -> None:
        if tip and not tree.is_kept(db, chat_id, tip.id, tip.position):
            raise PathMoved("The chat changed while this turn was being prepared. Try again.")
        self.db = db
        self._chat = chat_id
        self._end = tip.position if tip else -1

    def messages(self, first: int = 0, last: int = END, limit: int = END) -> list[Message]:
        """The first `limit` messages of a span."""
        found: list[Message] = []
        while len(found) < limit:
            wanted = limit - len(found)
            page = tree.oldest(self.db, self._chat, wanted, first, min(last, self._end))
            found += [message for message in page if not message.hidden]
            if len(page) < wanted:
                break
            first = page[-1].position + 1
        return found

    def recent(
        self, *, limit: int = END, tokens: int = END, first: int = 0, last: int = END
    ) -> list[Message]:
        """The end of a span, oldest first: `limit` messages, or just over `tokens` of them."""
        found: list[Message] = []
        size = min(limit, _PAGE)
        while size and (
            page := tree.newest(self.db, self._chat, size, first, min(last, self._end))
        ):
            for message in reversed(page):
                if not message.hidden:
                    found.append(message)
                    tokens -= estimate_tokens(message.text) + 1
                if tokens < 0 or len(found) == limit:
                    return found[::-1]
            if len(page) < size:
                break
            last = page[0].position - 1
        return found[::-1]

    def by_ids(self, ids: Collection[str]) -> dict[str, Message]:
        """Those of the messages that are on this path."""
        return {
            message.id: message
            for message in tree.by_ids(self.db, self._chat, ids).values()
            if not message.hidden
            and message.position <= self._end
            and tree.is_kept(self.db, self._chat, message.id, message.position)
        }

    def count(self, first: int, last: int = END) -> int:
        """Hidden messages included. It takes time in proportion to the span."""
        return tree.count(self.db, self._chat, first, min(last, self._end))

    def details(self, page: list[Message]) -> list[Details]:
        return tree.details(self.db, self._chat, page)

    def latest(self, kind: str, last: int = END) -> Record | None:
        return records.latest(self.db, self._chat, kind, min(last, self._end))

    def pieces(
        self, kind: str, first: int = 0, last: int = END, *, limit: int = END, newest: bool = False
    ) -> list[Record]:
        """Those that end in a span, oldest first. `newest` takes `limit` from the span's end."""
        return records.pieces(self.db, self._chat, kind, first, min(last, self._end), limit, newest)

    def corrections(self, collection: str) -> dict[str, Correction]:
        """By item id, for `overlay`."""
        return corrections.visible(self.db, self._chat, collection, self._end)

    def corrections_in(self, collections: Collection[str]) -> dict[str, dict[str, Correction]]:
        """By collection, in one query."""
        return corrections.visible_in(self.db, self._chat, collections, self._end)

    def changed_since(self, edits: int, last: int) -> bool:
        """Whether this path reads differently up to `last`. Other branches do not count."""
        return bool(changes.on_path(self.db, self._chat, edits, last))

    def edited_since(self, edits: int) -> list[int]:
        """The positions edited or deleted since the chat had that many edits, for a cache."""
        return changes.positions_since(self.db, self._chat, edits)
