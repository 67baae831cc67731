"""After an edit or a delete: what code alone can take out of the state, and what is left to ask."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

import regex

from greenroom.director import displaced
from greenroom.director.cues import likely_kinds
from greenroom.director.state import (
    MAX_PEOPLE,
    MAX_TEXT,
    MOST_ITEMS,
    SUMMARY,
    Commitment,
    Entry,
    Evidence,
    Fact,
    Scene,
    SceneValue,
    State,
)
from greenroom.director.text import Line, Passage, letters, lines, marked, terms, words
from greenroom.transcript.records import Change

_MOST_WORDS_IN_A_TYPO = 4
_WORD = regex.compile(r"\w+")
_UNNAMED = "someone unnamed"
"""Stands in for the last who knew a thing, since an empty `known_by` lets anyone know."""


@dataclass(frozen=True, slots=True)
class Damage:
    state: State
    """Without all that rested on the old text."""
    lost: list[Entry]
    """Those that went with a message which is still there, and so may be noted again."""
    removed: list[str]
    added: list[Passage]
    """The sentences that differ, and the unchanged ones that something lost had quoted."""
    needs_model: bool
    beyond_doubt: State
    """Also without the notes that share a word with the old text, and not with their own quote."""


def assess(
    state: State,
    changes: Sequence[Change],
    speakers: Mapping[str, str],
    hidden: Collection[str] = (),
    *,
    leads: Collection[str] = (),
    protected: Collection[str] = (),
) -> Damage:
    """Both are by message id. A hidden message reaches no model, not even as old text."""
    edits = {c.message: _Edit(c, speakers.get(c.message, ""), leads) for c in changes}
    gone = set().union(*(edit.gone_terms for edit in edits.values()))
    mending = _Mending(list(edits.values()))
    sound = displaced.restore(state, mending.state(state), mending.item, mending.holds)
    # No model sees these, so none can say which rested on the old text from afar.
    unseen = tuple(one for one in sound.displaced if not _is_in_doubt(one.was, gone))
    sound = sound.model_copy(update={"displaced": unseen})
    every = [*displaced.current(state), *state.commitments, *(one.was for one in state.displaced)]
    undone = [item for item in every if mending.item(item) is None]
    quoted = [item.evidence for item in undone if item.evidence]
    noted = words(_wording(sound))
    return Damage(
        state=sound,
        lost=[
            entry
            for entry in state.entries()
            if entry in undone and entry.evidence and entry.evidence.message in speakers
        ],
        removed=[edit.removed for id_, edit in edits.items() if edit.removed and id_ not in hidden],
        added=[again for edit in edits.values() if (again := edit.to_read(quoted)).text],
        needs_model=sound != state or not all(edit.is_harmless(noted) for edit in edits.values()),
        beyond_doubt=_beyond_doubt(sound, gone, protected),
    )


def _beyond_doubt(state: State, gone: set[str], protected: Collection[str]) -> State:
    def stays(entry: Entry) -> bool:
        return entry.id in protected or not _is_in_doubt(entry, gone)

    lists = {name: tuple(filter(stays, getattr(state, name))) for name in MOST_ITEMS}
    return state.model_copy(update=lists)


def _is_in_doubt(item: Entry | SceneValue, gone: set[str]) -> bool:
    own = terms(item.evidence.quote) if item.evidence else set()
    return not gone.isdisjoint(terms(_said(item)) - own)


class _Edit:
    def __init__(self, change: Change, speaker: str, leads: Collection[str]) -> None:
        self._change = change
        self._after = Passage(change.message, change.position, speaker, change.new or "")
        before = replace(self._after, text=change.old or "")
        old, self._lines = list(lines(before)), list(lines(self._after))
        self._old, new = {_gist(line.text) for line in old}, {_gist(n.text) for n in self._lines}
        self.removed = _joined([line for line in old if _gist(line.text) not in new])
        self._added = self.to_read([])
        # A quote is only the start of a long sentence, whose end may have changed.
        self._standing = {
            _gist(line.text[:MAX_TEXT])
            for line in self._lines
            if change.old is None or _gist(line.text) in self._old
        }
        # A note names the leads whether or not its message does, unless another takes their place.
        names = "" if _may_name_anew(self._added.text, before.text) else " ".join([speaker, *leads])
        self._gone = words(before.text) - words(self._after.text) - words(names)
        self.gone_terms = terms(before.text) - terms(self._after.text) - terms(names)

    def to_read(self, quoted: Sequence[Evidence]) -> Passage:
        """The sentences that are new, and those that hold one of the quotes."""
        quotes = {letters(one.quote) for one in quoted if one.message == self._change.message}
        gists = ((line, _gist(line.text)) for line in self._lines)
        own = [
            line
            for line, gist in gists
            if gist not in self._old or any(quote in gist for quote in quotes)
        ]
        return replace(self._after, text=_joined(own))

    def undermines(self, evidence: Evidence, text: str) -> bool:
        if evidence.message == SUMMARY:
            unknown = self._change.old is None and self._change.new is None
            return unknown or self._is_echoed_in(f"{text} {evidence.quote}")
        return evidence.message == self._change.message and (
            _gist(evidence.quote) not in self._standing or self._is_echoed_in(text)
        )

    def _is_echoed_in(self, text: str) -> bool:
        """By whole words too: "Christine" has the stem of the "Christopher" that she replaces."""
        return bool(self.gone_terms & terms(text) or terms(" ".join(self._gone & words(text))))

    def is_harmless(self, noted: set[str]) -> bool:
        """A slip of a word or two, in a sentence that neither holds nor suggests any change."""
        if self._change.old is None or self._change.new is None:
            return False
        differing = words(self.removed) ^ words(self._added.text)
        return (
            len(differing) <= _MOST_WORDS_IN_A_TYPO
            and not terms(" ".join(self._gone & noted))
            and not likely_kinds([self._added])
        )


def _gist(sentence: str) -> str:
    """Two sentences are the same if this is. A question is not the statement that it spells."""
    return letters(sentence) + "?" * ("?" in sentence or "？" in sentence)


def _joined(sentences: Sequence[Line]) -> str:
    return "\n".join(map(marked, sentences))


def _may_name_anew(added: str, before: str) -> bool:
    known = words(before)
    return any(terms(w) and not w.islower() and words(w) - known for w in _WORD.findall(added))


def _wording(state: State) -> str:
    scene = state.scene
    return " ".join([scene.place, scene.time, *scene.present, *map(_said, state.entries())])


def _said(entry: Entry | SceneValue) -> str:
    """All of its text. A name that is only the speaker's or a witness's is not the message's."""
    values = entry.model_dump(include={"text", "name", "value", "due"})
    return " ".join(values.values())


