"""A small model's one-word label for a sentence, weighed together with the sentence's wording."""

import math
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from greenroom.director.allowance import Allowance
from greenroom.director.cues import SPOKEN, Cue
from greenroom.director.state import MAX_TEXT
from greenroom.director.text import Line, marked, words
from greenroom.models import happened
from greenroom.models.response import Completion
from greenroom.models.tasks import Question, prompt_file

QUESTION = Question(name="director_question", prompt=prompt_file(__package__, "question.md"))

_SUREST = 6.0
_A_BARE_WORD = 2.5
"""In log-odds, as is the one above: for a provider that gives no log-probabilities."""
_LEAST_TO_BE_KEPT, _LEAST_ON_SOMEONES_WORD = 1.75, 2.2


@dataclass(frozen=True, slots=True)
class _Weighing:
    label: str
    trust: float
    least: float

    def margin(self, cue: Cue, answer: float) -> float:
        return cue.odds + self.trust * answer - self.least


class Judge:
    def __init__(self, helper: Allowance, most_questions: int) -> None:
        self._helper, self._left = helper, most_questions
        self.unasked = 0

    async def margins(self, cues: Sequence[Cue]) -> list[float]:
        """A cue holds where its margin is not negative. The model is asked only if that decides."""
        weighed = [(cue, _weighings()[cue.kind]) for cue in cues]
        open_ = [
            cue for cue, by in weighed if by.margin(cue, -_SUREST) < 0 <= by.margin(cue, _SUREST)
        ]
        open_.sort(key=lambda cue: (cue.kind != "promise", -cue.odds))
        asked = list(dict.fromkeys(map(_question_for, open_)))
        # Promises that may have been kept get the last questions, unless these are few.
        room = self._left - min(self._left // 8, 2 * happened.CALLS)
        self.unasked += len(asked[room:])
        # In this order each opening is read once.
        answers = {one: await self._ask(*one) for one in sorted(asked[:room])}
        return [_margin(cue, answers.get(_question_for(cue), {})) for cue in cues]

    async def is_kept(
        self, promise: str, lines: Sequence[Line], player: str, *, only_said: bool
    ) -> bool:
        if not self._afford(happened.CALLS):
            return False
        passage = " ".join(marked(line, actions="") for line in lines)[: 2 * MAX_TEXT]
        least = _LEAST_ON_SOMEONES_WORD if only_said else _LEAST_TO_BE_KEPT
        return least <= await happened.odds_that_it_happened(
            self._helper, promise, passage, player, sentence_is="promises", least=least
        )

    def _afford(self, calls: int) -> bool:
        if min(self._left, self._helper.calls_left) < calls:
            self.unasked += 1
            return False
        self._left -= calls
        return True

    async def _ask(self, name: str, text: str) -> dict[str, float]:
        """Each label's log-odds."""
        if not self._afford(1):
            return {}
        question = _table()[name]
        request = replace(QUESTION.render(**question, line=text), top_logprobs=10)
        return await self._helper.judge(
            QUESTION, request, lambda completion: _odds(completion, list(question["labels"]))
        )


def _margin(cue: Cue, answer: dict[str, float]) -> float:
    if cue.may_be_an_arrival and answer.get(_weighings()["enters"].label, 0) > 0:
        return -_SUREST
    by = _weighings()[cue.kind]
    return by.margin(cue, answer.get(by.label, -_SUREST))


def _question_for(cue: Cue) -> tuple[str, str]:
    spoken = cue.kind in SPOKEN if cue.line.spoken is None else cue.line.spoken
    return "speech" if spoken else "narration", cue.line.text[:MAX_TEXT]


def _odds(completion: Completion, labels: list[str]) -> dict[str, float]:
    mass = dict.fromkeys(labels, 0.0)
    # After reasoning, the first token was not the answer.
    logprobs = {} if completion.reasoning else completion.first_token_logprobs
    for token, logprob in logprobs.items():
        start = token.strip().lower()
        for label in labels:
            if len(start) > 1 and label.startswith(start):
                mass[label] += math.exp(min(logprob, 0))
    if total := sum(mass.values()):
        tiny = total * math.exp(-_SUREST)
        return {one: math.log(max(own, tiny) / max(total - own, tiny)) for one, own in mass.items()}
    if not (said := words(completion.text) & set(labels)):
        raise ValueError(f"it must be one of the words {', '.join(labels)}")
    return {label: _A_BARE_WORD if said == {label} else -_A_BARE_WORD for label in labels}


@cache
def _weighings() -> dict[str, _Weighing]:
    return {kind: _Weighing(**values) for kind, values in _table()["weighing"].items()}


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads(prompt_file(__package__, "questions.toml").read_text(encoding="utf-8"))
