"""Carries a byte-level BPE tokenizer and its chat template over to GGUF."""

from pathlib import Path
from typing import Any

import gguf

from greenroom.models.builtin.checkpoint import Unconvertible, read_json

_LLAMA3_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# llama.cpp knows each way of splitting text by a name. A wrong one silently makes a model worse.
_SPLITTERS = {
    ("ByteLevel",): "gpt-2",
    ("Digits", "ByteLevel"): "smollm",
    (_LLAMA3_SPLIT, "Bytes"): "llama-bpe",
}


class Vocabulary:
    def __init__(self, folder: Path, config: dict[str, Any]) -> None:
        if not (folder / "tokenizer.json").exists():
            raise Unconvertible("has no tokenizer.json, as with a SentencePiece tokenizer")
        self._tokenizer = read_json(folder / "tokenizer.json")
        self._settings = read_json(folder / "tokenizer_config.json", optional=True)
        self._config = config
        self._splitter = _splitter(self._tokenizer)
        self._template = _chat_template(folder, self._settings)
        added = self._tokenizer.get("added_tokens") or []
        self._ids = self._tokenizer["model"]["vocab"] | {t["content"]: t["id"] for t in added}
        self._types = {
            token["id"]: gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
            for token in added
        }
        if max(self._ids.values()) >= config["vocab_size"]:
            raise Unconvertible("has more tokens in its tokenizer than in its weights")

    def write(self, out: gguf.GGUFWriter) -> None:
        texts = {number: text for text, number in self._ids.items()}
        numbers = range(self._config["vocab_size"])
        merges = self._tokenizer["model"]["merges"]
        out.add_tokenizer_model("gpt2")
        out.add_tokenizer_pre(self._splitter)
        out.add_token_list([texts.get(number, f"[PAD{number}]") for number in numbers])
        out.add_token_types(
            [
                self._types.get(n, gguf.TokenType.NORMAL if n in texts else gguf.TokenType.UNUSED)
                for n in numbers
            ]
        )
        out.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
        if (first := self._special("bos")) is not None:
            out.add_bos_token_id(first)
        if (last := self._special("eos")) is not None:
            out.add_eos_token_id(last)
        out.add_add_bos_token(self._opens_with_bos())
        out.add_chat_template(self._template)

    def _special(self, kind: str) -> int | None:
        # The tokenizer's word comes first: a chat tune often leaves its base model's in the config.
        token = self._settings.get(f"{kind}_token")
        text = token["content"] if isinstance(token, dict) else token
        found = self._ids.get(text, self._config.get(f"{kind}_token_id"))
        number: int | None = found[0] if isinstance(found, list) else found
        return number

    def _opens_with_bos(self) -> bool:
        processor = self._tokenizer.get("post_processor") or {}
        templates = [step.get("single") for step in processor.get("processors", [processor])]
        by_template = any("SpecialToken" in template[0] for template in templates if template)
        return by_template or bool(self._settings.get("add_bos_token"))


def _splitter(tokenizer: dict[str, Any]) -> str:
    model = tokenizer["model"]
    kind = "SentencePiece" if model.get("byte_fallback") else model.get("type", "BPE")
    if kind != "BPE":
        raise Unconvertible(f"has a {kind} tokenizer, and only byte-level BPE is converted")
    splitter = tokenizer.get("pre_tokenizer") or {}
    steps = splitter.get("pretokenizers", [splitter])
    name = _SPLITTERS.get(tuple(_describe(step) for step in steps))
    if name is None or tokenizer.get("normalizer"):
        raise Unconvertible("has a BPE tokenizer that splits text unlike GPT-2, SmolLM or Llama 3")
    return name


def _describe(step: dict[str, Any]) -> str:
    match step:
        case {"type": "Split", "pattern": {"Regex": str(pattern)}, "behavior": "Isolated"}:
            return pattern
        case {"type": "Digits", "individual_digits": True}:
            return "Digits"
        case {"type": "ByteLevel", "add_prefix_space": False}:
            return "ByteLevel" if step.get("use_regex", True) else "Bytes"
    return "other"


def _chat_template(folder: Path, settings: dict[str, Any]) -> str:
    file = folder / "chat_template.jinja"
    template = file.read_text("utf-8-sig") if file.exists() else settings.get("chat_template")
    if isinstance(template, list):
        template = {entry["name"]: entry["template"] for entry in template}.get("default")
    if not template:
        raise Unconvertible("has no chat template, so it is a base model and not an instruct one")
    return str(template)
