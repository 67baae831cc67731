"""Asking a small model whether a passage shows that something has happened."""

import math
import tomllib
from functools import cache
from typing import Literal

from greenroom.models.tasks import Helper, Question, TextTask, prompt_file
from greenroom.models.tokens import estimate_tokens

AS_QUESTION = TextTask(
    name="as_question", prompt=prompt_file(__package__, "as_question.md"), temperature=0
)
HAPPENED = Question(name="happened", prompt=prompt_file(__package__, "happened.md"))
CALLS = 3

# Each order errs in its own way: the first misses plans, and the second denials.
_ORDERS = ("{passage}\n\n{question}", "{question}\n\n{passage}\n\nHas that already happened?")
_SUREST = 3.5
_A_BARE_WORD = 1.9


async def odds_that_it_happened(
    helper: Helper,
    sentence: str,
    passage: str,
    player: str,
    *,
    sentence_is: Literal["statements", "promises"] = "statements",
    least: float,
) -> float:
    """The log-odds of two readings, added. The second is spared where it cannot reach `least`."""
    question = await helper.write(
        AS_QUESTION,
        examples=_examples(sentence_is, player),
        max_tokens=2 * estimate_tokens(sentence) + 32,
        sentence=sentence,
    )
    total = 0.0
    for order in _ORDERS:
        examples = [
            (order.format(passage=text, question=asked), answer)
            for text, asked, answer in _examples("readings", player)
        ]
        asked = order.format(passage=passage, question=question.splitlines()[0])
        total += _log_odds(
            await helper.yes_probability(HAPPENED, examples=examples, asked=asked, player=player)
        )
        if total + _SUREST < least:
            break
    return total


def _log_odds(yes: float) -> float:
    if yes in (0, 1):  # The provider gives no log-probabilities.
        return _A_BARE_WORD if yes else -_A_BARE_WORD
    return min(max(math.log(yes / (1 - yes)), -_SUREST), _SUREST)


def _examples(name: str, player: str) -> list[list[str]]:
    return [[part.replace("{player}", player) for part in row] for row in _table()[name]]


@cache
def _table() -> dict[str, list[list[str]]]:
    return tomllib.loads(prompt_file(__package__, "happened.toml").read_text(encoding="utf-8"))
