"""The director's part in a turn."""

from collections.abc import Awaitable, Callable

from greenroom.director.settings import DirectorSettings
from greenroom.slots.module import Module
from greenroom.slots.play import Play

__all__ = ["Director", "DirectorSettings"]


class Director(Module):
    name = "director"

    def __init__(
        self, settings: DirectorSettings, summary: Callable[[Play], Awaitable[str]] | None = None
    ) -> None:
        self._settings = settings
        self._summary = summary
