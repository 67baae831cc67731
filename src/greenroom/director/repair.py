"""After an edit or a delete: what code alone can take out of the state, and what is left to ask."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from greenroom.director.cues import likely_kinds
from greenroom.director.state import (
    MAX_PEOPLE,
    MOST_ITEMS,
    SUMMARY,
    Commitment,
    Entry,
    Evidence,
    Fact,
    Scene,
    State,
)
from greenroom.director.text import Passage, letters, lines, marked, terms, words
from greenroom.transcript.records import Change

_MOST_WORDS_IN_A_TYPO = 4


@dataclass(frozen=True, slots=True)
class Damage:
    state: State
    """Without all that rested on the old text."""
    lost: list[Entry]
    """Those that went with a message which is still there, and so may be noted again."""
    removed: list[str]
    added: list[Passage]
    """The sentences that differ, and of those only."""
    needs_model: bool
    beyond_doubt: State
    """Also without the notes that share a word with the old text, and not with their own quote."""


def assess(
    state: State,
    changes: Sequence[Change],
    speakers: Mapping[str, str],
    hidden: Collection[str] = (),
) -> Damage:
    """Both are by message id. A hidden message reaches no model, not even as old text."""
    edits = {change.message: _Edit(change, speakers.get(change.message, "")) for change in changes}
    sound = _without(state, edits)
    kept = {entry.id for entry in sound.entries()}
    noted = words(_wording(sound))
    return Damage(
        state=sound,
        lost=[
            entry
            for entry in state.entries()
            if entry.id not in kept and entry.evidence and entry.evidence.message in speakers
        ],
        removed=[edit.removed for id_, edit in edits.items() if edit.removed and id_ not in hidden],
        added=[edit.added for edit in edits.values() if edit.added.text],
        needs_model=sound != state or not all(edit.is_harmless(noted) for edit in edits.values()),
        beyond_doubt=_beyond_doubt(sound, set().union(*(e.gone_terms for e in edits.values()))),
    )


def _beyond_doubt(state: State, gone: set[str]) -> State:
    def holds(entry: Entry) -> bool:
        own = terms(entry.evidence.quote) if entry.evidence else set()
        return gone.isdisjoint(terms(_said(entry)) - own)

    lists = {name: tuple(filter(holds, getattr(state, name))) for name in MOST_ITEMS}
    return state.model_copy(update=lists)


class _Edit:
    def __init__(self, change: Change, speaker: str) -> None:
        self._change = change
        after = Passage(change.message, change.position, speaker, change.new or "")
        before = replace(after, text=change.old or "")
        self.removed = _only_in(before, after)
        self.added = replace(after, text=_only_in(after, before))
        self._spelt = letters(after.text)
        self._gone = words(before.text) - words(after.text)
        self.gone_terms = terms(before.text) - terms(after.text)

    def undermines(self, evidence: Evidence, text: str) -> bool:
        if evidence.message == SUMMARY:
            unknown = self._change.old is None and self._change.new is None
            return unknown or self._is_echoed_in(f"{text} {evidence.quote}")
        return evidence.message == self._change.message and (
            letters(evidence.quote) not in self._spelt or self._is_echoed_in(text)
        )

    def _is_echoed_in(self, text: str) -> bool:
        """By whole words too: "Christine" has the stem of the "Christopher" that she replaces."""
        return bool(self.gone_terms & terms(text) or terms(" ".join(self._gone & words(text))))

    def is_harmless(self, noted: set[str]) -> bool:
        """A slip of a word or two, in a sentence that neither holds nor suggests any change."""
        if self._change.old is None or self._change.new is None:
            return False
        differing = words(self.removed) ^ words(self.added.text)
        return (
            len(differing) <= _MOST_WORDS_IN_A_TYPO
            and not terms(" ".join(self._gone & noted))
            and not likely_kinds([self.added])
        )


def _only_in(passage: Passage, other: Passage) -> str:
    """Its own sentences, marked so that speech still reads as speech."""
    shared = {letters(line.text) for line in lines(other)}
    own = [line for line in lines(passage) if letters(line.text) not in shared]
    return " ".join(map(marked, own))


def _wording(state: State) -> str:
    scene = state.scene
    return " ".join([scene.place, scene.time, *scene.present, *map(_said, state.entries())])


def _said(entry: Entry) -> str:
    """All of its text. A name that is only the speaker's or a witness's is not the message's."""
    values = entry.model_dump(include={"text", "name", "value", "due"})
    return " ".join(values.values())


def _without(state: State, edits: Mapping[str, _Edit]) -> State:
    def holds(evidence: Evidence | None, text: str = "") -> bool:
        return not (evidence and any(edit.undermines(evidence, text) for edit in edits.values()))

    def untold(entry: Entry) -> Entry:
        if not isinstance(entry, Fact | Commitment):
            return entry
        when = entry.evidence.position if entry.evidence else -1
        came = state.scene.entered.items()
        absent = {name for name, why in came if why.position <= when and not holds(why, name)}
        if isinstance(entry, Fact):
            told = {name: why for name, why in entry.told.items() if holds(why)}
            absent = (absent | entry.told.keys()) - told.keys()
            entry = entry.model_copy(update={"told": told})
        known_by = tuple(name for name in entry.known_by if name not in absent)
        return entry.model_copy(update={"known_by": known_by})

    def scene(old: Scene) -> Scene:
        entered = {name: why for name, why in old.entered.items() if holds(why, name)}
        never_came = old.entered.keys() - entered.keys()
        gone = {name: why for name, why in old.left.items() if name not in never_came}
        left = {name: why for name, why in gone.items() if holds(why)}
        stayed = [name for name in old.present if name not in never_came]
        values: dict[str, object] = {"entered": entered, "left": left}
        values["present"] = (*stayed, *(name for name in gone if name not in left))[:MAX_PEOPLE]
        if not holds(old.place_from, old.place):
            values |= {"place": "", "place_from": None}
        if not holds(old.time_from, old.time):
            values |= {"time": "", "time_from": None}
        return old.model_copy(update=values)

    lists = {
        name: tuple(untold(e) for e in getattr(state, name) if holds(e.evidence, _said(e)))
        for name in MOST_ITEMS
    }
    outcomes = {id_: outcome for id_, outcome in state.outcomes.items() if holds(outcome.evidence)}
    return state.model_copy(update={**lists, "scene": scene(state.scene), "outcomes": outcomes})
