"""`update_director_state` on a small model: wording proposes, and the model only labels.

Such a model misjudges and invents when it writes notes, so an item is the speaker's own sentence.
"""

from collections.abc import Sequence
from dataclasses import replace

import regex

from greenroom.director import labels
from greenroom.director.allowance import Allowance
from greenroom.director.cues import Cue, cues, is_unreal, opens_a_tale
from greenroom.director.draft import Draft
from greenroom.director.material import Material
from greenroom.director.speakers import speaker_of
from greenroom.director.state import (
    MAX_TEXT,
    SUMMARY,
    CommitmentFields,
    Entry,
    FactFields,
    RelationshipFields,
    State,
    validate,
)
from greenroom.director.text import Line, Passage, lines, marked, terms, words
from greenroom.director.view import View
from greenroom.director.wording import word_class

_TOKENS_A_QUESTION = 600
_FEWEST_WORDS = 3
_LANGUAGES_WITH_CUES = ("English", "Chinese")
_BY_CHANCE, _IN_A_TALE = -1.0, 3.0
_ONE_A_SENTENCE = ("promise", "secret", "bond", "item", "harm")
_MOST_PROMISES_ASKED_ABOUT = 2
_LINES_AROUND, _LINES_BACK = 2, 8
_LIST_ENTRY = regex.compile(
    r"^(?:- |\d+\. )*(?:(?P<speaker>[^:\n.\"*]{1,40}): )?(?P<text>.+)", regex.MULTILINE
)
_UNSEEN = regex.compile(
    r"""\b(secretly|unseen|unnoticed|in\ secret|behind\ \S+\ back|back\ is\ turned
    |(no\ one|nobody)\ (is\ )?(look|watch|see|notic)\w*|without\ \w+\ (notic|see|know)ing)\b
    | 偷偷|悄悄|暗中|趁.{1,6}不注意""",
    regex.X | regex.I,
)


