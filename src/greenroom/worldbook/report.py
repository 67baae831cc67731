"""Why each entry is in a prompt or not, for a receipt or an author's question."""

from collections.abc import Iterable

from pydantic import BaseModel

from greenroom.worldbook.scan import Activation, Dropped, Fired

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
