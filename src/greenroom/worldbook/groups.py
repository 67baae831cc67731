"""Inclusion groups: of the entries that share one, a single entry fires."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from random import Random

from greenroom.worldbook.matching import Candidate
from greenroom.worldbook.notes import label
from greenroom.worldbook.scan import Reason


def group_losers(
    matched: list[Candidate],
    holders: Mapping[str, Candidate],
    score: Callable[[Candidate], int],
    *,
    scoring: bool,
    seed: str,
) -> dict[Candidate, Reason]:
    """`matched` runs from the highest order down. `holders` fired earlier in this turn."""
    groups: defaultdict[str, list[Candidate]] = defaultdict(list)
    for candidate in matched:
        for name in dict.fromkeys(candidate.rule.entry.groups):
            groups[name].append(candidate)
    losers: dict[Candidate, Reason] = {}

    def lose(name: str, members: list[Candidate], winner: Candidate) -> None:
        text = f'Entry {label(winner.rule.entry)} won the group "{name}".'
        reason = Reason("group", text, via=winner.id)
        losers.update((one, reason) for one in members if one is not winner and not one.sticky)

    # Groups that are already taken go first, so that their losers win no other group.
    for name, members in groups.items():
        if holder := next((one for one in members if one.sticky), holders.get(name)):
            lose(name, members, holder)
    for name, members in groups.items():
        members = [one for one in members if one not in losers and not one.sticky]
        if len(members) > 1:
            best = _best_scored(members, score, scoring)
            lose(name, members, _winner(best, f"{seed}:{name}"))
    return losers


def _best_scored(
    members: list[Candidate], score: Callable[[Candidate], int], by_default: bool
) -> list[Candidate]:
    """An entry that is not scored stays in, and still sets the bar for the others."""
    own = [member.rule.entry.group_scoring for member in members]
    scored = [by_default if choice is None else choice for choice in own]
    if not any(scored):
        return members
    scores = [score(member) for member in members]
    best = max(scores)
    return [
        member
        for member, counts, points in zip(members, scored, scores, strict=True)
        if points == best or not counts
    ]


def _winner(members: list[Candidate], seed: str) -> Candidate:
    if prioritised := [member for member in members if member.rule.entry.group_override]:
        return prioritised[0]
    weights = [member.rule.entry.group_weight for member in members]
    return Random(seed).choices(members, weights)[0] if any(weights) else members[0]
