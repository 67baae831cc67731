"""An engine for long-running AI role-play."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from greenroom.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    """The engine loads on first use, so that `greenroom --help` and the pure parts start fast."""
    if name[0].isupper() or name == "__all__":
        return getattr(import_module("greenroom.api"), name)
    raise AttributeError(name)
