"""What newer text displaced. It is kept out of sight, and comes back if that text goes."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from greenroom.director.state import (
    Displaceable,
    Displaced,
    Evidence,
    Fact,
    Relationship,
    SceneValue,
    State,
)
from greenroom.director.text import letters

_MOST, _MOST_IN_A_SLOT = 32, 3


def slot(item: Displaceable) -> str:
    """Of the items that share one, only the newest holds."""
    if isinstance(item, SceneValue):
        return item.part
    return f"fact {letters(item.name)}" if isinstance(item, Fact) and item.name else item.id


def current(state: State) -> Iterator[Displaceable]:
    scene = state.scene
    if scene.place_from:
        yield SceneValue(part="place", text=scene.place, evidence=scene.place_from, id=scene.id)
    if scene.time_from:
        yield SceneValue(part="time", text=scene.time, evidence=scene.time_from)
    yield from state.facts
    yield from state.relationships


def overtaken_by(state: State, item: Displaceable) -> Evidence | None:
    """The first later sentence that changed its slot, for an item from a mended old message."""
    own = slot(item)
    marks = [evidence for one in _history(state) if slot(one[0]) == own for evidence in _ends(one)]
    later = (evidence for evidence in marks if evidence.position > _position(item))
    return min(later, key=lambda evidence: evidence.position, default=None)


def remember(state: State, items: Iterable[Displaceable], by: Evidence) -> tuple[Displaced, ...]:
    """All that is then displaced. The oldest give way."""
    every = [*state.displaced, *(Displaced(was=item, by=by) for item in items)]
    every.sort(key=lambda one: one.by.position)
    counts: Counter[str] = Counter()
    kept = []
    for one in reversed(every):
        counts[slot(one.was)] += 1
        if counts[slot(one.was)] <= _MOST_IN_A_SLOT:
            kept.append(one)
    return tuple(reversed(kept[:_MOST]))


def restore(
    before: State,
    after: State,
    mended: Callable[[Displaceable], Displaceable | None],
    holds: Callable[[Evidence], bool],
) -> State:
    """`after` lacks what an edit undid. `mended` gives None for an item that it undid."""
    history = _history(before)
    displaced = []
    for index, one in enumerate(before.displaced):
        if (item := mended(one.was)) is None:
            continue
        later = [
            other
            for other in history[index + 1 :]
            if slot(other[0]) == slot(item) and _position(other[0]) >= _position(item)
        ]
        undone = [other.evidence for other, _ in later if mended(other) is None]
        reasons = (one.by, *(evidence for other in later for evidence in _ends(other)))
        if by := next((why for why in reasons if why not in undone and holds(why)), None):
            displaced.append(Displaced(was=item, by=by))
        else:
            after = _with(after, item)
    return after.model_copy(update={"displaced": tuple(displaced)})


def _history(state: State) -> list[tuple[Displaceable, Evidence | None]]:
    """Each item, with what displaced it."""
    past = [(one.was, one.by) for one in state.displaced]
    return [*past, *((item, None) for item in current(state))]


def _ends(one: tuple[Displaceable, Evidence | None]) -> Iterator[Evidence]:
    """Either sentence ends whatever held before it in that slot."""
    return filter(None, (one[0].evidence, one[1]))


def _with(state: State, item: Displaceable) -> State:
    if isinstance(item, SceneValue):
        values = {item.part: item.text, f"{item.part}_from": item.evidence}
        scene = state.scene.model_copy(update={**values, "id": item.id or state.scene.id})
        return state.model_copy(update={"scene": scene})
    name = "relationships" if isinstance(item, Relationship) else "facts"
    others = (other for other in getattr(state, name) if other.id != item.id)
    return state.model_copy(update={name: tuple(sorted((*others, item), key=_position))})


def _position(item: Displaceable) -> int:
    return item.evidence.position if item.evidence else -1
