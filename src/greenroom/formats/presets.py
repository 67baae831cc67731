"""SillyTavern's presets. Only prompts and samplers are read: never an address or a password."""

from typing import Any

from pydantic import ValidationError

from greenroom.cards.card import MAX_FIELD_CHARACTERS
from greenroom.errors import TooLarge
from greenroom.formats.imported import ImportedPreset
from greenroom.formats.json_text import Object, as_count, as_flag, as_list, as_object, as_text
from greenroom.formats.unused_code import code_warnings, listed, script_warnings
from greenroom.models.request import Samplers
from greenroom.prompt.authored import MAX_REPLY_TOKENS

_SAMPLERS = {
    "temperature": ("temperature", "temp", "temp_openai"),
    "top_p": ("top_p", "top_p_openai"),
    "top_k": ("top_k", "top_k_openai"),
    "min_p": ("min_p", "min_p_openai"),
    "frequency_penalty": ("frequency_penalty", "freq_pen", "freq_pen_openai"),
    "presence_penalty": ("presence_penalty", "presence_pen", "pres_pen_openai"),
    "repetition_penalty": ("repetition_penalty", "rep_pen", "repetition_penalty_openai"),
    "seed": ("seed",),
}
_SWITCHED_OFF = (("top_k", "0"), ("top_k", "-1"), ("seed", "-1"))
_UNSUPPORTED_SAMPLERS = (
    *("top_a", "top_a_openai", "dry_multiplier", "xtc_probability"),
    *("mirostat", "mirostat_mode", "dynatemp", "smoothing_factor", "nsigma"),
)
_SIGNS = (
    *("prompt_order", "openai_max_tokens", "chat_completion_source", "main_prompt"),
    *("rep_pen", "repetition_penalty_range", "post_history"),
)
_ACTIVE_ORDER = "100001"  # The other list in a preset is left over from older versions.


def is_preset(document: Any) -> bool:
    fields = _flattened(as_object(document))
    return any(sign in fields for sign in _SIGNS) or fields.keys() == {"name", "content"}


def read_preset(document: Object, title: str) -> ImportedPreset:
    fields = _flattened(document)
    warnings: list[str] = []
    before, after = _prompts(fields, warnings)
    samplers = _samplers(fields, warnings)
    warnings += script_warnings(as_object(fields.get("extensions")), "left out")
    warnings += code_warnings({"system prompt": before, "post-history instructions": after})
    length = _first(fields, ("openai_max_tokens", "genamt"))
    if "repetition_penalty_range" in fields:
        # Elsewhere this name means the window. Only in NovelAI's presets is it the reply.
        length = length or fields.get("max_length")
    if max(len(before), len(after)) > MAX_FIELD_CHARACTERS:
        raise TooLarge(
            f"Its prompts have more than {MAX_FIELD_CHARACTERS:,} characters. Switch some off."
        )
    return ImportedPreset(
        name=as_text(fields.get("name"), "name").strip()[:255] or title,
        system_prompt=before,
        post_history_instructions=after,
        samplers=samplers,
        reply_tokens=min(as_count(length, "the reply's length", 0), MAX_REPLY_TOKENS) or None,
        warnings=tuple(warnings),
    )


def _flattened(document: Object) -> Object:
    """A master export holds a sampler preset and a system prompt side by side."""
    return document | as_object(document.get("sysprompt")) | as_object(document.get("preset"))


def _first(fields: Object, names: tuple[str, ...]) -> Any:
    return next((fields[name] for name in names if fields.get(name) not in (None, "")), None)


def _samplers(fields: Object, warnings: list[str]) -> Samplers:
    samplers = Samplers()
    for ours, names in _SAMPLERS.items():
        value = _first(fields, names)
        if value is None or (ours, str(value)) in _SWITCHED_OFF:
            continue
        try:
            samplers = Samplers.model_validate({ours: value}).over(samplers)
        except ValidationError:
            warnings.append(f"Its {ours} of {str(value)[:20]} is out of range, and is left out.")
    if unsupported := [name for name in _UNSUPPORTED_SAMPLERS if fields.get(name)]:
        warnings.append(f"These samplers are not supported: {listed(unsupported)}.")
    return samplers


def _prompts(fields: Object, warnings: list[str]) -> tuple[str, str]:
    """The text that goes before the history, and the text that goes after it."""
    before = [as_text(fields.get(key), key) for key in ("content", "main_prompt", "nsfw_prompt")]
    after = [as_text(fields.get(key), key) for key in ("post_history", "jailbreak_prompt")]
    if prompts := _enabled_prompts(fields):
        before, after = [], []
    prefills: list[str] = []
    past_history = False
    for prompt in prompts:
        past_history = past_history or prompt.get("identifier") == "chatHistory"
        text = as_text(prompt.get("content"), "prompts.content")
        if prompt.get("role") == "assistant" and text.strip():
            prefills.append(f'"{str(prompt.get("name"))[:40]}"')
        elif not prompt.get("marker"):
            is_in_chat = str(prompt.get("injection_position")) == "1"
            (after if past_history or is_in_chat else before).append(text)
    if prefills:
        warnings.append(f"Prompts in the model's own voice are left out: {listed(prefills)}.")
    return _joined(before), _joined(after)


def _enabled_prompts(fields: Object) -> list[Object]:
    prompts = [as_object(prompt) for prompt in as_list(fields.get("prompts"))]
    orders = {
        str(order.get("character_id")): as_list(order.get("order"))
        for order in map(as_object, as_list(fields.get("prompt_order")))
    }
    if not orders or not prompts:
        return [prompt for prompt in prompts if as_flag(prompt.get("enabled", True), "enabled")]
    unused = {str(prompt.get("identifier")): prompt for prompt in prompts}
    return [
        unused.pop(str(place.get("identifier")), place)
        for place in map(as_object, orders.get(_ACTIVE_ORDER) or next(iter(orders.values())))
        # The history marks the divide even where an author has switched it off.
        if as_flag(place.get("enabled"), "enabled") or place.get("identifier") == "chatHistory"
    ]


def _joined(texts: list[str]) -> str:
    return "\n\n".join(filter(None, map(str.strip, texts))).replace("\r\n", "\n")
