"""Why each entry is in a prompt or not, for a receipt or an author's question."""

from collections.abc import Iterable

from pydantic import BaseModel

from greenroom.worldbook.activation import Books, activate
from greenroom.worldbook.book import LoreSettings
from greenroom.worldbook.explain import explain
from greenroom.worldbook.scan import Activation, Dropped, EntryId, Fired, Scan
from greenroom.worldbook.timers import Timers

_MOST_DROPPED_LISTED = 200


class LoreLine(BaseModel):
    book: str
    uid: int
    title: str
    cause: str
    reason: str
    tokens: int = 0
    position: str | None = None


class LoreReport(BaseModel):
    fired: list[LoreLine]
    dropped: list[LoreLine]
    more_dropped: int
    budget: int
    warnings: list[str]
    asked: LoreLine | None = None
    """The entry that the question was about, fired or not."""

    def without_text(self) -> LoreReport:
        """For a player of somebody else's lore: titles and keys would give it away."""
        blank = {"title": "", "reason": ""}
        return LoreReport(
            fired=[line.model_copy(update=blank) for line in self.fired],
            dropped=[line.model_copy(update=blank) for line in self.dropped],
            more_dropped=self.more_dropped,
            budget=self.budget,
            warnings=["Some lore was left out. Its author can see why."] if self.warnings else [],
        )


def report(activation: Activation, budget: int) -> LoreReport:
    dropped = _lines(activation.dropped[:_MOST_DROPPED_LISTED])
    for line in _lines(activation.outlets):
        reason = f"{line.reason} It is an outlet's, and no outlet has a place in the prompt."
        dropped.append(line.model_copy(update={"cause": "outlet", "reason": reason}))
    return LoreReport(
        fired=_lines(activation.fired),
        dropped=dropped,
        more_dropped=max(len(activation.dropped) - _MOST_DROPPED_LISTED, 0),
        budget=budget,
        warnings=list(activation.warnings),
    )


def answer(
    books: Books, scan: Scan, settings: LoreSettings, timers: Timers | None, entry: EntryId | None
) -> LoreReport:
    """What would fire, and why."""
    found = report(activate(books, scan, settings, timers), scan.budget)
    if entry:
        reason = explain(entry, books, scan, settings, timers).reason
        book, uid = entry
        title = next(known.title for known in books[book].book.entries if known.uid == uid)
        found.asked = LoreLine(
            book=book, uid=uid, title=title, cause=reason.cause, reason=reason.text
        )
    return found


def _lines(entries: Iterable[Fired | Dropped]) -> list[LoreLine]:
    return [
        LoreLine(
            book=entry.book,
            uid=entry.uid,
            title=entry.title[:200],
            cause=entry.reason.cause,
            reason=entry.reason.text,
            tokens=entry.tokens if isinstance(entry, Fired) else 0,
            position=entry.position if isinstance(entry, Fired) else None,
        )
        for entry in entries
    ]
