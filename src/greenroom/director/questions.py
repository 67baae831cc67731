"""`update_director_state` on a small model: wording proposes, and the model only labels.

Such a model misjudges and invents when it writes notes, so an item is the speaker's own sentence.
"""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import replace

import regex

from greenroom.director import labels
from greenroom.director.allowance import Allowance
from greenroom.director.cues import SPOKEN, Cue, cues, is_unreal, opens_a_tale
from greenroom.director.draft import Draft
from greenroom.director.material import Material
from greenroom.director.naming import is_named, regarded_in, spelling
from greenroom.director.speakers import speaker_of
from greenroom.director.state import (
    MAX_NAME,
    MAX_PEOPLE,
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
_COMING_OR_GOING = ("enters", "leaves")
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
    reader = await asyncio.to_thread(_Reader, judge, material, Draft(view, lost))
    await reader.read()
    candidate = reader.draft.candidate(view.state)
    validate(candidate, view.state, view.protected)
    return candidate, reader.draft.notes


class _Reader:
    """A message can hold thousands of sentences, so all but the questions is done in a thread."""

    def __init__(self, judge: labels.Judge, material: Material, draft: Draft) -> None:
        self._judge, self._material, self.draft = judge, material, draft
        self._lines = [
            line for whole in material.passages for part in _parts(whole) for line in lines(part)
        ]
        self._last_line_at = {line.passage.position: n for n, line in enumerate(self._lines)}
        self._promised_at: dict[str, int] = {}
        """By id: for one made in this run, the last line of the answer to it."""

    async def read(self) -> None:
        cued = await asyncio.to_thread(self._cued)
        margins = await self._judge.margins([cue for _, cue in cued])
        await asyncio.to_thread(self._record_those_that_hold, cued, margins)
        await self._settle()
        if unasked := self._judge.unasked:
            self.draft.notes.append(
                f"{unasked} sentence(s) went unchecked: the run was at its cap."
            )

    def _record_those_that_hold(self, cued: list[tuple[int, Cue]], margins: list[float]) -> None:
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
            what = (index, self._rivalry(cue))
            if what not in noted:
                noted.add(what)
                self._record(cue, index)
                # Each change is compared with all in the draft, which must therefore stay small.
                self.draft.candidate(self.draft.state)

    def _rivalry(self, cue: Cue) -> str:
        """Of a sentence's cues that share this, only the surest is recorded."""
        if cue.kind in _COMING_OR_GOING:
            return f"presence of {spelling(cue.found, self._people())}"
        return "note" if cue.kind in _ONE_A_SENTENCE else cue.kind

    def _cued(self) -> list[tuple[int, Cue]]:
        """Someone may come and go within one run."""
        present, found = self._people(), []
        newcomers: list[str] = []
        maybe_gone: set[str] = set()
        for index, line in enumerate(self._lines):
            people = list(dict.fromkeys([*present, *newcomers[-MAX_PEOPLE:]]))
            for cue in self._cues(index, people, maybe_gone):
                if cue.found or len(words(line.text)) >= _FEWEST_WORDS + (line.spoken is False):
                    found.append((index, cue))
                if cue.kind == "enters" and cue.odds > -1:
                    newcomers.append(spelling(cue.found, people))
                elif cue.kind == "leaves":
                    maybe_gone.add(cue.found)
        return found

    def _cues(self, index: int, people: list[str], maybe_gone: Collection[str]) -> list[Cue]:
        line, earlier = self._lines[index], self._lines[max(index - _LINES_BACK, 0) : index]
        told = (
            other.text for other in earlier if other.passage is line.passage and not other.spoken
        )
        doubt = _IN_A_TALE * any(map(opens_a_tale, earlier))
        worded = cues(line, people, " ".join(told), maybe_gone)
        found = [replace(cue, odds=cue.odds - doubt) for cue in worded]
        if (
            self._material.language in _LANGUAGES_WITH_CUES
            or line.spoken is False
            or is_unreal(line)
        ):
            return found
        return [*found, Cue("promise", line, _BY_CHANCE), Cue("secret", line, _BY_CHANCE)]

    async def _settle(self) -> None:
        for index, id_, promise in await asyncio.to_thread(self._touched):
            first = max(index - _LINES_AROUND, self._promised_at.get(id_, -1) + 1)
            around = self._lines[first : index + _LINES_AROUND + 1]
            line, player = self._lines[index], self._material.player
            if await self._judge.is_kept(promise, around, player, only_said=bool(line.spoken)):
                self.draft.settle(id_, "kept", line.evidence)

    def _touched(self) -> list[tuple[int, str, str]]:
        """The open commitments that the new text has the most words of: line, id and text."""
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
        return [one[-3:] for one in sorted(touched)[::-1][:_MOST_PROMISES_ASKED_ABOUT]]

    def _record(self, cue: Cue, index: int) -> None:
        draft, line, evidence = self.draft, cue.line, cue.line.evidence
        speaker = speaker_of(self._lines, index, self._people())
        text, witnesses = _attributed(line, speaker), self._witnesses(cue, speaker)
        leads = (self._material.character, self._material.player)
        match cue.kind:
            case "promise":
                before = draft.state.commitments
                draft.owe(CommitmentFields(text=text, known_by=witnesses), evidence)
                ends = self._last_line_at
                end = ends.get(evidence.position + 1, ends[evidence.position])
                self._promised_at |= {c.id: end for c in draft.state.commitments[len(before) :]}
            case "secret" | "item" | "harm":
                draft.add_fact(FactFields(text=text, known_by=witnesses), evidence)
            case "bond" if speaker:
                towards = self._regarded(line, speaker) or leads[speaker != leads[1]]
                draft.relate(RelationshipFields(who=speaker, towards=towards, text=text), evidence)
            case "place":
                self._move(cue, leads)
            case "enters":
                draft.enter(spelling(cue.found, [*self._people(), *leads]), evidence)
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

    def _regarded(self, line: Line, speaker: str) -> str:
        known = [*self._people(), *self.draft.state.scene.left, self._material.character]
        name = regarded_in(line.text[:MAX_TEXT], known)[:MAX_NAME]
        return "" if name == speaker else name

    def _witnesses(self, cue: Cue, speaker: str) -> tuple[str, ...]:
        line, present = cue.line, self.draft.present_at(cue.line.evidence)
        if line.spoken is not True and _UNSEEN.search(line.text[:MAX_TEXT]) and speaker:
            return (speaker,)
        # A reply's narration bears the character's name even where they are not in the scene.
        takes_part = line.spoken or cue.kind in SPOKEN or speaker == self._material.player
        if speaker and speaker not in present and (takes_part or is_named(speaker, line.text)):
            return (*present[: MAX_PEOPLE - 1], speaker)
        return tuple(present)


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
