"""From the shelf to the story so far: which summaries tell it, and at what length."""

from collections.abc import Sequence

from greenroom.compact.cutting import opening
from greenroom.compact.shelf import Shelf, Span, Summary, Tiling
from greenroom.models.tokens import estimate_tokens
from greenroom.prompt.fitting import fair_shares

_MOST_UNFOLDED = 12
_PLAYERS_SHARE = 0.75


def choose(shelf: Shelf, boundary: int, tokens: int) -> Tiling:
    """What tells the story before `boundary`, with as much recent detail as `tokens` allow."""
    tiling = shelf.tiling(Span(0, boundary - 1))
    overruled, pinned = shelf.overruled(boundary), shelf.pinned(boundary)
    told = [s for s in tiling.summaries if not any(map(s.place.is_under, overruled))]
    told = _unfold(shelf, told, tokens - _size([s for s in pinned if s not in told]))
    told = [summary for summary in dict.fromkeys([*told, *pinned]) if summary.text]
    return Tiling(sorted(told, key=lambda s: (s.place.first, -s.place.level)), tiling.holes)


def tell(summaries: Sequence[Summary], tokens: int) -> str:
    """Where they are too long together, each is shortened; the player's own come first."""
    own = [summary for summary in summaries if summary.pinned or summary.corrected]
    rest = [summary for summary in summaries if summary not in own]
    for_own = max(int(tokens * _PLAYERS_SHARE), tokens - _size(rest))
    shares = dict(zip(own, fair_shares([_size([s]) for s in own], for_own), strict=True))
    left = tokens - sum(shares.values())
    shares |= zip(rest, fair_shares([_size([s]) for s in rest], left), strict=True)
    return "\n\n".join(filter(None, (opening(s.text, shares[s] - 1) for s in summaries)))


def _unfold(shelf: Shelf, told: list[Summary], tokens: int) -> list[Summary]:
    """Puts what a roll-up was made from in its place, newest first, while there is room."""
    index = len(told) - 1
    while index >= 0:
        summary = told[index]
        level, first, last, _ = summary.place
        if level and summary.text and not (summary.pinned or summary.corrected):
            under = shelf.tiling(Span(first, last), below=level)
            longer = [*told[:index], *under.summaries, *told[index + 1 :]]
            if len(longer) > _MOST_UNFOLDED or _size(longer) > tokens:
                break
            if not under.holes:
                told, index = longer, index + len(under.summaries)
        index -= 1
    return told


def _size(summaries: Sequence[Summary]) -> int:
    return sum(estimate_tokens(summary.text) + 1 for summary in summaries)
