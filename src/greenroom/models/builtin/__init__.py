"""The model that runs on the player's own machine when no other is configured."""

from greenroom.models.builtin.model import BuiltinModel
from greenroom.models.builtin.progress import BuiltinStatus
from greenroom.models.builtin.settings import BuiltinSettings

__all__ = ["BuiltinModel", "BuiltinSettings", "BuiltinStatus"]
