"""`update_director_state` on a small model: code proposes, and the model only says which.

Such a model misjudges and invents when it writes notes, so an item is the speaker's own sentence.
"""

import math
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import regex

from greenroom.cards.language import detect_language
from greenroom.director.allowance import Allowance
from greenroom.director.cues import Cue, cues, has_mark
from greenroom.director.draft import Draft
from greenroom.director.material import Material
from greenroom.director.state import (
    MAX_NAME,
    MAX_TEXT,
    CommitmentFields,
    Entry,
    FactFields,
    RelationshipFields,
    State,
    validate,
)
from greenroom.director.text import Line, lines, terms, words
from greenroom.director.view import View
from greenroom.models.request import PromptMessage
from greenroom.models.response import Completion
from greenroom.models.tasks import Question, prompt_file

QUESTION = Question(name="director_question", prompt=prompt_file(__package__, "question.md"))

_MOST_NEEDED_FIRST = (
    *("time", "commitment", "kept", "object", "place"),
    *("secret", "exit", "entrance", "harm", "relationship"),
)
_TOKENS_A_QUESTION = 600
_FEWEST_WORDS_WITHOUT_A_CUE = 4
_SPEECH_TAG = regex.compile(
    r"(?P<name>\p{Lu}\p{Ll}+) (?:says|said|asks|replies|mutters|whispers|growls|calls|shouts)\b"
    r"|(?:says|said) (?P<name>\p{Lu}\p{Ll}+)"
)
_ABOUT_THE_LISTENER = ("You ", "You'", "You’")
_LINES_BACK, _LINES_AHEAD = 12, 4
_PRONOUNS = ("He", "She", "It", "You", "They")


@dataclass(frozen=True, slots=True)
class _Choice:
    labels: dict[str, str]
    """The first is the one that confirms."""
    least: dict[str, float]
    examples: list[list[str]]

    def share(self, completion: Completion) -> float:
        """From log-probabilities where the provider gives them; else 1 or 0, from the word."""
        yes, no = (label.lower() for label in self.labels)
        mass = {yes: 0.0, no: 0.0}
        for token, logprob in completion.first_token_logprobs.items():
            start = token.strip().lower()
            for label in mass:
                if len(start) > 1 and label.startswith(start) and not completion.reasoning:
                    mass[label] += math.exp(min(logprob, 0))
        if total := mass[yes] + mass[no]:
            return mass[yes] / total
        if not (said := words(completion.text) & mass.keys()):
            raise ValueError(f'it must be the one word "{yes}" or "{no}"')
        return float(said == {yes})


