"""What a server has shown about itself that its profile did not say."""

import re
from typing import Any

from greenroom.models.provider import Chunk
from greenroom.models.remote.plan import Json
from greenroom.models.remote.profiles import Profile
from greenroom.models.splitter import REASONING_TAGS

_UNSUPPORTED = re.compile(
    r"unsupported|not (be )?(support|allow|permit|enabled|available)|unavailable|unknown"
    r"|unrecogni[sz]ed|unexpected|deprecated|mandatory|cannot be disabled",
    re.IGNORECASE,
)
_ESSENTIAL = frozenset(["model", "messages", "system", "stream", "tools", "options", "truncate"])
_SCHEMA_FIELDS = frozenset(["response_format", "output_config"])
_LIMIT_FIELDS = frozenset(["max_tokens", "max_completion_tokens"])
_REASONING_TAG = re.compile(f"</?({'|'.join(REASONING_TAGS)})", re.IGNORECASE)


class Lessons:
    """Models change faster than profiles, and an unknown server has none."""

    def __init__(self) -> None:
        self._changes: dict[str, Any] = {}
        self._refused: set[str] = set()

    def amend(self, profile: Profile) -> Profile:
        return profile.model_copy(update=self._changes) if self._changes else profile

    def trim(self, body: Json) -> Json:
        return {key: value for key, value in body.items() if key not in self._refused}

    def note_unasked_reasoning(self, chunk: Chunk) -> None:
        if chunk.reasoning.strip() or (
            "<" in chunk.content and _REASONING_TAG.search(chunk.content)
        ):
            self._changes["thinks"] = True

    def note_refusal(self, reason: str, body: Json, profile: Profile) -> bool:
        """Whether the server named optional fields as unsupported, so that a retry may work."""
        if not _UNSUPPORTED.search(reason):
            return False
        words = set(re.findall(r"\w+", reason.lower()))
        named = (body.keys() & words) - _ESSENTIAL - _LIMIT_FIELDS - profile.prefill_body.keys()
        if "max_tokens" in body and words >= _LIMIT_FIELDS:
            self._changes["limit_field"] = "max_completion_tokens"
        elif not named:
            return False
        if named & _SCHEMA_FIELDS:
            self._changes["structured"] = "none"
        if named & {"logprobs", "top_logprobs"}:
            self._changes["logprobs"] = False
        if any(body[key] == profile.reasoning_off.get(key) for key in named):
            self._changes["thinks"] = True
        self._refused |= named
        return True
