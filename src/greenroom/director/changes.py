"""`update_director_state` on a capable model: it lists changes, and code checks their evidence."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from greenroom.director.allowance import Allowance
from greenroom.director.briefing import brief, handles
from greenroom.director.draft import Draft
from greenroom.director.material import Material
from greenroom.director.planner import UPDATE_TOOL
from greenroom.director.state import (
    MAX_TEXT,
    CommitmentFields,
    Entry,
    Evidence,
    FactFields,
    Name,
    Names,
    RelationshipFields,
    State,
    validate,
)
from greenroom.director.text import Passage, letters, likeness, lines, one_line, terms, words
from greenroom.director.view import View
from greenroom.errors import CapReached
from greenroom.models.tasks import Task, prompt_file
from greenroom.models.tokens import estimate_tokens
from greenroom.prompt.fitting import clip, fit

T = TypeVar("T")  # A `type` alias would become a definition of its own in the JSON Schema.
Few = Annotated[list[T], Field(max_length=20)]

_SHORTEST_QUOTE_BYTES = 8
_CLOSE_ENOUGH = 0.7
_FEWEST_TERMS_IN_A_DIRECTION = 3
_CARD_TOKENS = 150
_TOKENS_BESIDE_THE_CONTEXT = 2_000
"""An update's instructions and its answer."""


