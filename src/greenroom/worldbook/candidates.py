"""Finds the few entries that a turn has to decide on."""

from collections.abc import Iterable, Mapping

from greenroom.worldbook.conditions import scene_text
from greenroom.worldbook.index import BookIndex
from greenroom.worldbook.matching import Candidate, Matcher, Passage
from greenroom.worldbook.scan import EntryId, Scan
from greenroom.worldbook.timers import Running


class Candidates:
    def __init__(
        self, books: Mapping[str, BookIndex], scan: Scan, matcher: Matcher, timers: Running
    ) -> None:
        self.open: dict[EntryId, Candidate] = {}
        """Woken, and not decided for good."""
        self._books, self._matcher, self._timers = books, matcher, timers
        self._numbers = {book: number for number, book in enumerate(books)}
        self._woken: dict[EntryId, Candidate] = {}
        scene = scene_text(scan.scene)
        for book, index in books.items():
            self._wake_all(book, index.always)
            for needle in index.scenes.find(scene):
                self._wake_all(book, index.scenes.owners[needle])
            for written, uids in index.by_macro_key.items():
                key = matcher.fill(index.read_key(written))
                if key.pattern or key.refusal:
                    self._wake_all(book, uids)
            self._read_chat(book, index)
        for book, uid in (*timers.sticky, *scan.semantic_hits):
            self.wake(book, uid)

    def wake(self, book: str, uid: int) -> Candidate | None:
        index = self._books.get(book)
        if (book, uid) not in self._woken and index and (rule := index.rule(uid)):
            sticky = (book, uid) in self._timers.sticky
            candidate = Candidate(book, self._numbers[book], index, rule, sticky)
            self._woken[book, uid] = self.open[book, uid] = candidate
        return self._woken.get((book, uid))

    def read_lore(self, passage: Passage) -> None:
        for book, index in self._books.items():
            if index.book.recursive is not False:
                self._wake_all(book, self._near(index, passage))

    def read_one_message_more(self) -> None:
        self._matcher.extra_depth += 1
        for book, index in self._books.items():
            depth = self._matcher.book_depth(index)
            for passage in self._matcher.messages(depth)[depth - 1 :]:
                self._wake_all(book, self._near(index, passage))

    def _read_chat(self, book: str, index: BookIndex) -> None:
        depth = self._matcher.book_depth(index)
        for back, passage in enumerate(self._matcher.messages(max(depth, index.deepest_scan))):
            near = self._near(index, passage)
            if back >= depth:
                near = [uid for uid in near if back < (index.entry(uid).scan_depth or 0)]
            self._wake_all(book, near)
        for name in sorted(index.card_texts):
            near = self._near(index, self._matcher.card_text(name))
            self._wake_all(book, [uid for uid in near if name in index.entry(uid).also_scan])

    def _near(self, index: BookIndex, passage: Passage) -> list[int]:
        """The entries with a key that may be in the passage."""
        owners = index.keys.owners
        near = [uid for needle in index.keys.find(passage.folded) for uid in owners[needle]]
        for written, uids in index.by_macro_key.items():
            key = self._matcher.fill(index.read_key(written))
            if key.text and not key.pattern and key.needles and key.needles[0] in passage.folded:
                near += uids
        return near

    def _wake_all(self, book: str, uids: Iterable[int]) -> None:
        for uid in uids:
            self.wake(book, uid)
