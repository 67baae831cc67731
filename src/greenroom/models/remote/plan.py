"""Fits a request to a profile. What is left for a wire format is where each value goes."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from greenroom.models.remote.discovery import Discovered
from greenroom.models.remote.profiles import Profile
from greenroom.models.remote.schemas import closed, for_grammar
from greenroom.models.request import PromptMessage, Request
from greenroom.models.tokens import estimate_tokens

Json = dict[str, Any]

_BLANK = "..."
"""Stands for an empty message, which several providers refuse."""
_MOST_MARKED_REPLIES = 3
"""This turn's mark and two earlier ones, since the last turn may have failed. Four is the limit."""
_CONTROL_TOKEN = re.compile(r"<(?=[|｜]|/?s>|(?:start|end)_of_turn>|[be]os>)|\[(?=/?INST\])")


@dataclass(frozen=True, slots=True)
class Plan:
    request: Request
    profile: Profile
    model: str
    window: int | None
    system: str | list[Json]
    messages: list[Json]
    """Without the system text, and with the prefill."""
    settings: Json
    """The output limit and the samplers, under the provider's names."""
    stop: list[str]
    schema: Mapping[str, Any] | None
    """Where the provider is to enforce one."""
    top_logprobs: int
    extra: Json

    @property
    def system_and_messages(self) -> list[Json]:
        system = [{"role": "system", "content": self.system}] if self.system else []
        return system + self.messages

    @property
    def functions(self) -> list[Json]:
        return [
            {
                "type": "function",
                "function": {
                    "name": t.name,
                    "description": t.description,
                    "parameters": t.parameters,
                },
            }
            for t in self.request.tools
        ]


def make_plan(request: Request, found: Discovered, profile: Profile, *, reasoning: bool) -> Plan:
    request = _without_control_tokens(request)
    reasoning = reasoning and not request.prefill
    thinking = reasoning or profile.thinks
    schema = _enforced_schema(request, profile)
    system = request.system
    if request.schema is not None and (schema is None or profile.schema_in_prompt):
        described = json.dumps(request.schema, ensure_ascii=False, separators=(",", ":"))
        system += (
            f"\n\nAnswer with one JSON object, and nothing else. Its JSON Schema:\n{described}"
        )
    extra = {**(profile.reasoning_on if reasoning else profile.reasoning_off), **profile.body}
    if profile.cache_key_field and request.cache_key:
        extra[profile.cache_key_field] = request.cache_key
    messages = _messages(request, profile)
    if prefill := request.prefill.rstrip():
        # Anthropic refuses trailing white space, and elsewhere it splits a token in two.
        messages.append({"role": "assistant", "content": prefill})
        extra.update(profile.prefill_body)
    limit = request.max_tokens
    if thinking and not request.exact_limit:
        limit += _thinking_room(request, found, profile)
    samplers = (
        _samplers(request, profile) if profile.samplers_while_thinking or not thinking else {}
    )
    # A provider would also stop inside reasoning. `Model` applies them all to the visible text.
    stop = [] if thinking else [text for text in request.stop if text.strip()]
    return Plan(
        request=request,
        profile=profile,
        model=found.name,
        window=found.window,
        system=_marked(system, profile.cache_mark) if system.strip() else "",
        messages=messages,
        settings={profile.limit_field: limit, **samplers},
        stop=stop[: profile.max_stops],
        schema=schema,
        top_logprobs=request.top_logprobs if profile.logprobs and not thinking else 0,
        extra=extra,
    )


def _without_control_tokens(request: Request) -> Request:
    """An open model's server reads `<|im_end|>` in a card as the end of the turn."""

    def defuse(text: str) -> str:
        return _CONTROL_TOKEN.sub("\\g<0>\u200b", text) if "<" in text or "[" in text else text

    messages = tuple(
        PromptMessage(m.role, defuse(m.text), defuse(m.after), defuse(m.before))
        for m in request.messages
    )
    return replace(request, system=defuse(request.system), messages=messages)


def _enforced_schema(request: Request, profile: Profile) -> Mapping[str, Any] | None:
    if request.schema is None or profile.structured in ("json_object", "none"):
        return None
    if profile.structured == "closed_schema":
        return closed(request.schema)
    return for_grammar(request.schema) if profile.structured == "grammar" else request.schema


def _thinking_room(request: Request, found: Discovered, profile: Profile) -> int:
    if found.window is None or not profile.thinking_tokens:
        return profile.thinking_tokens
    prompt = request.system + "".join(m.whole for m in request.messages)
    # Half of what seems free, since the count is an estimate.
    free = (found.window - estimate_tokens(prompt) - request.max_tokens) // 2
    return max(min(profile.thinking_tokens, free), 0)


def _samplers(request: Request, profile: Profile) -> Json:
    values = request.samplers.model_dump(exclude_none=True)
    if "temperature" in values:
        values["temperature"] = min(values["temperature"], profile.max_temperature)
    return {profile.rename.get(k, k): v for k, v in values.items() if k in profile.samplers}


def _messages(request: Request, profile: Profile) -> list[Json]:
    runs: list[tuple[str, list[PromptMessage]]] = []
    for message in request.messages:
        role = "user" if message.role == "system" and not profile.system_in_chat else message.role
        if runs and runs[-1][0] == role:
            runs[-1][1].append(message)
        else:
            runs.append((role, [message]))
    messages: list[Json] = [{"role": role, "content": _joined(run)} for role, run in runs]
    # A write to the cache costs extra, so a call that nothing will follow makes none.
    if profile.cache_mark and (request.cache_key or any(m.tail for m in request.messages)):
        replies = [message for message in messages if message["role"] == "assistant"]
        for reply in replies[-_MOST_MARKED_REPLIES if profile.cache_reads_at_marks else -1 :]:
            reply["content"] = _marked(reply["content"], profile.cache_mark)
    return messages


def _joined(run: Sequence[PromptMessage]) -> str:
    text = "\n\n".join(message.whole for message in run)
    return text if text and not text.isspace() else _BLANK


def _marked(text: str, mark: Json) -> str | list[Json]:
    return [{"type": "text", "text": text, **mark}] if mark else text
