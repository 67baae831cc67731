"""OpenAI's chat completions, which most servers imitate."""

from dataclasses import replace
from typing import Any

from greenroom.models.provider import Chunk
from greenroom.models.remote.events import count_of, first_token_logprobs, text_of
from greenroom.models.remote.faults import ReportedInStream
from greenroom.models.remote.plan import Json, Plan
from greenroom.models.response import Usage

_FAILED = frozenset(["error", "abort", "aborted", "insufficient_system_resource"])
_FINISHES = {"eos": "stop", "eos_token": "stop", "max_tokens": "length", "model_length": "length"}


class OpenAIWire:
    route = "chat/completions"
    json_lines = False

    def __init__(self) -> None:
        self._refused = False

    def body(self, plan: Plan) -> Json:
        body = {
            "model": plan.model,
            "messages": plan.system_and_messages,
            "stream": True,
            "stream_options": {"include_usage": True},
            **plan.settings,
        }
        if plan.stop:
            body["stop"] = plan.stop
        if plan.schema is not None:
            strict = plan.profile.structured == "closed_schema"
            schema = {"name": "answer", "schema": plan.schema, "strict": strict}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif plan.request.schema is not None and plan.profile.structured != "none":
            body["response_format"] = {"type": "json_object"}
        if plan.top_logprobs:
            body.update(logprobs=True, top_logprobs=plan.top_logprobs)
        if plan.request.tools:
            body["tools"] = plan.functions
        return body | plan.extra

    def read(self, event: Json) -> Chunk | None:
        usage = _usage(event["usage"]) if event.get("usage") else None
        if not event.get("choices"):
            return Chunk(usage=usage) if usage else None
        choice = event["choices"][0]
        finish = text_of(choice.get("finish_reason")).lower()
        if finish in _FAILED:
            raise ReportedInStream(choice.get("error") or f"finish reason: {finish}")
        delta = choice.get("delta") or choice.get("message") or {}
        content = delta.get("content")
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        if refusal := delta.get("refusal"):
            content, self._refused = refusal, True
        if finish and self._refused:
            finish = "content_filter"
        logprobs, calls = choice.get("logprobs"), delta.get("tool_calls")
        return Chunk(
            text_of(content),
            text_of(delta.get("reasoning_content") or delta.get("reasoning")),
            _FINISHES.get(finish, finish) or None,
            usage,
            first_token_logprobs(logprobs.get("content")) if logprobs else None,
            function_names(calls) if calls else (),
        )

    def read_document(self, document: Json) -> Chunk:
        chunk = self.read(document)
        if chunk is None or not document["choices"]:
            raise ValueError("no choices")
        return replace(chunk, finish=chunk.finish or "stop")


def function_names(calls: Any) -> tuple[str, ...]:
    names = (text_of((call.get("function") or {}).get("name")) for call in calls)
    return tuple(filter(None, names))


def _usage(counts: Json) -> Usage:
    cached = count_of(counts.get("prompt_tokens_details"), "cached_tokens")
    prompt = count_of(counts, "prompt_tokens")
    # Gemini counts thinking only in the total.
    output = max(count_of(counts, "completion_tokens"), count_of(counts, "total_tokens") - prompt)
    return Usage(prompt, output, cached or count_of(counts, "prompt_cache_hit_tokens"))
