"""Warnings about entries: one line for each cause, however many entries share it."""

from collections import defaultdict
from itertools import islice

from greenroom.worldbook.book import Entry

_NAMED = 5


def label(entry: Entry) -> str:
    title = entry.title or next(iter(entry.keys), "")
    return f'{entry.uid} "{title[:40]}"' if title else str(entry.uid)


class Notes:
    def __init__(self) -> None:
        self._entries: defaultdict[tuple[str, str], dict[int, Entry]] = defaultdict(dict)

    def add(self, book_name: str, entry: Entry, cause: str) -> None:
        self._entries[book_name, cause][entry.uid] = entry

    def lines(self) -> list[str]:
        lines = []
        for (book_name, cause), entries in self._entries.items():
            named = ", ".join(map(label, islice(entries.values(), _NAMED)))
            more = f" and {len(entries) - _NAMED:,} more" if len(entries) > _NAMED else ""
            noun = "entry" if len(entries) == 1 else "entries"
            book = f'Lorebook "{book_name}"' if book_name else "Lorebook"
            lines.append(f"{book}, {noun} {named}{more}: {cause}.")
        return lines
