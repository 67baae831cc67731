"""The shape of a Llama model, in llama.cpp's terms."""

import math
from collections.abc import Collection
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from greenroom.models.builtin.checkpoint import Unconvertible


class Architecture:
    def __init__(self, config: dict[str, Any]) -> None:
        if config.get("model_type") != "llama":
            kind = (config.get("architectures") or [config.get("model_type")])[0]
            raise Unconvertible(f"is a {kind} model, and only the Llama architecture is converted")
        if config.get("quantization_config"):
            raise Unconvertible("is already quantised for another runtime")
        if (activation := config.get("hidden_act", "silu")) != "silu":
            raise Unconvertible(f"uses the {activation} activation, where Llama uses silu")
        self._config = config
        self._heads: int = config["num_attention_heads"]
        self.head_size: int = config.get("head_dim") or config["hidden_size"] // self._heads
        # Transformers 5 renamed `rope_scaling`, and moved `rope_theta` into it.
        self._rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
        self._rope_base = float(self._rope.get("rope_theta", config.get("rope_theta", 10000)))
        self._scaling = self._rope.get("rope_type", self._rope.get("type", "default"))
        if self._scaling not in ("default", "linear", "llama3"):
            raise Unconvertible(f"uses {self._scaling} rope scaling, which is not converted")
        self.rope_factors = self._llama3_factors() if self._scaling == "llama3" else None

    def write(self, out: gguf.GGUFWriter) -> None:
        config = self._config
        out.add_vocab_size(config["vocab_size"])
        out.add_block_count(config["num_hidden_layers"])
        out.add_context_length(config["max_position_embeddings"])
        out.add_embedding_length(config["hidden_size"])
        out.add_feed_forward_length(config["intermediate_size"])
        out.add_head_count(self._heads)
        out.add_head_count_kv(config.get("num_key_value_heads") or self._heads)
        out.add_key_length(self.head_size)
        out.add_value_length(self.head_size)
        out.add_layer_norm_rms_eps(config.get("rms_norm_eps", 1e-6))
        out.add_rope_dimension_count(self.head_size)
        out.add_rope_freq_base(self._rope_base)
        if self._scaling == "linear":
            out.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
            out.add_rope_scaling_factor(self._rope["factor"])

    def tensor_names(self, stored: Collection[str]) -> dict[str, str]:
        """llama.cpp's name for each stored tensor that it needs."""
        known = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, self._config["num_hidden_layers"])
        tied = self._config.get("tie_word_embeddings", False)
        names = {}
        for key in stored:
            # Without an output tensor llama.cpp uses the embeddings, which is what tying means.
            if key.endswith("rotary_emb.inv_freq") or (tied and key == "lm_head.weight"):
                continue
            name = known.get_name(key, try_suffixes=(".weight", ".bias"))
            if name is None:
                raise Unconvertible(f"has a tensor that Llama does not, {key}")
            names[key] = name
        if not tied and "output.weight" not in names.values():
            raise Unconvertible("has no lm_head, so it cannot write text")
        return names

    def _llama3_factors(self) -> NDArray[np.float32]:
        """What to divide each frequency by: 1 for fast ones, `factor` for slow, a blend between."""
        rope = self._rope
        frequencies = self._rope_base ** -(np.arange(0, self.head_size, 2) / self.head_size)
        turns = frequencies * rope["original_max_position_embeddings"] / math.tau
        low, high = rope["low_freq_factor"], rope["high_freq_factor"]
        kept = np.interp(turns, [low, high], [0, 1])
        factors: NDArray[np.float32] = (1 / (kept + (1 - kept) / rope["factor"])).astype(np.float32)
        return factors