async def update(
    helper: Allowance,
    material: Material,
    view: View,
    lost: Sequence[Entry] = (),
    most: int | None = None,
) -> tuple[State, list[str]]:
    """The whole candidate, and notes on what was set aside. `most` limits the questions."""
    most = min(most or helper.calls_left, helper.tokens_left // _TOKENS_A_QUESTION)
    judge = labels.Judge(helper, min(most, helper.calls_left))
    reader = _Reader(judge, material, Draft(view, lost))
    await reader.read()
    candidate = reader.draft.candidate(view.state)
    validate(candidate, view.state, view.protected)
    return candidate, reader.draft.notes


class _Reader:
    def __init__(self, judge: labels.Judge, material: Material, draft: Draft) -> None:
        self._judge, self._material, self.draft = judge, material, draft
        self._lines = [
            line for whole in material.passages for part in _parts(whole) for line in lines(part)
        ]
        self._promised_at: dict[str, int] = {}
        """By id: for one made in this run, the last line of the answer to it."""

    async def read(self) -> None:
        cued = self._cued()
        margins = await self._judge.margins([cue for _, cue in cued])
        passed = sorted(
            (
                (index, cue.kind != "promise", -margin, cue)
                for (index, cue), margin in zip(cued, margins, strict=True)
                if margin >= 0
            ),
            key=lambda one: one[:3],
        )
        noted = set()
        for index, *_, cue in passed:
            if not (cue.kind in _ONE_A_SENTENCE and index in noted):
                self._record(cue, index)
            noted |= {index} if cue.kind in _ONE_A_SENTENCE else set()
        await self._settle()
        if unasked := self._judge.unasked:
            self.draft.notes.append(
                f"{unasked} sentence(s) went unchecked: the run was at its cap."
            )

    def _cued(self) -> list[tuple[int, Cue]]:
        """Someone may come and go within one run."""
        people, found = self._people(), []
        for index, line in enumerate(self._lines):
            for cue in self._cues(index, people):
                if cue.found or len(words(line.text)) >= _FEWEST_WORDS + (line.spoken is False):
                    found.append((index, cue))
                people = [*people, cue.found] if cue.kind == "enters" and cue.odds > -1 else people
        return found

    def _cues(self, index: int, people: list[str]) -> list[Cue]:
        line, earlier = self._lines[index], self._lines[max(index - _LINES_BACK, 0) : index]
        told = (
            other.text for other in earlier if other.passage is line.passage and not other.spoken
        )
        doubt = _IN_A_TALE * any(map(opens_a_tale, earlier))
        found = [replace(c, odds=c.odds - doubt) for c in cues(line, people, " ".join(told))]
        if (
            self._material.language in _LANGUAGES_WITH_CUES
            or line.spoken is False
            or is_unreal(line)
        ):
            return found
        return [*found, Cue("promise", line, _BY_CHANCE), Cue("secret", line, _BY_CHANCE)]

    async def _settle(self) -> None:
        """Asks about the open commitments that the new text has the most words of."""
        names = terms(" ".join(self._people()))
        told = [
            (index, terms(line.text) - names)
            for index, line in enumerate(self._lines)
            if not is_unreal(line)
        ]
        touched = []
        for item in self.draft.view.open_commitments:
            promise, since = item["text"], self._promised_at.get(item["id"], -1)
            about = terms(" ".join(w for w in promise.split() if word_class(w) != "vow"))
            shared = [
                (len(about & own), not self._lines[index].spoken, index)
                for index, own in told
                if about & own and index > since
            ]
            touched += [(*max(shared), item["id"], promise)] if shared else []
        for *_, index, id_, promise in sorted(touched)[::-1][:_MOST_PROMISES_ASKED_ABOUT]:
            first = max(index - _LINES_AROUND, self._promised_at.get(id_, -1) + 1)
            around = self._lines[first : index + _LINES_AROUND + 1]
            line, player = self._lines[index], self._material.player
            if await self._judge.is_kept(promise, around, player, only_said=bool(line.spoken)):
                self.draft.settle(id_, "kept", line.evidence)

    def _record(self, cue: Cue, index: int) -> None:
        draft, line, evidence = self.draft, cue.line, cue.line.evidence
        speaker = speaker_of(self._lines, index, self._people())
        text, witnesses = _attributed(line, speaker), self._witnesses(line, speaker)
        leads = (self._material.character, self._material.player)
        match cue.kind:
            case "promise":
                before = draft.state.commitments
                draft.owe(CommitmentFields(text=text, known_by=witnesses), evidence)
                end = max(
                    n
                    for n, other in enumerate(self._lines)
                    if other.passage.position <= evidence.position + 1
                )
                self._promised_at |= {c.id: end for c in draft.state.commitments[len(before) :]}
            case "secret" | "item" | "harm":
                draft.add_fact(FactFields(text=text, known_by=witnesses), evidence)
            case "bond" if speaker:
                towards = leads[speaker != leads[1]]
                draft.relate(RelationshipFields(who=speaker, towards=towards, text=text), evidence)
            case "place":
                self._move(cue, leads)
            case "enters":
                draft.enter(cue.found, evidence)
            case "leaves":
                draft.leave(cue.found, evidence)
            case "time":
                draft.set_time(cue.found, evidence)

    def _move(self, cue: Cue, leads: tuple[str, str]) -> None:
        """Who came along and what time it is are now unknown, and unknown is better than wrong."""
        draft, evidence = self.draft, cue.line.evidence
        before = draft.state.scene
        draft.move(cue.found, evidence)
        if draft.state.scene.id == before.id:
            return
        for name in draft.state.scene.present:
            if name not in leads and not terms(name) & terms(cue.line.text):
                draft.leave(name, evidence)
        if before.time_from and before.time_from.message != evidence.message:
            draft.set_time("", evidence)

    def _people(self) -> list[str]:
        """Those present, the player first."""
        return list(dict.fromkeys([self._material.player, *self.draft.view.scene["present"]]))

    def _witnesses(self, line: Line, speaker: str) -> tuple[str, ...]:
        if line.spoken is not True and _UNSEEN.search(line.text[:MAX_TEXT]) and speaker:
            return (speaker,)
        return tuple(self.draft.view.scene["present"])


def _parts(passage: Passage) -> list[Passage]:
    """A summary is a list, whose entries may be quoted from a speaker."""
    if passage.id != SUMMARY:
        return [passage]
    return [
        replace(passage, speaker=entry["speaker"] or "", text=entry["text"])
        for entry in _LIST_ENTRY.finditer(passage.text)
    ]


def _attributed(line: Line, speaker: str) -> str:
    said = line.text[: MAX_TEXT - len(speaker) - 5].rstrip(",，")
    return f"{speaker}: {marked(replace(line, text=said))}" if speaker else said
