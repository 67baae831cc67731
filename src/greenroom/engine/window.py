"""Which history the Actor reads. The window's start moves rarely, and then a long way."""

from pydantic import BaseModel

from greenroom.errors import PromptTooLarge
from greenroom.prompt.history import newest_within
from greenroom.slots.turn import Turn

KIND = "window"
_FILL_AFTER_A_CUT = 0.6
_FENCE_TOKENS = 24


class Window(BaseModel):
    """All that must stand still for one prompt to repeat the last."""

    start: int = 0
    size: tuple[int | None, int]
    """The model's window and the budget setting that it was cut for."""
    frozen_at: float
    variables: dict[str, str] = {}


def cut_history(turn: Turn) -> None:
    room = turn.history_room() - _FENCE_TOKENS
    if turn.budget.size(turn.history) > room:
        turn.history = newest_within(turn.history, room * _FILL_AFTER_A_CUT, turn.budget)


def prompt_tokens(turn: Turn) -> int:
    continuing = [turn.continuing] if turn.continuing else []
    return turn.budget.size([*turn.all_sections(), *turn.history, *continuing]) + _FENCE_TOKENS


def force_fit(turn: Turn) -> None:
    """Optional sections give way, the largest first. Past that, the turn cannot be played."""
    budget = turn.budget
    while (tokens := prompt_tokens(turn)) > budget.limit:
        optional = [section for section in turn.sections if section.optional]
        if not optional:
            newest = budget.size([*turn.history, *filter(None, [turn.continuing])])
            raise PromptTooLarge(
                f"The prompt needs about {tokens:,} tokens: {tokens - newest:,} for the card and "
                f"instructions, and {newest:,} for the newest message. The model's window of "
                f"{budget.window:,} leaves {max(int(budget.limit), 0):,} beside the reply's "
                f"{budget.reply:,}. Shorten the card or the message, lower GREENROOM_REPLY_TOKENS, "
                "or use a model with a larger window."
            )
        largest = max(optional, key=lambda section: len(section.text))
        turn.sections.remove(largest)
        turn.warnings.append(f"The {largest.name} section was left out: the window has no room.")