class _Quoted(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore")

    quote: str


class SceneChange(_Quoted):
    place: Name = ""
    time: Name = ""
    entered: Names = ()
    left: Names = ()


# The last base's fields come first, so that the model cites the story before it judges.
class NewFact(FactFields, _Quoted):
    model_config = ConfigDict(extra="ignore")


class NewRelationship(RelationshipFields, _Quoted):
    model_config = ConfigDict(extra="ignore")


class NewCommitment(CommitmentFields, _Quoted):
    model_config = ConfigDict(extra="ignore")


class Obsolete(_Quoted):
    quote: str = ""
    id: str


class Learned(_Quoted):
    id: str
    who: Names


class Settled(_Quoted):
    id: str
    status: Literal["kept", "broken", "released"]


class Changes(BaseModel):
    # Or any object at all would pass as "nothing changed", and the text would count as read.
    model_config = ConfigDict(extra="forbid")

    scene: Few[SceneChange] = []
    facts: Few[NewFact] = []
    learned: Few[Learned] = []
    relationships: Few[NewRelationship] = []
    commitments: Few[NewCommitment] = []
    settled: Few[Settled] = []
    obsolete: Few[Obsolete] = []
    direction: str = ""


UPDATE = Task(
    name=UPDATE_TOOL, prompt=prompt_file(__package__, "update.md"), output=Changes, max_tokens=1_500
)
REPAIR = replace(UPDATE, name="repair_director_state")


async def update(
    helper: Allowance,
    parts: Sequence[Material],
    view: View,
    advice: Sequence[str] = (),
    lost: Sequence[Entry] = (),
) -> tuple[State, list[str]]:
    """The whole candidate, and notes on what was set aside. Each part takes one call."""
    start, unread = view.state, 0
    notes: list[str] = []
    for number, part in enumerate(parts, 1):
        # The last part says how things stand now, so room is kept for it.
        two_calls = 2 * (part.tokens + _TOKENS_BESIDE_THE_CONTEXT)
        if 1 < number < len(parts) and (helper.calls_left < 2 or helper.tokens_left < two_calls):
            unread += 1
            continue
        try:
            state, more = await _read(helper, part, view, start, advice, lost)
        except CapReached:
            # Or the same long turn would stop every later run as well.
            if number == 1:
                raise
            unread += 1
        else:
            view, notes = view.of(state), [*notes, *more]
    if unread:
        helper.faults.append(
            f"{unread} of the {len(parts)} parts of a long turn went unread: the run was at its "
            "cap. Raise the director's max_tokens or max_calls."
        )
    return view.state, notes


async def _read(
    helper: Allowance,
    material: Material,
    view: View,
    start: State,
    advice: Sequence[str],
    lost: Sequence[Entry],
) -> tuple[State, list[str]]:
    ids = {handle: id_ for id_, handle in handles(view).items()}
    locate = _Locator(material.passages)
    directing = bool(advice or view.active_steering) and not material.repairing

    def merged(changes: Changes) -> tuple[State, list[str]]:
        draft = Draft(view, lost)
        if material.repairing:
            changes = _mended(changes, draft, locate, ids)
        if aside := _apply(changes, draft, locate, ids, _taken_out(material, view)):
            draft.notes.append(f"{aside} change(s) were set aside: the text does not show them.")
        if directing and len(terms(changes.direction)) >= _FEWEST_TERMS_IN_A_DIRECTION:
            draft.direct(one_line(changes.direction)[:MAX_TEXT])
        candidate = draft.candidate(start)
        validate(candidate, view.state, view.protected, repairing=material.repairing)
        return candidate, draft.notes

    def check(changes: Changes) -> None:
        merged(changes)

    task = REPAIR if material.repairing else UPDATE
    return merged(await helper.run(task, check=check, **_values(material, view, advice, lost)))


def _mended(changes: Changes, draft: Draft, locate: _Locator, ids: dict[str, str]) -> Changes:
    """Drops what rested on text that is gone, which needs no quote. Gives the other changes."""
    quoted = []
    for change in changes.obsolete:
        if change.id not in ids or ids[change.id] in draft.view.protected:
            continue
        if change.id[0] in "fr" and locate(change.quote):
            quoted.append(change)
        else:
            draft.forget(ids[change.id])
    return changes.model_copy(update={"obsolete": quoted})


def _values(
    material: Material, view: View, advice: Sequence[str], lost: Sequence[Entry]
) -> dict[str, Any]:
    """For the prompt. The rest shares what the new text leaves of the budget."""
    names, new = handles(view), material.labelled()
    tokens = material.tokens - sum(map(estimate_tokens, new))
    steering = [f"[{names[s['id']]}] The player asks: {s['text']}" for s in view.active_steering]
    parts = {
        "steering": fit(steering, tokens // 6),
        "advice": fit(advice, tokens // 3),
        "removed": fit(material.removed, tokens // 4),
        "lost": fit([f"- {entry.text}" for entry in lost], tokens // 8),
    }
    card = clip(material.card, min(_CARD_TOKENS, tokens // 8))
    tokens -= sum(estimate_tokens("".join(texts)) for texts in (*parts.values(), card))
    about = "\n".join([material.new_text, *parts["removed"]])
    return {
        **parts,
        "player": material.player,
        "character": material.character,
        "language": material.language,
        "card": card,
        "state": brief(view, about, min(tokens, material.tokens // 4), with_handles=True).text,
        "repairing": material.repairing,
        "new": new,
    }


class _Locator:
    """Finds the sentence that a quote comes from. Models misquote a little, so it allows that."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        self._lines = [line for passage in passages for line in lines(passage)][::-1]
        self._spelt = [letters(line.text) for line in self._lines]

    def __call__(self, quote: str) -> Evidence | None:
        # A quote may run over several sentences, and then its longest stands for it.
        parts = [line.text for line in lines(Passage("", 0, "", quote))]
        for part in sorted(parts, key=len, reverse=True)[:3]:
            wanted = letters(part)
            telling = len(wanted.encode()) >= _SHORTEST_QUOTE_BYTES
            for line, spelt in zip(self._lines, self._spelt, strict=True):
                if wanted == spelt or (telling and wanted in spelt):
                    return line.evidence
        nearest = max(self._lines, key=lambda line: likeness(line.text, quote), default=None)
        if nearest and likeness(nearest.text, quote) >= _CLOSE_ENOUGH:
            return nearest.evidence
        return None


def _taken_out(material: Material, view: View) -> set[str]:
    """The words that only the old text had. A near miss of a quote must not bring one back."""
    still_there = [material.new_text, material.character, material.player, *view.scene["present"]]
    gone = words("\n".join(material.removed)) - words("\n".join(still_there))
    return set(filter(terms, gone))


def _wording(change: _Quoted) -> set[str]:
    values = change.model_dump(exclude={"quote", "id", "kind", "status"}).values()
    return words("\n".join(v if isinstance(v, str) else "\n".join(v) for v in values))


def _apply(
    changes: Changes, draft: Draft, locate: _Locator, ids: dict[str, str], taken_out: set[str]
) -> int:
    """Gives the number of changes that the text does not show."""
    proposed: list[_Quoted] = [*changes.obsolete, *changes.scene, *changes.facts, *changes.learned]
    proposed += [*changes.relationships, *changes.commitments, *changes.settled]
    current = [change for change in proposed if not (taken_out and taken_out & _wording(change))]
    shown = [(found, change) for change in current if (found := locate(change.quote))]
    settled = {change.id for change in changes.settled}
    for evidence, change in sorted(shown, key=lambda pair: pair[0].position):
        match change:
            case SceneChange():
                _change_scene(change, draft, evidence)
            case NewFact():
                draft.add_fact(change, evidence)
            case NewRelationship():
                draft.relate(change, evidence)
            case NewCommitment():
                draft.owe(change, evidence)
            case Learned() if change.id in ids:
                draft.tell(ids[change.id], change.who, evidence)
            case Settled() if change.id in ids and change.id[0] in "cs":
                draft.settle(ids[change.id], change.status, evidence)
            case Obsolete() if change.id in ids and change.id not in settled:
                draft.retire(ids[change.id], evidence)
    return len(proposed) - len(shown)


def _change_scene(change: SceneChange, draft: Draft, evidence: Evidence) -> None:
    if change.place:
        draft.move(change.place, evidence)
    if change.time:
        draft.set_time(change.time, evidence)
    for name in filter(None, change.left):
        draft.leave(name, evidence)
    for name in filter(None, change.entered):
        draft.enter(name, evidence)
