"""Reads a Hugging Face model folder: its JSON files and its safetensors weights."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

USE_A_GGUF = "Use a GGUF build of the model: most have a repo whose name ends in -GGUF."

# NumPy has no bfloat16, so the safetensors package cannot give us these weights.
_STORAGE: dict[str, np.dtype[Any]] = {
    "BF16": np.dtype("<u2"),
    "F16": np.dtype("<f2"),
    "F32": np.dtype("<f4"),
}
_LARGEST_HEADER = 100_000_000


class Unconvertible(Exception):
    """Says what the model has, to follow "it": the caller adds its name and the fix."""


@dataclass(frozen=True, slots=True)
class StoredTensor:
    file: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]

    def rows(self, start: int, stop: int) -> NDArray[np.float32]:
        storage, width = _STORAGE[self.dtype], math.prod(self.shape[1:])
        values = np.fromfile(
            self.file,
            storage,
            count=(stop - start) * width,
            offset=self.offset + start * width * storage.itemsize,
        ).reshape(stop - start, *self.shape[1:])
        if self.dtype == "BF16":
            return (values.astype(np.uint32) << 16).view(np.float32)
        return values.astype(np.float32, copy=False)


def read_json(path: Path, *, optional: bool = False) -> dict[str, Any]:
    if not path.exists():
        if optional:
            return {}
        raise Unconvertible(f"has no {path.name}")
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise Unconvertible(f"has a damaged {path.name}") from error


def read_tensors(folder: Path) -> dict[str, StoredTensor]:
    index = read_json(folder / "model.safetensors.index.json", optional=True)
    names = sorted(set(index["weight_map"].values())) if index else ["model.safetensors"]
    tensors: dict[str, StoredTensor] = {}
    for name in names:
        tensors |= _read_shard(folder / Path(name).name)
    return tensors


def _read_shard(file: Path) -> dict[str, StoredTensor]:
    if not file.exists():
        raise Unconvertible(f"has no {file.name}")
    damaged = Unconvertible(f"has a damaged or incomplete {file.name}")
    with file.open("rb") as data:
        length = int.from_bytes(data.read(8), "little")
        if length > _LARGEST_HEADER:
            raise damaged
        try:
            header = json.loads(data.read(length))
        except ValueError as error:
            raise damaged from error
    header.pop("__metadata__", None)
    start, size = 8 + length, file.stat().st_size
    tensors = {}
    for name, entry in header.items():
        dtype, shape, (begin, end) = entry["dtype"], tuple(entry["shape"]), entry["data_offsets"]
        if dtype not in _STORAGE:
            raise Unconvertible(f"has {dtype} weights, and only BF16, F16 and F32 are converted")
        if start + end > size or end - begin != math.prod(shape) * _STORAGE[dtype].itemsize:
            raise damaged
        tensors[name] = StoredTensor(file, start + begin, dtype, shape)
    return tensors
