"""How long to wait for a model, and when to try it again."""

import random
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict, Field

from greenroom.errors import ProviderError


@dataclass(frozen=True, slots=True)
class Deadlines:
    first_token: float
    silence: float
    total: float


_HOSTED = Deadlines(first_token=120, silence=60, total=600)
# A CPU that reads 20 tokens a second needs over 13 minutes for a 16,000-token prompt.
_LOCAL = Deadlines(first_token=900, silence=180, total=3600)


class Recovery(BaseModel):
    """An unset deadline follows the model: a local one is given much longer."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    retries: int = Field(default=2, ge=0, le=20)
    backoff_seconds: float = Field(default=0.5, ge=0)
    """The first pause before a retry. Each later one is twice as long."""
    max_wait_seconds: float = Field(default=5, ge=0)
    """All the pauses for one model together. A longer Retry-After fails at once."""
    first_token_seconds: float | None = Field(default=None, gt=0)
    silence_seconds: float | None = Field(default=None, gt=0)
    total_seconds: float | None = Field(default=None, gt=0)

    def deadlines(self, *, local: bool) -> Deadlines:
        usual = _LOCAL if local else _HOSTED
        return Deadlines(
            self.first_token_seconds or usual.first_token,
            self.silence_seconds or usual.silence,
            self.total_seconds or usual.total,
        )

    def pause(self, error: ProviderError, pauses: list[float]) -> float | None:
        """The seconds to wait after the `pauses` already made, or None to give up."""
        if not error.retryable or len(pauses) >= self.retries:
            return None
        seconds = error.retry_after
        if seconds is None:
            seconds = self.backoff_seconds * 2 ** len(pauses) * random.uniform(0.75, 1)
        return seconds if sum(pauses) + seconds <= self.max_wait_seconds else None
