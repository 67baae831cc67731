"""Converts a Llama-architecture safetensors model to a quantised GGUF file."""

import math
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Format
from numpy.typing import NDArray

from greenroom.errors import SetupError
from greenroom.models.builtin.architecture import Architecture
from greenroom.models.builtin.checkpoint import (
    USE_A_GGUF,
    StoredTensor,
    Unconvertible,
    read_json,
    read_tensors,
)
from greenroom.models.builtin.progress import Progress
from greenroom.models.builtin.vocabulary import Vocabulary

_FILE_TYPES = {
    Format.Q4_0: gguf.LlamaFileType.MOSTLY_Q4_0,
    Format.Q8_0: gguf.LlamaFileType.MOSTLY_Q8_0,
}
# With fewer weights than this, four bits cost much quality and save little.
_TINY = 1_000_000_000
# Small enough that quantising stays in the processor's cache.
_VALUES_AT_ONCE = 2**18


@dataclass(frozen=True, slots=True)
class _Tensor:
    name: str
    stored: StoredTensor
    format: Format
    rotary_width: int | None
    """The size of a head, in the tensors that rotary embedding applies to."""

    @property
    def byte_shape(self) -> tuple[int, ...]:
        return gguf.quant_shape_to_byte_shape(self.stored.shape, self.format)

    def encode(self) -> NDArray[np.uint8]:
        shape, head = self.stored.shape, self.rotary_width or 1
        step = max(1, _VALUES_AT_ONCE // math.prod(shape[1:]) // head) * head
        encoded = np.empty(math.prod(self.byte_shape), np.uint8)
        filled = 0
        for start in range(0, shape[0], step):
            rows = self.stored.rows(start, min(start + step, shape[0]))
            if self.rotary_width:
                # Hugging Face keeps a head's rotary pairs in two halves; llama.cpp side by side.
                rows = rows.reshape(-1, 2, head // 2, *shape[1:]).swapaxes(1, 2).reshape(rows.shape)
            block = gguf.quantize(rows, self.format).ravel().view(np.uint8)
            encoded[filled : filled + block.size] = block
            filled += block.size
        return encoded


class Conversion:
    """Checks the whole model when it is made, and holds one encoded tensor at a time to write."""

    def __init__(self, folder: Path, name: str, quantisation: str | None = None) -> None:
        self._name = name
        with _explained(name):
            self._architecture, self._vocabulary = _describe(folder)
            stored = read_tensors(folder)
            weights = sum(math.prod(tensor.shape) for tensor in stored.values())
            self._format = _format(quantisation, weights)
            self._tensors = [
                self._plan(target, stored[key])
                for key, target in self._architecture.tensor_names(stored).items()
            ]
        self.size = sum(math.prod(tensor.byte_shape) for tensor in self._tensors)

    def _plan(self, name: str, stored: StoredTensor) -> _Tensor:
        if len(stored.shape) == 1:
            format_ = Format.F32
        elif stored.shape[-1] % gguf.GGML_QUANT_SIZES[self._format][0]:
            format_ = Format.F16
        else:
            format_ = self._format if name.startswith("blk.") else Format.Q8_0
        rotary = ".attn_q." in name or ".attn_k." in name
        return _Tensor(name, stored, format_, self._architecture.head_size if rotary else None)

    def write(self, target: Path, progress: Progress) -> None:
        message = f"Converting {self._name} to {self._format.name} (only this once)."
        progress.begin("converting", message, self.size)
        with _explained(self._name), closing(gguf.GGUFWriter(target, "llama")) as out:
            self._write_header(out)
            done = 0
            for tensor in self._tensors:
                encoded = tensor.encode()
                out.write_tensor_data(encoded)
                done += encoded.size
                progress.reach(done)
            if (factors := self._architecture.rope_factors) is not None:
                out.write_tensor_data(factors)
        with target.open("r+b") as written:
            os.fsync(written.fileno())

    def _write_header(self, out: gguf.GGUFWriter) -> None:
        out.add_name(self._name)
        out.add_file_type(_FILE_TYPES[self._format])
        out.add_quantization_version(gguf.GGML_QUANT_VERSION)
        self._architecture.write(out)
        self._vocabulary.write(out)
        for tensor in self._tensors:
            shape = tensor.byte_shape
            out.add_tensor_info(
                tensor.name, shape, np.dtype(np.uint8), math.prod(shape), tensor.format
            )
        if (factors := self._architecture.rope_factors) is not None:
            out.add_tensor_info("rope_freqs.weight", factors.shape, factors.dtype, factors.nbytes)
        out.write_header_to_file()
        out.write_kv_data_to_file()
        out.write_ti_data_to_file()


def check_convertible(folder: Path, name: str, quantisation: str | None) -> None:
    """Needs only the JSON files."""
    with _explained(name):
        _describe(folder)
        _format(quantisation, 0)


def estimate_output(stored_bytes: int, quantisation: str | None) -> int:
    """From the size of 16-bit weights, with something over for the embeddings."""
    weights = stored_bytes // 2
    block, block_bytes = gguf.GGML_QUANT_SIZES[_format(quantisation, weights)]
    return int(weights / block * block_bytes * 1.1)


def _describe(folder: Path) -> tuple[Architecture, Vocabulary]:
    config: dict[str, Any] = read_json(folder / "config.json")
    return Architecture(config), Vocabulary(folder, config)


def _format(quantisation: str | None, weights: int) -> Format:
    if quantisation is None:
        return Format.Q8_0 if weights < _TINY else Format.Q4_0
    for format_ in _FILE_TYPES:
        if format_.name == quantisation.upper():
            return format_
    raise Unconvertible(f"can be made into Q4_0 or Q8_0, but not {quantisation}")


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except Unconvertible as error:
        raise SetupError(f"Cannot convert {name}: it {error}. {USE_A_GGUF}") from error
    except (LookupError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
        raise SetupError(
            f"Cannot convert {name}: a value in its files is missing or wrong ({error!r}). "
            f"{USE_A_GGUF}"
        ) from error