async def update(
    helper: Allowance,
    material: Material,
    view: View,
    lost: Sequence[Entry] = (),
    most: int | None = None,
) -> tuple[State, list[str]]:
    """The whole candidate, and notes on what was set aside. `most` limits the questions."""
    reader = _Reader(helper, material, Draft(view, lost))
    most = min(most or helper.calls_left, helper.tokens_left // _TOKENS_A_QUESTION)
    await reader.read(min(most, helper.calls_left))
    candidate = reader.draft.candidate(view.state)
    validate(candidate, view.state, view.protected)
    return candidate, reader.draft.notes


class _Reader:
    def __init__(self, helper: Allowance, material: Material, draft: Draft) -> None:
        self._helper, self._material, self.draft = helper, material, draft
        self._lines = [line for passage in material.passages for line in lines(passage)]

    async def read(self, most: int) -> None:
        cued = self._cued()
        most += sum(cue.kind == "time" for _, cue in cued)  # These need no question.
        ranked = sorted(cued, key=lambda pair: (_MOST_NEEDED_FIRST.index(pair[1].kind), -pair[0]))
        if (over := len(ranked) - most) > 0:
            self.draft.notes.append(f"{over} sentence(s) went unchecked: the run was at its cap.")
        taken = {index for index, _ in cued}
        ranked += [(i, cue) for i, cue in self._hunches() if i not in taken][::-1]
        for index, cue in sorted(ranked[:most], key=lambda pair: pair[0]):
            if self._helper.calls_left > 0 and await self._confirmed(cue):
                self._record(cue, self._speaker(index))

    def _cued(self) -> list[tuple[int, Cue]]:
        """A promise may be made and kept, or someone come and go, within one run."""
        others = [n for n in self.draft.view.scene["present"] if n != self._material.player]
        owed = [item["text"] for item in self.draft.view.open_commitments]
        found = []
        for index, line in enumerate(self._lines):
            for cue in list({c.kind: c for c in cues(line, others, map(_gist, owed))}.values()):
                if cue.kind == "entrance" and cue.found in (*others, self._material.player):
                    continue
                found.append((index, cue))
                others += [cue.found] if cue.kind == "entrance" else []
                owed += [line.text] if cue.kind == "commitment" else []
        return found

    def _hunches(self) -> Iterator[tuple[int, Cue]]:
        """A secret has no set wording, and nor has a promise in a language without cues."""
        has_cues = self._material.language in _choices()["secret"].least
        for index, line in enumerate(self._lines):
            telling = len(words(line.text)) >= _FEWEST_WORDS_WITHOUT_A_CUE
            telling &= not line.text.startswith(_ABOUT_THE_LISTENER)
            # Unmarked text is speech only if it is about the speaker.
            own = line.spoken is None and (not has_cues or has_mark(line, "first_person"))
            if (line.spoken or own) and telling and not has_mark(line, "unreal"):
                yield index, Cue("secret", line)
                if not has_cues:
                    yield index, Cue("commitment", line)

    async def _confirmed(self, cue: Cue) -> bool:
        if cue.kind == "time":
            return True
        choice, line = _choices()[cue.kind], cue.line
        text = line.text[:MAX_TEXT]
        if line.spoken or (line.spoken is None and cue.kind in ("commitment", "secret")):
            text = f'"{text}"'
        if cue.kind == "kept":
            text = f"Promise: {cue.found}\nLine: {text}"
        request = QUESTION.render(labels=choice.labels, line=text)
        examples = [
            message
            for asked, label in choice.examples
            for message in (PromptMessage("user", asked), PromptMessage("assistant", label))
        ]
        request = replace(request, messages=(*examples, *request.messages), top_logprobs=10)
        language = "Chinese" if detect_language(line.text) == "zh" else "English"
        least = choice.least[language]
        if line.spoken is False:
            least = choice.least.get("narrated", least)
        return await self._helper.judge(QUESTION, request, choice.share) >= least

    def _record(self, cue: Cue, speaker: str) -> None:
        draft, line, evidence = self.draft, cue.line, cue.line.evidence
        text, witnesses = _attributed(line, speaker), self._witnesses(line, speaker)
        leads = (self._material.character, self._material.player)
        match cue.kind:
            case "commitment":
                draft.owe(CommitmentFields(text=text, known_by=witnesses), evidence)
            case "secret" | "object" | "harm":
                draft.add_fact(FactFields(text=text, known_by=witnesses), evidence)
            case "kept":
                for item in draft.view.open_commitments:
                    if _gist(item["text"]) == cue.found:
                        draft.settle(item["id"], "kept", evidence)
            case "relationship":
                towards = leads[speaker != leads[1]]
                draft.relate(RelationshipFields(who=speaker, towards=towards, text=text), evidence)
            case "place":
                self._move(cue, leads)
            case "entrance":
                draft.enter(cue.found, evidence)
            case "exit":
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

    def _witnesses(self, line: Line, speaker: str) -> tuple[str, ...]:
        if line.spoken is not True and has_mark(line, "unseen") and speaker:
            return (speaker,)
        return tuple(self.draft.view.scene["present"])

    def _speaker(self, index: int) -> str:
        """The Actor voices everyone, so a reply's speech belongs to whoever it last named."""
        line, player = self._lines[index], self._material.player
        if not line.spoken or line.passage.speaker == player:
            return line.passage.speaker
        present: list[str] = [n for n in self.draft.view.scene["present"] if n != player]

        def narration(span: list[Line]) -> list[str]:
            return [o.text for o in span if o.passage is line.passage and not o.spoken]

        def tagged(text: str) -> str | None:
            tag = _SPEECH_TAG.match(text)
            if not tag or tag["name"] in (*_PRONOUNS, player):
                return None
            return next((n for n in present if tag["name"] in n.split()), tag["name"][:MAX_NAME])

        def acting(text: str) -> str | None:
            return next((name for name in present if text.startswith(f"{name} ")), None)

        after = narration(self._lines[index : index + _LINES_AHEAD])[:1]
        before = narration(self._lines[max(index - _LINES_BACK, 0) : index])[::-1]
        named = [*map(tagged, after), *(tagged(text) or acting(text) for text in before)]
        return next(filter(None, named), line.passage.speaker)


def _attributed(line: Line, speaker: str) -> str:
    said = line.text[: MAX_TEXT - len(speaker) - 5].rstrip(",，")
    if not speaker:
        return said
    mark = {True: '"', False: "*", None: ""}[line.spoken]
    return f"{speaker}: {mark}{said}{mark}"


def _gist(text: str) -> str:
    """A commitment without the speaker that `_attributed` put before it."""
    return text.split(": ", 1)[-1].strip('"*,，')


@cache
def _choices() -> dict[str, _Choice]:
    table = tomllib.loads(prompt_file(__package__, "questions.toml").read_text(encoding="utf-8"))
    return {kind: _Choice(**values) for kind, values in table.items()}
