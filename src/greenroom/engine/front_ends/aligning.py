"""Lays a front end's history beside a stored path, working back from a line that both have."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from greenroom.engine.front_ends.lines import Line, likeness, trimmed
from greenroom.engine.front_ends.reading import Sent
from greenroom.transcript.messages import Message

Fit = Literal["same", "trimmed", "alike", "rewritten"]

_POINTS: dict[Fit, int] = {"same": 3, "trimmed": 2, "alike": 1, "rewritten": -1}
_POINTS_FOR_A_GAP = -2
_COST_OF_A_LONE_MATCH = 8
_MOST_PINNED = 4
_LOOK_AROUND = 8
_TOO_SHORT_TO_BE_CUT = 6_000


@dataclass(frozen=True, slots=True)
class Held:
    """A stored message, with the digests that the front end may know it by."""

    message: Message
    digests: Collection[str]


@dataclass(frozen=True, slots=True)
class Pair:
    at: int
    """The line's index in the history."""
    message: Message
    fit: Fit


@dataclass(slots=True)
class Alignment:
    pairs: list[Pair] = field(default_factory=list)
    """Oldest first. All lines after the last of them are new."""
    deleted: list[Message] = field(default_factory=list)
    injected: list[int] = field(default_factory=list)
    """Lines between stored messages that are no part of the story."""
    strange: int = 0
    """Lines at the start that differ from what is stored in their place."""
    gaps: int = 0
    cuts: int = 0
    """Gaps that are taken for truncation. A reading that needs none is the safer one."""

    @property
    def points(self) -> int:
        fits = sum(_POINTS[pair.fit] for pair in self.pairs)
        doubts = len(self.injected) + self.strange + self.cuts
        return fits + _POINTS_FOR_A_GAP * self.gaps - doubts

    @property
    def first_new(self) -> int:
        return self.pairs[-1].at + 1 if self.pairs else 0


def fit_of(line: Line, held: Held) -> Fit:
    if not line.digests.isdisjoint(held.digests):
        return "same"
    if trimmed(line.text, held.message.text):
        return "trimmed"
    return "alike" if likeness(line.text, held.message.text) else "rewritten"


def align(
    lines: Sequence[Line], path: Sequence[Held], opening: Collection[str], sent: Sent
) -> Alignment:
    """The last line is the last of `path`. `opening` has the digests of the chat's first lines."""
    matches = _matches(lines, path)
    first, first_held = matches[0]
    found = Alignment()
    _align_head(found, lines[:first], path[:first_held], opening)
    found.pairs.append(Pair(first, path[first_held].message, "same"))
    for (before, held_before), (at, held) in pairwise(matches):
        if at > before + 1 or held > held_before + 1:
            skipped = path[held_before + 1 : held]
            at_start = path[held_before].message.position == before < _MOST_PINNED
            if at_start and _is_truncation(sent, before, len(skipped) - (at - before - 1)):
                _align_head(found, lines[before + 1 : at], skipped, (), before + 1)
                found.cuts += 1
            elif not _align_gap(found, lines, range(before + 1, at), skipped):
                break
        found.pairs.append(Pair(at, path[held].message, "same"))
    return found


def _matches(lines: Sequence[Line], path: Sequence[Held]) -> list[tuple[int, int]]:
    """Indexes of the lines and messages that are the same. Each step goes to the nearest such."""
    places = defaultdict(list)
    for index, held in enumerate(path):
        for digest in held.digests:
            places[digest].append(index)

    def same(at: int, index: int) -> bool:
        return min(at, index) >= 0 and not lines[at].digests.isdisjoint(path[index].digests)

    def step_back(at: int, index: int) -> tuple[int, int] | None:
        if same(at - 1, index - 1):
            return at - 1, index - 1
        best: tuple[int, int, int, int] | None = None
        for earlier in range(at - 1, -1, -1):
            if best and at - earlier >= best[0]:
                break
            for digest in lines[earlier].digests:
                if before := bisect_left(places[digest], index):
                    other = places[digest][before - 1]
                    back, held_back = at - earlier, index - other
                    # Short lines recur, so a match counts for more where the one before agrees.
                    doubt = 0 if same(earlier - 1, other - 1) else _COST_OF_A_LONE_MATCH
                    step = (back + held_back + doubt, abs(back - held_back), earlier, other)
                    best = min(best or step, step)
        return best[2:] if best else None

    found = [(len(lines) - 1, len(path) - 1)]
    while earlier_match := step_back(*found[-1]):
        found.append(earlier_match)
    return found[::-1]


def _is_truncation(sent: Sent, after: int, missing: int) -> bool:
    """Some front ends keep the first messages and cut what follows. That must not delete."""
    if sent.marked or missing <= 0:
        return after == 0 and missing > 2
    size = sum(map(len, sent.before)) + sum(len(line.text) for line in sent.history)
    return missing > 2 or size > _TOO_SHORT_TO_BE_CUT or (sent.keeps_greeting and after == 0)


def _align_head(
    found: Alignment,
    lines: Sequence[Line],
    path: Sequence[Held],
    opening: Collection[str],
    offset: int = 0,
) -> None:
    """Before the first match, what is missing was truncated and what differs was edited."""
    pairs: list[Pair] = []
    for back, (line, held) in enumerate(zip(reversed(lines), reversed(path), strict=False), 1):
        at = len(lines) - back
        if line.digest in opening:
            break
        fit = fit_of(line, held)
        if line.role != held.message.role or (fit == "rewritten" and len(lines) > _MOST_PINNED):
            found.strange += min(len(lines), len(path)) - len(pairs)
            break
        cut_in_two = at == 0 and fit == "trimmed" and held.message.text.endswith(line.text)
        pairs.append(Pair(offset + at, held.message, "same" if cut_in_two else fit))
    found.pairs += reversed(pairs)


def _align_gap(found: Alignment, lines: Sequence[Line], gap: range, path: Sequence[Held]) -> bool:
    """False where messages were put into the story, which then has to branch before them."""
    pairs, injected, deleted = [], [], list[Message]()
    next_held = 0
    for at in gap:
        spare_lines = (gap.stop - at) - (len(path) - next_held)
        nearby = range(next_held, min(next_held + _LOOK_AROUND, len(path)))
        fits = {i: fit_of(lines[at], path[i]) for i in nearby if _same_role(lines[at], path[i])}
        index = next((i for i, fit in fits.items() if fit != "rewritten"), None)
        if spare_lines == 0 and next_held in fits:
            index = next_held
        elif index is None and spare_lines <= 0:
            index = next(iter(fits), None)
        if index is None:
            injected.append(at)
        else:
            deleted += [held.message for held in path[next_held:index]]
            pairs.append(Pair(at, path[index].message, fits[index]))
            next_held = index + 1
    if any(_takes_a_turn(lines, at) for at in injected):
        return False
    deleted += [held.message for held in path[next_held:]]
    found.pairs += pairs
    found.injected += injected
    found.deleted += deleted
    # Old words said again after a rewind look like a delete before them. A rewind loses nothing.
    before_last_words = gap.stop == len(lines) - 1 and lines[-1].role == "user"
    found.gaps += bool(deleted) * (1 + before_last_words)
    return True


def _same_role(line: Line, held: Held) -> bool:
    return line.role == held.message.role


def _takes_a_turn(lines: Sequence[Line], at: int) -> bool:
    """An injected line makes one side speak twice."""
    return lines[at - 1].role != lines[at].role != lines[at + 1].role
