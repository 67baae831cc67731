"""Whether an overlap shows that a history is a stored chat's. In doubt, it does not."""

from collections.abc import Sequence
from itertools import pairwise

from greenroom.engine.front_ends.aligning import Alignment, Pair
from greenroom.engine.front_ends.lines import Line
from greenroom.transcript.messages import Message

_TELLING_BYTES = 60
_TELLING_LINES = 3


def is_convincing(
    lines: Sequence[Line], found: Alignment, newest: Sequence[Message], *, branches_at_once: bool
) -> bool:
    """`newest` is the end of the kept path. `branches_at_once`: they share no past."""
    exact = [p for p in found.pairs if p.fit in ("same", "trimmed") and not _is_greeting(p.message)]
    if not exact:
        return False
    from_start = starts_at_root(found)
    players = [message for message in newest if message.role == "user"]
    barely_begun = len(players) <= 1 and newest[0].parent is None
    replies = [pair for pair in exact if pair.message.role == "assistant"]
    if from_start and branches_at_once and not barely_begun:
        return False  # Many chats open with the same greeting and the same first words.
    against = found.strange + sum(pair.fit == "rewritten" for pair in found.pairs[:-1])
    distinct = len({lines[pair.at].digest for pair in exact})
    if distinct < against:
        return False
    at_end = ends_at_leaf(found, newest)
    size = sum(len(lines[pair.at].text.encode()) for pair in exact)
    if not replies:
        if from_start:
            return not against and (barely_begun or distinct > 1 or not branches_at_once)
        # A new chat may open with the very question that was last asked in another.
        answered = exact[0].at < len(lines) - 1
        return answered and at_end and not against and size >= _TELLING_BYTES
    if any(one.at + 1 == other.at for one, other in pairwise(exact)):
        return from_start or at_end or size >= _TELLING_BYTES or distinct >= _TELLING_LINES
    # A reply that the model keeps giving, such as a refusal, is in other chats too.
    stock = all(sum(m.text == pair.message.text for m in newest) > 1 for pair in replies)
    return (size >= _TELLING_BYTES and not (stock and against)) or (at_end and not against)


def starts_at_root(found: Alignment) -> bool:
    return bool(found.pairs) and found.pairs[0].at == 0 and found.pairs[0].message.parent is None


def ends_at_leaf(found: Alignment, newest: Sequence[Message]) -> bool:
    """The history goes on from where the chat stands, or swipes its last reply."""
    last, leaf = found.pairs[-1].message, newest[-1]
    return leaf.parent in (last.id, last.parent)


def goes_straight_on(lines: Sequence[Line], found: Alignment, newest: Sequence[Message]) -> bool:
    """It is the chat's next turn or a swipe, with nothing to be taken for an edit or a delete."""
    unchanged = len(found.pairs) == found.first_new >= len(lines) - 1 and not found.deleted
    same = all(pair.fit == "same" for pair in found.pairs)
    return unchanged and same and ends_at_leaf(found, newest)


def shares_a_past(pairs: Sequence[Pair], kept_through: int) -> bool:
    """More of the kept path than a greeting and the player's first words."""
    kept = (pair.message for pair in pairs if pair.message.position <= kept_through)
    return [message.role for message in kept if not _is_greeting(message)] not in ([], ["user"])


def _is_greeting(message: Message) -> bool:
    return message.role == "assistant" and message.parent is None
