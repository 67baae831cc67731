"""What this machine can run."""

import platform
import sys
from dataclasses import dataclass

import psutil  # type: ignore[import-untyped]
import xllamacpp  # type: ignore[import-untyped]

from greenroom.models.builtin.catalog import MEDIUM, SMALL

GIB = 2**30


@dataclass(frozen=True, slots=True)
class Hardware:
    """Totals, never what is free just now: the same machine must always get the same model."""

    memory: int
    cores: int
    """Physical ones that this process may use."""
    gpu_memory: int = 0
    """Of the largest dedicated GPU that llama.cpp can use."""
    apple_silicon: bool = False

    @property
    def accelerated(self) -> bool:
        return self.apple_silicon or self.gpu_memory > 0


def choose_source(hardware: Hardware) -> str:
    """The 4B model where it fits beside a browser and keeps up with a reader."""
    # Machines report a little under their nominal size, so 7 stands for 8 GB and 11 for 12.
    on_gpu = hardware.apple_silicon or hardware.gpu_memory >= 5 * GIB
    if on_gpu and hardware.memory >= 7 * GIB:
        return MEDIUM
    return MEDIUM if hardware.cores >= 6 and hardware.memory >= 11 * GIB else SMALL


def largest_window(hardware: Hardware) -> int:
    """A token of window takes 150 to 200 kB in the default models."""
    if hardware.memory >= 11 * GIB:
        return 16384
    return 8192 if hardware.memory >= 5 * GIB else 4096


def prompt_cache_bytes(hardware: Hardware) -> int:
    """Room to set the Actor's prompt aside while a helper has the one slot."""
    return min(hardware.memory // 4, 4 * GIB)


def detect_hardware(*, use_gpu: bool) -> Hardware:
    dedicated = xllamacpp.ggml_backend_dev_type.GGML_BACKEND_DEVICE_TYPE_GPU
    devices = xllamacpp.get_device_info() if use_gpu else []
    cores = psutil.cpu_count(logical=False) or psutil.cpu_count() or 1
    if hasattr(psutil.Process, "cpu_affinity"):
        cores = min(cores, len(psutil.Process().cpu_affinity()))
    return Hardware(
        memory=psutil.virtual_memory().total,
        cores=cores,
        gpu_memory=max((d["memory_total"] for d in devices if d["type"] == dedicated), default=0),
        apple_silicon=use_gpu and sys.platform == "darwin" and platform.machine() == "arm64",
    )
