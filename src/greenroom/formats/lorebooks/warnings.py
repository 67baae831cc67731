"""What an import keeps but does not run."""

from collections import defaultdict

from greenroom.worldbook.book import Book


class Warnings:
    """One line for each cause, however many entries have it."""

    def __init__(self) -> None:
        self._uids: defaultdict[str, list[int]] = defaultdict(list)

    def add(self, cause: str, uid: int) -> None:
        self._uids[cause].append(uid)

    def about(self, book: Book) -> list[str]:
        return [f"{cause}: entries {uids}." for cause, uids in self._uids.items()]
