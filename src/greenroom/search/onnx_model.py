"""An ONNX embedding model, from a Hugging Face repository or a folder, run on the CPU."""

import asyncio
import json
import threading
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np

from greenroom.errors import ModelError, SetupError
from greenroom.models.loading import in_daemon_thread
from greenroom.search.arrays import Floats

_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_POOLING = "1_Pooling/config.json"
_PROMPTS = "config_sentence_transformers.json"
_MOST_TOKENS = 256
_BATCH = 8
_FOREIGN_SAMPLE = "她把钥匙藏在塔楼里"


class OnnxModel:
    def __init__(
        self,
        source: str,
        *,
        english_only: bool | None = None,
        query_prefix: str | None = None,
        document_prefix: str | None = None,
    ) -> None:
        self.id = json.dumps(["onnx", source, english_only, document_prefix])
        self.english_only = english_only is not False
        self._source = source
        self._detects_language = english_only is None
        self._query_prefix, self._document_prefix = query_prefix, document_prefix
        self._starting = threading.Lock()
        self._closed = False

    async def load(self) -> None:
        await in_daemon_thread(self._load)

    async def embed(self, groups: Sequence[Sequence[str]], *, queries: bool) -> list[Floats]:
        prefix = (self._query_prefix if queries else self._document_prefix) or ""
        # One group at a time: a quantised model's output depends a little on the rest of a batch.
        return [await asyncio.to_thread(self._embed, prefix, group) for group in groups]

    async def close(self) -> None:
        """Waits for a session that is starting, since an exit in the middle of that aborts."""

        def wait() -> None:
            with self._starting:
                self._closed = True

        await asyncio.to_thread(wait)

    def _load(self) -> None:
        if find_spec("onnxruntime") is None:
            raise SetupError(
                "The built-in embedder needs onnxruntime, which has no build for Python 3.15 or "
                "for Intel Macs. Install Greenroom with Python 3.14, or use an embedding endpoint."
            )
        folder = _folder(self._source)
        with self._starting:
            if not self._closed:
                self._start(folder)

    def _start(self, folder: Path) -> None:
        import onnxruntime  # type: ignore[import-untyped]
        from tokenizers import Tokenizer, Truncation

        weights = _weights_in(folder)
        if weights is None:
            raise SetupError(f"{self._source} needs tokenizer.json and onnx/model.onnx.")
        tokenizer = Tokenizer.from_file(folder / "tokenizer.json")
        tokenizer.truncation, tokenizer.padding = Truncation(max_length=_MOST_TOKENS), None
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        # With one thread there is no pool to spin while idle.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            str(weights), options, ["CPUExecutionProvider"]
        )
        self._inputs = [tensor.name for tensor in self._session.get_inputs()]
        self._pooling = _config(folder / _POOLING)
        prompts = _config(folder / _PROMPTS).get("prompts") or {}
        if self._query_prefix is None:
            self._query_prefix = prompts.get("query")
        if self._document_prefix is None:
            self._document_prefix = prompts.get("document") or prompts.get("passage")
        if self._detects_language:
            # An English vocabulary loses Chinese characters, or spells them byte by byte.
            ids = self._tokenizer.encode(_FOREIGN_SAMPLE, add_special_tokens=False).ids
            kept = "".join(self._tokenizer.decode(ids).split())
            self.english_only = kept != _FOREIGN_SAMPLE or len(ids) > 1.5 * len(_FOREIGN_SAMPLE)
        self._embed("", ["The first run is slow."])

    def _embed(self, prefix: str, texts: Sequence[str]) -> Floats:
        batches = batched(texts, _BATCH, strict=False)
        try:
            return np.vstack([self._run([prefix + text for text in batch]) for batch in batches])
        except Exception as error:  # Neither library's errors have a narrower root.
            raise ModelError(f"{self._source} failed to embed a text: {error}") from error

    def _run(self, texts: list[str]) -> Floats:
        encodings = [self._tokenizer.encode(text).ids for text in texts]
        lengths = np.array([len(ids) for ids in encodings])
        mask = (np.arange(lengths.max()) < lengths[:, None]).astype(np.int64)
        ids = np.zeros_like(mask)
        ids[mask > 0] = np.concatenate(encodings)
        feed = {
            "input_ids": ids,
            "attention_mask": mask,
            "token_type_ids": np.zeros_like(ids),
            "position_ids": mask.cumsum(axis=1) - 1,
        }
        states: Floats = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        if states.ndim == 2:
            return states
        if self._pooling.get("pooling_mode_cls_token"):
            return states[:, 0]
        pooled: Floats
        if self._pooling.get("pooling_mode_lasttoken"):
            pooled = states[np.arange(len(texts)), lengths - 1]
        elif self._pooling.get("pooling_mode_max_tokens"):
            pooled = np.where(mask[:, :, None], states, -np.inf).max(axis=1)
        else:  # The sum points the same way as the mean.
            pooled = (mask[:, None, :].astype(np.float32) @ states)[:, 0]
        return pooled


def _folder(source: str) -> Path:
    """Asks the network only where no complete copy is at hand."""
    if (local := Path(source).expanduser()).is_dir():
        return local
    from huggingface_hub import hf_hub_download, list_repo_files, try_to_load_from_cache

    cached = try_to_load_from_cache(source, "tokenizer.json")
    if isinstance(cached, str) and _weights_in(Path(cached).parent):
        return Path(cached).parent
    offered = list_repo_files(source)
    weights = next((name for name in _WEIGHTS if name in offered), None)
    if weights is None:
        raise SetupError(f"{source} has no ONNX weights (onnx/model.onnx).")
    tokenizer = hf_hub_download(source, "tokenizer.json")
    # The weights come last, so that their presence means that the download is complete.
    for name in (_POOLING, _PROMPTS, f"{weights}_data", weights):
        if name in offered:
            hf_hub_download(source, name)
    return Path(tokenizer).parent


def _weights_in(folder: Path) -> Path | None:
    if not (folder / "tokenizer.json").is_file():
        return None
    return next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)


def _config(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.is_file() else {}
