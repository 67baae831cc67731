"""What we know of particular models."""

from dataclasses import dataclass

from greenroom.models.request import Samplers

SMALL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
MEDIUM = "unsloth/Qwen3-4B-Instruct-2507-GGUF:Q4_K_M"


@dataclass(frozen=True, slots=True)
class Traits:
    languages: frozenset[str] | None
    samplers: Samplers
    starter: bool = False


# Qwen3 claims 119 languages. These are the widely written ones, where 4B is enough for prose.
_QWEN3_LANGUAGES = (
    "ar bg bn ca cs da de el en es fa fi fr he hi hr hu id it ja ko ms nl no pl pt ro ru sk sr sv "
    "th tl tr uk ur vi zh"
)
_UNKNOWN = Traits(None, Samplers(temperature=0.8, min_p=0.05, repetition_penalty=1.1))
_SMOLLM2 = Traits(
    frozenset({"en"}), Samplers(temperature=0.7, min_p=0.05, repetition_penalty=1.1), starter=True
)
_QWEN3 = Traits(
    frozenset(_QWEN3_LANGUAGES.split()),
    Samplers(temperature=0.7, top_p=0.8, top_k=20, min_p=0, presence_penalty=1.0),
    starter=True,
)
_BY_PREFIX = {"smollm2-": _SMOLLM2, "qwen3-4b-instruct": _QWEN3}


def traits_of(name: str) -> Traits:
    known = (traits for prefix, traits in _BY_PREFIX.items() if name.lower().startswith(prefix))
    return next(known, _UNKNOWN)
