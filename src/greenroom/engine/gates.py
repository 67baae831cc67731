"""Checks on text before it is delivered, stored or remembered."""

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Literal

from greenroom.engine.validation import message_text
from greenroom.errors import Rejected

_log = logging.getLogger(__name__)
_AT_ONCE = 8


@dataclass(frozen=True, slots=True)
class Gated:
    text: str
    author: Literal["player", "model"]
    chat: str
    user: str


Gate = Callable[[Gated], str | Awaitable[str | None] | None]
"""Returns None to allow the text or a string to replace it, or raises `Rejected`."""


@dataclass(frozen=True, slots=True)
class Gates:
    player: Sequence[Gate] = ()
    """On all that the player sends or edits."""
    reply: Sequence[Gate] = ()
    """On all that the Actor writes. With any of these, a reply arrives whole, not streamed."""
    seconds: float = 30

    async def check(
        self, text: str, author: Literal["player", "model"], chat: str, user: str
    ) -> str:
        for gate in self.player if author == "player" else self.reply:
            try:
                async with asyncio.timeout(self.seconds):
                    verdict = gate(Gated(text, author, chat, user))
                    replacement = await verdict if inspect.isawaitable(verdict) else verdict
                text = text if replacement is None else message_text(replacement)
            except Rejected:
                raise
            except Exception as error:  # noqa: BLE001 (a gate that fails must not let text pass)
                _log.warning("A gate failed with %s", type(error).__name__)
                raise Rejected(
                    f"The check on the {author}'s text failed ({type(error).__name__}), so the "
                    "text was refused. Try again, or tell whoever runs this server."
                ) from None
        return text

    async def check_all(self, texts: Iterable[str], chat: str, user: str) -> dict[str, str]:
        """What each of a caller's texts becomes. Whatever its role, it counts as the player's."""
        if not self.player:
            return {text: text for text in texts}
        waiting, results = list(dict.fromkeys(texts)), dict[str, str]()
        for batch in batched(waiting, _AT_ONCE, strict=False):
            checks = (self.check(text, "player", chat, user) for text in batch)
            results.update(zip(batch, await asyncio.gather(*checks), strict=True))
        return results
