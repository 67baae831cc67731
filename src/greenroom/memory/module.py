"""Mounting a scenario's memory."""

from greenroom.memory.base import Memory
from greenroom.memory.builtin import BuiltinMemory
from greenroom.memory.caches import MemoryCaches
from greenroom.memory.recall.searching import Hit
from greenroom.memory.remote.external import ExternalMemory
from greenroom.memory.remote.hooks import HooksMemory
from greenroom.memory.remote.shadow import ShadowMemory
from greenroom.memory.settings import MemorySettings

__all__ = ["Hit", "Memory", "MemoryCaches", "MemorySettings", "mount_memory"]


def mount_memory(settings: MemorySettings, shared: MemoryCaches) -> Memory:
    match settings.runtime:
        case "builtin":
            return BuiltinMemory(settings, shared)
        case "hooks":
            return HooksMemory(settings, shared)
        case "shadow":
            return ShadowMemory(settings, shared)
        case "external":
            return ExternalMemory(settings, shared)
