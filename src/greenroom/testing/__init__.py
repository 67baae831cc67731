"""Strict stand-ins for a model, for Greenroom's tests and for yours.

`greenroom.testing.server` has one that speaks HTTP.
"""

from greenroom.testing.model import ScriptedModel

__all__ = ["ScriptedModel"]
