"""Gates that another service keeps, reached over HTTP."""

import json
import logging
from contextlib import aclosing
from dataclasses import asdict, dataclass
from http import HTTPStatus
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, HttpUrl, SecretStr, model_validator

from greenroom.engine.gates import Gated, Gates
from greenroom.errors import Rejected, SetupError
from greenroom.models.remote.http_client import HttpClient, HttpFault

if TYPE_CHECKING:
    from greenroom.engine.settings import Settings

_log = logging.getLogger(__name__)
_MOST_REASON_CHARACTERS = 500
_MOST_ANSWER_BYTES = 16 * 2**20


class GateSettings(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", hide_input_in_errors=True, use_attribute_docstrings=True
    )

    player_url: HttpUrl | None = None
    """Is asked about all that a player sends or edits."""
    reply_url: HttpUrl | None = None
    """Is asked about all that the Actor writes. Replies then arrive whole, not streamed."""
    key: SecretStr | None = None
    """Sent to both as a bearer token."""
    seconds: Annotated[float, Field(gt=0)] = 10
    """A gate that takes longer refuses the text."""


class _Verdict(BaseModel):
    action: Literal["allow", "replace", "reject"]
    text: str | None = None
    reason: str | None = None

    @model_validator(mode="after")
    def _has_its_replacement(self) -> Self:
        if self.action == "replace" and self.text is None:
            raise ValueError("`replace` needs `text`")
        return self


@dataclass(frozen=True, slots=True)
class _HttpGate:
    url: str
    key: SecretStr | None

    async def __call__(self, gated: Gated) -> str | None:
        verdict = _Verdict.model_validate_json(await self._ask(gated))
        if verdict.action == "reject":
            usual = f"This server's moderation refused the {gated.author}'s text. Reword the turn."
            raise Rejected((verdict.reason or usual)[:_MOST_REASON_CHARACTERS])
        return verdict.text if verdict.action == "replace" else None

    async def _ask(self, gated: Gated) -> bytes:
        headers = {"Authorization": f"Bearer {self.key.get_secret_value()}"} if self.key else {}
        question = json.dumps(asdict(gated)).encode()
        try:
            async with aclosing(HttpClient()) as client:
                status, answer = await client.post(
                    self.url, question, headers, most_bytes=_MOST_ANSWER_BYTES
                )
        except (HttpFault, SetupError) as error:
            _log.warning("A gate gave no verdict: %s", error)  # The player is not told the cause.
            raise
        if status != HTTPStatus.OK:
            raise ConnectionError(f"The gate answered with status {status}.")
        return answer


def gates_from(settings: Settings | GateSettings) -> Gates:
    own = settings if isinstance(settings, GateSettings) else settings.gates
    player, reply = (
        (_HttpGate(str(url), own.key),) if url else () for url in (own.player_url, own.reply_url)
    )
    return Gates(player, reply, own.seconds)
