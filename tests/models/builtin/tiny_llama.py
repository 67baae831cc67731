"""A random two-layer Llama, saved as Hugging Face saves one, and a reference forward pass."""

import json

import numpy as np

HIDDEN, HEADS, KV_HEADS, INNER, LAYERS, VOCAB = 64, 4, 2, 96, 2, 272
HEAD = HIDDEN // HEADS
TEMPLATE = (
    "{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}</s>{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant\n{% endif %}"
)


def make_weights(tied=True):
    random = np.random.default_rng(7)

    def matrix(*shape, scale=0.15):
        # Cut to what BF16 can hold, so that every storage type keeps the same values.
        values = random.normal(0, scale, shape).astype(np.float32)
        return (values.view(np.uint32) & 0xFFFF0000).view(np.float32)

    weights = {"model.embed_tokens.weight": matrix(VOCAB, HIDDEN, scale=0.3)}
    for layer in range(LAYERS):
        for name, shape in {
            "self_attn.q_proj": (HIDDEN, HIDDEN),
            "self_attn.k_proj": (KV_HEADS * HEAD, HIDDEN),
            "self_attn.v_proj": (KV_HEADS * HEAD, HIDDEN),
            "self_attn.o_proj": (HIDDEN, HIDDEN),
            "mlp.gate_proj": (INNER, HIDDEN),
            "mlp.up_proj": (INNER, HIDDEN),
            "mlp.down_proj": (HIDDEN, INNER),
        }.items():
            weights[f"model.layers.{layer}.{name}.weight"] = matrix(*shape)
        for name in ("input_layernorm", "post_attention_layernorm"):
            weights[f"model.layers.{layer}.{name}.weight"] = np.ones(HIDDEN, np.float32)
    weights["model.norm.weight"] = np.ones(HIDDEN, np.float32)
    if not tied:
        weights["lm_head.weight"] = matrix(VOCAB, HIDDEN, scale=0.3)
    return weights


def save(folder, *, dtype="BF16", shards=1, tied=True, tokenizer=None, **config):
    folder.mkdir(parents=True, exist_ok=True)
    weights = make_weights(tied)
    files = {
        "config.json": {
            "model_type": "llama",
            "hidden_size": HIDDEN,
            "intermediate_size": INNER,
            "num_attention_heads": HEADS,
            "num_key_value_heads": KV_HEADS,
            "num_hidden_layers": LAYERS,
            "vocab_size": VOCAB,
            "max_position_embeddings": 512,
            "rms_norm_eps": 1e-5,
            "rope_theta": 100,
            "tie_word_embeddings": tied,
        }
        | config,
        "tokenizer.json": _tokenizer() | (tokenizer or {}),
        "tokenizer_config.json": {
            "bos_token": "<s>",
            "eos_token": "</s>",
            "chat_template": TEMPLATE,
        },
    }
    names = [f"model-{n + 1:05}-of-{shards:05}.safetensors" for n in range(shards)]
    places = {key: names[n % shards] for n, key in enumerate(weights)}
    if shards == 1:
        places = dict.fromkeys(weights, "model.safetensors")
    else:
        files["model.safetensors.index.json"] = {"weight_map": places}
    for name in set(places.values()):
        part = {key: values for key, values in weights.items() if places[key] == name}
        (folder / name).write_bytes(_safetensors(part, dtype))
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content), "utf-8")
    return folder


def _tokenizer():
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    spare = iter(range(256, 512))
    letters = [chr(byte if byte in printable else next(spare)) for byte in range(256)]
    return {
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
        "model": {
            "type": "BPE",
            "vocab": {text: n for n, text in enumerate([*letters, "th", "the"])},
            "merges": [["t", "h"], ["th", "e"]],
        },
        "added_tokens": [
            {"id": 258, "content": "<s>", "special": True},
            {"id": 259, "content": "</s>", "special": True},
        ],
    }


def _safetensors(weights, dtype):
    header, body = {"__metadata__": {"format": "pt"}}, b""
    for key, values in weights.items():
        if dtype == "BF16":
            data = (values.view(np.uint32) >> 16).astype("<u2").tobytes()
        else:
            data = values.astype({"F16": "<f2", "F32": "<f4", "I8": "i1"}[dtype]).tobytes()
        offsets = [len(body), len(body) + len(data)]
        header[key] = {"dtype": dtype, "shape": values.shape, "data_offsets": offsets}
        body += data
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + body


def next_token_logprobs(weights, tokens, slowdown=1):
    """Llama in Hugging Face's layout. `slowdown` divides each rotary frequency."""
    length = len(tokens)
    angles = np.outer(np.arange(length), 100 ** -(np.arange(0, HEAD, 2) / HEAD) / slowdown)
    cos, sin = np.cos(angles), np.sin(angles)

    def norm(x):
        return x / np.sqrt((x**2).mean(-1, keepdims=True) + 1e-5)

    def heads(x):
        split = x.reshape(length, -1, HEAD).swapaxes(0, 1)
        return split.repeat(HEADS // len(split), axis=0)

    def rotate(x):
        first, second = np.split(x, 2, axis=-1)
        return np.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)

    x = weights["model.embed_tokens.weight"][tokens]
    for layer in range(LAYERS):
        w = {key.split(".")[-2]: v.T for key, v in weights.items() if f".{layer}." in key}
        q, k, v = (heads(norm(x) @ w[f"{part}_proj"]) for part in "qkv")
        scores = np.tril(np.exp(rotate(q) @ rotate(k).swapaxes(1, 2) / HEAD**0.5))
        mixed = scores / scores.sum(-1, keepdims=True) @ v
        x = x + mixed.swapaxes(0, 1).reshape(length, HIDDEN) @ w["o_proj"]
        gate = norm(x) @ w["gate_proj"]
        x = x + (gate / (1 + np.exp(-gate)) * (norm(x) @ w["up_proj"])) @ w["down_proj"]
    logits = weights.get("lm_head.weight", weights["model.embed_tokens.weight"]) @ norm(x[-1])
    return logits - np.log(np.exp(logits).sum())
