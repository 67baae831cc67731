"""A front end's own lines that have a speaker's role. They give themselves away by moving."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from greenroom.engine.front_ends.aligning import Alignment
from greenroom.engine.front_ends.lines import Line, digest_of, paragraphs

_SHORTEST = 12


def moved(lines: Sequence[Line], found: Alignment) -> set[str]:
    """The digests of paragraphs that have left a stored message, and turn up in a later line."""
    left = [(message.role, set(paragraphs(message.text))) for message in found.deleted]
    for pair in found.pairs:
        if pair.fit != "same" and pair.message.role == "user":
            gone = set(paragraphs(pair.message.text)) - set(paragraphs(lines[pair.at].text))
            left.append(("user", gone))
    if not (left or found.injected):
        return set()
    changed = [pair.at for pair in found.pairs if pair.fit != "same"]
    later = [*changed, *range(found.first_new, len(lines))]
    shown = {(lines[at].role, part) for at in later for part in _removable(lines, at)}
    parts = [part for role, gone in left for part in gone if (role, part) in shown]
    parts += [part for at in found.injected for part in paragraphs(lines[at].text)]
    return {digest_of(part) for part in parts if len(part) >= _SHORTEST}


def without(lines: Sequence[Line], known: Collection[str]) -> tuple[list[Line], list[str]]:
    """The history proper, and what was taken out of it."""
    if not known:
        return list(lines), []
    history, notes = list[Line](), []
    for at, line in enumerate(lines):
        taken = [part for part in _removable(lines, at) if digest_of(part) in known]
        rest = [part for part in paragraphs(line.text) if part not in taken] if taken else []
        others = [*history[-1:], *lines[at + 1 : at + 2]]
        if not taken or not (rest or any(other.role == line.role for other in others)):
            history.append(line)
            continue
        notes += taken
        if rest:
            history.append(replace(line, text="\n\n".join(rest), as_sent=line.text))
    return history, notes


def _removable(lines: Sequence[Line], at: int) -> list[str]:
    """A speaker's only words are their own, even where they repeat something."""
    parts = paragraphs(lines[at].text)
    beside = (*lines[max(at - 1, 0) : at], *lines[at + 1 : at + 2])
    return parts if len(parts) > 1 or any(x.role == lines[at].role for x in beside) else []
