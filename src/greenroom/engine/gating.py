"""Passing many texts through the gates at once."""

import asyncio
from collections.abc import Iterable

from greenroom.engine.gates import Gates

_AT_ONCE = 8


async def passed(gates: Gates, texts: Iterable[str], chat: str, user: str) -> dict[str, str]:
    """What each of a caller's texts becomes. Whatever its role, it counts as the player's."""
    if not gates.player:
        return {text: text for text in texts}
    waiting, results = list(dict.fromkeys(texts)), dict[str, str]()
    for start in range(0, len(waiting), _AT_ONCE):
        batch = waiting[start : start + _AT_ONCE]
        checks = (gates.check(text, "player", chat, user) for text in batch)
        results.update(zip(batch, await asyncio.gather(*checks), strict=True))
    return results
