"""How many tokens a prompt may have, and how they are counted."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from pydantic import BaseModel, ConfigDict

from greenroom.errors import ContextOverflow
from greenroom.models.tokens import estimate_tokens
from greenroom.prompt.sections import Section
from greenroom.transcript.messages import Message

DEFAULT_BUDGET_TOKENS = 16_384
DEFAULT_REPLY_TOKENS = 700
FRAME_TOKENS = 5
"""What a chat template spends around each message."""

_ROOM_BESIDE_A_LARGE_CARD = 6_000
_SAFETY = 1.05
# Outside this range a provider's count is of something else, such as only the uncached part.
_PLAUSIBLE_SCALES = (0.45, 4.0)
_LEAST_TOKENS_TO_LEARN_FROM = 100
_LEAST_GUESSED_PROMPT = 1_024
_TURNS_BEFORE_WIDENING = 10
# One cut undoes one widening, so a window that was guessed rightly costs a retry and never a turn.
_CUT, _WIDENING = 0.7, 1.3


class Calibration(BaseModel):
    """What one model has shown about a chat's size."""

    model_config = ConfigDict(frozen=True)

    model: str
    scale: float = 1.0
    """Its count of tokens over our estimate."""
    stated_window: int | None = None
    """What an overflow error gave as the window."""
    guessed_window: int | None = None
    """What fitted after an overflow that no numbers explained."""
    turns_on_guess: int = 0

    @property
    def window(self) -> int | None:
        return min(filter(None, (self.stated_window, self.guessed_window)), default=None)

    def counted(self, estimated: int, actual: int) -> Calibration:
        least, most = _PLAUSIBLE_SCALES
        if estimated < _LEAST_TOKENS_TO_LEARN_FROM or not least <= actual / estimated <= most:
            return self
        return self.model_copy(update={"scale": round(actual / estimated * _SAFETY, 3)})

    def overflowed(self, error: ContextOverflow, estimated: int, reply: int) -> Calibration:
        """There is one retry, so where the provider's numbers do not explain it, cut deep."""
        learned = self.counted(estimated, error.prompt_tokens or 0)
        needed = int(estimated * learned.scale) + reply
        learned = learned.model_copy(update={"stated_window": error.window or self.stated_window})
        explained = error.window and error.prompt_tokens and needed > error.window
        guess = max(int((needed - reply) * _CUT), _LEAST_GUESSED_PROMPT) + reply
        return learned if explained or guess >= needed else learned._guessing(guess)

    def after_turn(self, budget: Budget) -> Calibration:
        """A guess may be wrong, so it widens step by step until it no longer holds prompts back."""
        if self.guessed_window is None:
            return self
        if self.turns_on_guess + 1 < _TURNS_BEFORE_WIDENING:
            return self.model_copy(update={"turns_on_guess": self.turns_on_guess + 1})
        if budget.window != self.guessed_window or budget.prompt < budget.limit:
            return self._guessing(None)
        return self._guessing(int(budget.limit * _WIDENING) + budget.reply)

    def _guessing(self, window: int | None) -> Calibration:
        return self.model_copy(update={"guessed_window": window, "turns_on_guess": 0})


@dataclass(frozen=True, slots=True)
class Budget:
    window: int | None
    """None where the provider does not say."""
    reply: int
    prompt: int
    """What a prompt is held to. Only the card and the newest message may take it further."""
    scale: float = 1.0
    # A turn weighs its history several times over.
    _sizes: dict[str, int] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def of(cls, window: int | None, reply: int | None, preferred: int, scale: float) -> Budget:
        size = min(window or preferred, preferred)
        reply = reply or min(DEFAULT_REPLY_TOKENS, size // 4)
        budget = cls(window, reply, max(preferred - reply, preferred // 2), scale)
        return replace(budget, prompt=int(min(budget.prompt, budget.limit)))

    @property
    def limit(self) -> float:
        """What no prompt may exceed."""
        return self.window - self.reply if self.window else math.inf

    @property
    def steady_prompt(self) -> int:
        """In estimated tokens, and coarse: were it exact, constant lore would come and go."""
        scale = max(math.ceil(self.scale * 2 - 0.2) / 2, 1)
        return int(self.prompt // 256 * 256 / scale)

    def with_room_for(self, fixed_tokens: int) -> Budget:
        """A card that would crowd out the history gets more, as far as the window allows."""
        room = min(_ROOM_BESIDE_A_LARGE_CARD, self.prompt // 2)
        return replace(self, prompt=int(min(max(self.prompt, fixed_tokens + room), self.limit)))

    def tokens(self, text: str) -> int:
        return math.ceil(estimate_tokens(text) * self.scale)

    def size(self, parts: Iterable[Section | Message]) -> int:
        total, sizes = 0, self._sizes
        for part in parts:
            if (size := sizes.get(part.text)) is None:
                size = sizes[part.text] = self.tokens(part.text) + FRAME_TOKENS if part.text else 0
            total += size
        return total
