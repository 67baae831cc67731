"""Merging small changes into a whole candidate state. The model proposes, and this decides."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from greenroom.director.state import (
    MAX_PEOPLE,
    MOST_ITEMS,
    Commitment,
    CommitmentFields,
    Ending,
    Entry,
    Evidence,
    Fact,
    FactFields,
    Outcome,
    Relationship,
    RelationshipFields,
    Scene,
    State,
    stable_id,
)
from greenroom.director.text import letters, likeness
from greenroom.director.view import View

E = TypeVar("E", bound=Entry)

_MOST_OPEN = 36
_SAME_ITEM = 0.85
_SAME_SENTENCE_EDITED = 0.5


class Draft:
    """Newer evidence wins, so mending an old message never turns the present back."""

    def __init__(self, view: View, lost: Sequence[Entry] = ()) -> None:
        self.view = view
        self.notes: list[str] = []
        self._lost = list(lost)

    @property
    def state(self) -> State:
        return self.view.state

    def move(self, place: str, evidence: Evidence) -> None:
        scene, seen = self.state.scene, self.view.scene
        here = (_place_key(seen["place"]), _place_key(scene.place))
        if _place_key(place) in here or _later(scene.place_from, evidence):
            return
        if not any(here) or seen.get("pinned"):
            self._scene(place=place, place_from=evidence)
            return
        moved = Scene(
            id=stable_id("scene", evidence.message, letters(evidence.quote)),
            place=place,
            place_from=evidence,
            time=seen["time"],
            time_from=scene.time_from,
            present=seen["present"],
            entered=scene.entered,
            left=scene.left,
        )
        self._set(scene=moved)

    def set_time(self, time: str, evidence: Evidence) -> None:
        if not _later(self.state.scene.time_from, evidence):
            self._scene(time=time, time_from=evidence)

    def enter(self, name: str, evidence: Evidence) -> None:
        scene = self.state.scene
        name = _spelling(name, [*scene.present, *scene.left])
        too_late = _later(scene.left.get(name), evidence) or _later(scene.place_from, evidence)
        if not too_late and name not in scene.present and len(scene.present) < MAX_PEOPLE:
            left = {other: why for other, why in scene.left.items() if other != name}
            entered = {**scene.entered, name: evidence}
            self._scene(present=(*scene.present, name), entered=entered, left=left)

    def leave(self, name: str, evidence: Evidence) -> None:
        scene = self.state.scene
        name = _spelling(name, scene.present)
        if name in scene.present and not _later(scene.entered.get(name), evidence):
            present = tuple(other for other in scene.present if other != name)
            left = dict([*scene.left.items(), (name, evidence)][-MAX_PEOPLE:])
            # How they came is kept while their name is, so that it goes with that message.
            entered = {n: why for n, why in scene.entered.items() if n in present or n in left}
            self._scene(present=present, entered=entered, left=left)

    def add_fact(self, fields: FactFields, evidence: Evidence) -> None:
        facts = self.state.facts
        rivals = [f for f in facts if fields.name and letters(f.name) == letters(fields.name)]
        if any(_later(rival.evidence, evidence) for rival in rivals) or any(
            _repeats(fields.text, fact.text) and fact.value == fields.value for fact in facts
        ):
            return
        fact = self._new(Fact, fields.model_dump(include=set(FactFields.model_fields)), evidence)
        kept = (f for f in facts if f not in rivals or f.id in self.view.protected)
        self._set(facts=(*kept, fact))

    def tell(self, id_: str, names: Iterable[str], evidence: Evidence) -> None:
        def told(fact: Fact) -> Fact:
            spelt = (_spelling(name, fact.known_by) for name in names if name)
            new = {name: evidence for name in spelt if name not in fact.known_by}
            known_by = (*fact.known_by, *new)
            if len(known_by) > MAX_PEOPLE:
                return fact
            return fact.model_copy(update={"known_by": known_by, "told": fact.told | new})

        facts = self.state.facts
        self._set(facts=tuple(told(f) if f.id == id_ and f.known_by else f for f in facts))

    def relate(self, fields: RelationshipFields, evidence: Evidence) -> None:
        id_ = stable_id("relationship", letters(fields.who), letters(fields.towards))
        known = self.state.relationships
        if not any(other.id == id_ and _later(other.evidence, evidence) for other in known):
            values = fields.model_dump(include=set(RelationshipFields.model_fields))
            new = Relationship(id=id_, evidence=evidence, **values)
            self._set(relationships=(*(other for other in known if other.id != id_), new))

    def owe(self, fields: CommitmentFields, evidence: Evidence) -> None:
        known = [c.text for c in self.state.open_commitments]
        known += [c["text"] for c in self.view.open_commitments]
        if not any(_repeats(fields.text, text) for text in known):
            values = fields.model_dump(include=set(CommitmentFields.model_fields))
            new = self._new(Commitment, values, evidence)
            self._set(commitments=(*self.state.commitments, new))

    def settle(self, id_: str, status: Ending, evidence: Evidence | None) -> None:
        made = next((c.evidence for c in self.state.commitments if c.id == id_), None)
        if evidence is None or not _later(made, evidence):
            outcome = Outcome(status=status, evidence=evidence)
            self._set(outcomes={**self.state.outcomes, id_: outcome})

    def forget(self, id_: str) -> None:
        state = self.state
        self._set(
            **{n: tuple(e for e in getattr(state, n) if e.id != id_) for n in MOST_ITEMS},
        )

    def direct(self, direction: str) -> None:
        self._set(direction=direction)

    def candidate(self, before: State) -> State:
        """The whole state. The oldest give way, but an open commitment is first marked lapsed."""
        protected = self.view.protected
        owed = [item for item in self.state.open_commitments if item.id not in protected]
        for item in owed[:-_MOST_OPEN]:
            self.settle(item.id, "lapsed", None)
        if owed[:-_MOST_OPEN]:
            self.notes.append(
                f"Over {_MOST_OPEN} commitments were open, so the oldest unpinned lapsed."
            )
        staying = {item.id for item in self.state.open_commitments}
        for name, most in MOST_ITEMS.items():
            own = [entry.id for entry in getattr(self.state, name) if entry.id not in protected]
            for id_ in [id_ for id_ in own if id_ not in staying][: max(len(own) - most, 0)]:
                self.forget(id_)
        live = protected | {item.id for item in (*self.state.commitments, *before.commitments)}
        self._set(outcomes={id_: o for id_, o in self.state.outcomes.items() if id_ in live})
        return self.state

    def _new(self, kind: type[E], values: Mapping[str, Any], evidence: Evidence) -> E:
        """Its id comes from its sentence, so a correction finds it again after a swipe."""
        taken = {entry.id for entry in self.state.entries()}
        heirlooms = [
            lost.id
            for lost in self._lost
            if isinstance(lost, kind)
            and lost.evidence
            and lost.evidence.message == evidence.message
            and likeness(lost.evidence.quote, evidence.quote) >= _SAME_SENTENCE_EDITED
        ]
        fresh = (
            stable_id(kind.__name__, letters(evidence.quote), n) for n in range(len(taken) + 1)
        )
        id_ = next(id_ for ids in (heirlooms, fresh) for id_ in ids if id_ not in taken)
        return kind.model_validate({**values, "id": id_, "evidence": evidence})  # type: ignore[return-value]

    def _scene(self, **values: object) -> None:
        self._set(scene=self.state.scene.model_copy(update=values))

    def _set(self, **values: object) -> None:
        self.view = self.view.of(self.state.model_copy(update=values))


def _place_key(place: str) -> str:
    return letters(place.casefold().removeprefix("the "))


def _later(known: Evidence | None, new: Evidence) -> bool:
    return known is not None and known.position > new.position


def _repeats(text: str, other: str) -> bool:
    return likeness(text, other) >= _SAME_ITEM


def _spelling(name: str, known: Iterable[str]) -> str:
    return next((other for other in known if letters(other) == letters(name)), name)
