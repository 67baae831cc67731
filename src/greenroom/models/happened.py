"""Asking a small model whether a passage shows that something has happened."""

import math
import tomllib
from functools import cache
from typing import Literal

from greenroom.errors import BadModelOutput
from greenroom.models.tasks import Helper, Question, TextTask, prompt_file
from greenroom.models.tokens import estimate_tokens

AS_QUESTION = TextTask(
    name="as_question",
    prompt=prompt_file(__package__, "as_question.md"),
    temperature=0,
    max_repairs=0,
)
HAPPENED = Question(name="happened", prompt=prompt_file(__package__, "happened.md"))
CALLS = 3

# The examples, the form of the question, and how much the answer counts.
_READINGS = (
    ("reasoned", "Question: {question}\nStory: {passage}\n{question}", 1.0),
    ("plain", "{question}\n\n{passage}\n\nHas that already happened?", 0.5),
)
_SUREST = 3.5
_WEIGHT = sum(weight for *_, weight in _READINGS)


async def odds_that_it_happened(
    helper: Helper,
    sentence: str,
    passage: str,
    player: str,
    *,
    sentence_is: Literal["statements", "promises"] = "statements",
    least: float,
    two_bare_yeses: float = 2.25,
) -> float:
    """The log-odds of two readings, weighed together, to be compared with `least`.

    No reading is made that could not change that comparison. `two_bare_yeses` is the most
    that a provider without log-probabilities can reach.
    """
    if least > _WEIGHT * _SUREST:
        return 0.0
    try:
        question = await helper.write(
            AS_QUESTION,
            examples=_examples(sentence_is, player),
            max_tokens=2 * estimate_tokens(sentence) + 32,
            sentence=sentence,
        )
    except BadModelOutput:  # It would ramble in the same way every time.
        question = f"Has this happened: {sentence}"
    total, unread = 0.0, _WEIGHT
    for name, form, weight in _READINGS:
        examples = [
            (form.format(passage=text, question=asked), answer)
            for text, asked, answer in _examples(name, player)
        ]
        answer = await helper.yes_or_no(
            HAPPENED,
            examples=examples,
            reasoned=name == "reasoned",
            asked=form.format(passage=passage, question=question.splitlines()[0]),
            player=player,
        )
        surest = two_bare_yeses / _WEIGHT if answer.bare else _SUREST
        total += weight * _log_odds(answer.probability, surest)
        unread -= weight
        if not total - unread * _SUREST < least <= total + unread * surest:
            break
    return total


def _log_odds(yes: float, surest: float) -> float:
    if yes in (0, 1):
        return surest if yes else -surest
    return min(max(math.log(yes / (1 - yes)), -surest), surest)


def _examples(name: str, player: str) -> list[list[str]]:
    return [[part.replace("{player}", player) for part in row] for row in _table()[name]]


@cache
def _table() -> dict[str, list[list[str]]]:
    return tomllib.loads(prompt_file(__package__, "happened.toml").read_text(encoding="utf-8"))