class _Mending:
    def __init__(self, edits: Sequence[_Edit]) -> None:
        self._edits = edits

    def holds(self, evidence: Evidence | None, text: str = "") -> bool:
        return not (evidence and any(edit.undermines(evidence, text) for edit in self._edits))

    def item[Item: Entry | SceneValue](self, item: Item) -> Item | None:
        """None where it is undone, and otherwise without those who no longer know it."""
        if not self.holds(item.evidence, _said(item)):
            return None
        if not isinstance(item, Fact | Commitment):
            return item
        known_from = {name: why for name, why in item.known_from.items() if self.holds(why, name)}
        unaware = item.known_from.keys() - known_from.keys()
        if not unaware:
            return item
        known_by = tuple(name for name in item.known_by if name not in unaware) or (_UNNAMED,)
        return cast(Item, item.model_copy(update={"known_by": known_by, "known_from": known_from}))

    def state(self, old: State) -> State:
        lists = {n: tuple(filter(None, map(self.item, getattr(old, n)))) for n in MOST_ITEMS}
        outcomes = {id_: one for id_, one in old.outcomes.items() if self.holds(one.evidence)}
        scene = self._scene(self._without_undone_returns(old.scene))
        return old.model_copy(update={**lists, "scene": scene, "outcomes": outcomes})

    def _without_undone_returns(self, old: Scene) -> Scene:
        entered, left, stays = dict(old.entered), dict(old.left), {}
        for name, stay in old.stay_before.items():
            if not self.holds(stay.came, name):
                continue
            went = stay.went if self.holds(stay.went) else None
            if self.holds(entered.get(name), name):
                stays[name] = stay.model_copy(update={"went": went})
                continue
            del entered[name]
            entered |= {name: stay.came} if stay.came else {}
            left |= {name: went} if went else {}
        present = tuple(name for name in old.present if name not in left)
        values = {"present": present, "entered": entered, "left": left, "stay_before": stays}
        return old.model_copy(update=values)

    def _scene(self, old: Scene) -> Scene:
        entered = {name: why for name, why in old.entered.items() if self.holds(why, name)}
        never_came = old.entered.keys() - entered.keys()
        gone = {name: why for name, why in old.left.items() if name not in never_came}
        left = {name: why for name, why in gone.items() if self.holds(why)}
        stayed = [name for name in old.present if name not in never_came]
        values: dict[str, object] = {"entered": entered, "left": left}
        values["present"] = (*stayed, *(name for name in gone if name not in left))[:MAX_PEOPLE]
        if not self.holds(old.place_from, old.place):
            values |= {"place": "", "place_from": None}
        if not self.holds(old.time_from, old.time):
            values |= {"time": "", "time_from": None}
        return old.model_copy(update=values)
