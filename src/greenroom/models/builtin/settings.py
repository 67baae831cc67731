"""The `[builtin]` table of the settings file."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field


class BuiltinSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    source: str | None = None
    """A GGUF file or repo, or a Llama safetensors folder or repo. None chooses by hardware."""
    threads: int | None = Field(default=None, ge=1, le=512)
    """None takes the physical cores, up to eight."""
    gpu_layers: int | None = Field(default=None, ge=0, le=9999)
    """None puts as many on the GPU as fit; 0 keeps to the CPU."""
    folder: Path | None = None
    """Where downloaded and converted models are kept. None is the user's cache folder."""
