"""Merging small changes into a whole candidate state. The model proposes, and this decides."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from greenroom.director import displaced
from greenroom.director.naming import is_named, spelling
from greenroom.director.state import (
    MAX_PEOPLE,
    MOST_ITEMS,
    Commitment,
    CommitmentFields,
    Displaceable,
    Ending,
    Entry,
    Evidence,
    Fact,
    FactFields,
    Outcome,
    Relationship,
    RelationshipFields,
    Scene,
    SceneValue,
    State,
    Stay,
    stable_id,
)
from greenroom.director.text import letters, likeness
from greenroom.director.view import View

_MOST_OPEN = 36
_LAPSED = f"Over {_MOST_OPEN} commitments were open, so the oldest unpinned lapsed."
_SAME_ITEM = 0.85
_SAME_SENTENCE_EDITED = 0.5


class Draft:
    """Newer evidence wins, so mending an old message never turns the present back."""

    def __init__(self, view: View, lost: Sequence[Entry] = ()) -> None:
        self.view = view
        self.notes: list[str] = []
        self._lost = list(lost)
        self._first = view.state

    @property
    def state(self) -> State:
        return self.view.state

    def present_at(self, evidence: Evidence) -> list[str]:
        """An old sentence that is read again is witnessed by those who were there then."""
        scene, present = self.state.scene, self.view.scene["present"]

        def was_there(name: str) -> bool:
            if not _later(scene.entered.get(name), evidence):
                return name in present or _later(scene.left.get(name), evidence)
            stay = scene.stay_before.get(name, Stay())
            return not _later(stay.came, evidence) and _later(stay.went, evidence)

        return list(filter(was_there, dict.fromkeys(self._people())))[:MAX_PEOPLE]

    def move(self, place: str, evidence: Evidence) -> None:
        scene, seen = self.state.scene, self.view.scene
        here = (_place_key(seen["place"]), _place_key(scene.place))
        # By place and not by sentence, so that a correction outlives a typo's repair.
        id_ = stable_id("scene", evidence.message, _place_key(place))
        new = SceneValue(part="place", text=place, evidence=evidence, id=id_)
        if self._is_overtaken(new) or _place_key(place) in here:
            return
        self._displace_rivals(new, evidence)
        if not any(here) or seen.get("pinned"):
            self._scene(place=place, place_from=evidence)
            return
        moved = Scene(
            id=id_,
            place=place,
            place_from=evidence,
            time=seen["time"],
            time_from=scene.time_from,
            present=seen["present"],
            entered=scene.entered,
            left=scene.left,
            stay_before=scene.stay_before,
        )
        self._set(scene=moved)

    def set_time(self, time: str, evidence: Evidence) -> None:
        new = SceneValue(part="time", text=time, evidence=evidence)
        if not self._is_overtaken(new):
            self._displace_rivals(new, evidence)
            self._scene(time=time, time_from=evidence)

    def enter(self, name: str, evidence: Evidence) -> None:
        scene = self.state.scene
        name = spelling(name, [*scene.present, *scene.left])
        too_late = _later(scene.left.get(name), evidence) or _later(scene.place_from, evidence)
        if not too_late and name not in scene.present and len(scene.present) < MAX_PEOPLE:
            left = {other: why for other, why in scene.left.items() if other != name}
            entered = {**scene.entered, name: evidence}
            stays = dict(scene.stay_before)
            if name in scene.left:
                stays[name] = Stay(came=scene.entered.get(name), went=scene.left[name])
            present = (*scene.present, name)
            self._scene(present=present, entered=entered, left=left, stay_before=stays)

    def leave(self, name: str, evidence: Evidence) -> None:
        scene = self.state.scene
        name = spelling(name, scene.present)
        if name in scene.present and not _later(scene.entered.get(name), evidence):
            present = tuple(other for other in scene.present if other != name)
            left = dict([*scene.left.items(), (name, evidence)][-MAX_PEOPLE:])
            # How they came is kept while their name is, so that it goes with that message.
            entered = {n: why for n, why in scene.entered.items() if n in present or n in left}
            stays = {n: stay for n, stay in scene.stay_before.items() if n in entered}
            self._scene(present=present, entered=entered, left=left, stay_before=stays)

    def add_fact(self, fields: FactFields, evidence: Evidence) -> None:
        if any(_repeats(fields.text, f.text) and f.value == fields.value for f in self.state.facts):
            return
        values = fields.model_dump(include=set(FactFields.model_fields))
        fact = self._new(Fact, values, evidence)
        if not self._is_overtaken(fact):
            self._displace_rivals(fact, evidence)
            self._set(facts=(*self.state.facts, fact))

    def tell(self, id_: str, names: Iterable[str], evidence: Evidence) -> None:
        def told(fact: Fact) -> Fact:
            spelt = (spelling(name, [*fact.known_by, *self._people()]) for name in names if name)
            new = {name: evidence for name in spelt if name not in fact.known_by}
            known_by = (*fact.known_by, *new)
            if len(known_by) > MAX_PEOPLE:
                return fact
            known_from = fact.known_from | new
            return fact.model_copy(update={"known_by": known_by, "known_from": known_from})

        facts = self.state.facts
        self._set(facts=tuple(told(f) if f.id == id_ and f.known_by else f for f in facts))

    def relate(self, fields: RelationshipFields, evidence: Evidence) -> None:
        id_ = stable_id("relationship", letters(fields.who), letters(fields.towards))
        values = fields.model_dump(include=set(RelationshipFields.model_fields))
        new = Relationship(id=id_, evidence=evidence, **values)
        if not self._is_overtaken(new):
            known = self.state.relationships
            self._remember([other for other in known if other.id == id_], evidence)
            self._set(relationships=(*(other for other in known if other.id != id_), new))

    def owe(self, fields: CommitmentFields, evidence: Evidence) -> None:
        known = {c.text for c in self.state.open_commitments}
        known |= {c["text"] for c in self.view.open_commitments}
        if not any(_repeats(fields.text, text) for text in known):
            values = fields.model_dump(include=set(CommitmentFields.model_fields))
            new = self._new(Commitment, values, evidence)
            self._set(commitments=(*self.state.commitments, new))

    def settle(self, id_: str, status: Ending, evidence: Evidence | None) -> None:
        made = next((c.evidence for c in self.state.commitments if c.id == id_), None)
        if evidence is None or not _later(made, evidence):
            outcome = Outcome(status=status, evidence=evidence)
            self._set(outcomes={**self.state.outcomes, id_: outcome})

    def retire(self, id_: str, evidence: Evidence) -> None:
        """It no longer holds, for as long as that sentence does."""
        self._remember([one for one in displaced.current(self.state) if one.id == id_], evidence)
        self.forget(id_)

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
        if owed[:-_MOST_OPEN] and _LAPSED not in self.notes:
            self.notes.append(_LAPSED)
        staying = {item.id for item in self.state.open_commitments}
        for name, most in MOST_ITEMS.items():
            own = [entry.id for entry in getattr(self.state, name) if entry.id not in protected]
            for id_ in [id_ for id_ in own if id_ not in staying][: max(len(own) - most, 0)]:
                self.forget(id_)
        states = (self.state, self._first, before)
        live = protected | {item.id for state in states for item in state.commitments}
        self._set(outcomes={id_: o for id_, o in self.state.outcomes.items() if id_ in live})
        return self.state

    def _is_overtaken(self, item: Displaceable) -> bool:
        """If so, it goes straight among the displaced."""
        by = displaced.overtaken_by(self.state, item)
        if by:
            self._remember([item], by)
        return by is not None

    def _displace_rivals(self, item: Fact | SceneValue, by: Evidence) -> None:
        slot = displaced.slot(item)
        for rival in [one for one in displaced.current(self.state) if displaced.slot(one) == slot]:
            if isinstance(rival, SceneValue):
                self._remember([rival], by)
            elif rival.id not in self.view.protected:
                self.retire(rival.id, by)

    def _remember(self, items: Iterable[Displaceable], by: Evidence) -> None:
        self._set(displaced=displaced.remember(self.state, items, by))

    def _people(self) -> list[str]:
        return [*self.view.scene["present"], *self.state.scene.left]

    def _knowers(self, names: Iterable[str], evidence: Evidence) -> dict[str, object]:
        """A witness rests on their entrance, unless the sentence itself names them."""
        known_by = tuple(dict.fromkeys(spelling(name, self._people()) for name in names))
        known_from = {
            name: came
            for name, came in self.state.scene.entered.items()
            if name in known_by
            and not _later(came, evidence)
            and not is_named(name, evidence.quote)
        }
        return {"known_by": known_by, "known_from": known_from}

    def _new[E: Entry](self, kind: type[E], values: Mapping[str, Any], evidence: Evidence) -> E:
        """Its id comes from its sentence, so a correction finds it again after a swipe."""
        taken = {entry.id for entry in self.state.entries()}
        taken |= {one.was.id for one in self.state.displaced}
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
        knowers = self._knowers(values["known_by"], evidence)
        return kind.model_validate({**values, **knowers, "id": id_, "evidence": evidence})  # type: ignore[return-value]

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
