"""Anthropic's Messages API."""

from greenroom.models.provider import Chunk
from greenroom.models.remote.events import count_of, text_of
from greenroom.models.remote.plan import Json, Plan
from greenroom.models.response import Usage

_FINISHES = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
    "tool_use": "tool_calls",
}


class AnthropicWire:
    route = "/v1/messages"
    json_lines = False

    def __init__(self) -> None:
        self._counts: Json = {}

    def body(self, plan: Plan) -> Json:
        body = {"model": plan.model, "messages": plan.messages, "stream": True, **plan.settings}
        if plan.system:
            body["system"] = plan.system
        if plan.stop:
            body["stop_sequences"] = plan.stop
        if plan.schema is not None:
            body["output_config"] = {"format": {"type": "json_schema", "schema": plan.schema}}
        if plan.request.tools:
            body["tools"] = [
                {"name": t.name, "description": t.description, "input_schema": t.parameters}
                for t in plan.request.tools
            ]
        return body | plan.extra

    def read(self, event: Json) -> Chunk | None:
        match event.get("type"):
            case "content_block_delta":
                return _block(event["delta"])
            case "content_block_start":
                return _block(event["content_block"])
            case "message_start":
                return Chunk(usage=self._usage(event["message"], so_far=True))
            case "message_delta":
                return Chunk(finish=_finish(event["delta"]), usage=self._usage(event))
        return None

    def read_document(self, document: Json) -> Chunk:
        blocks = [_block(block) for block in document["content"]]
        return Chunk(
            "".join(block.content for block in blocks),
            "".join(block.reasoning for block in blocks),
            _finish(document),
            self._usage(document),
            tool_calls=tuple(name for block in blocks for name in block.tool_calls),
        )

    def _usage(self, holder: Json, *, so_far: bool = False) -> Usage:
        counts = self._counts
        counts.update({key: value for key, value in (holder.get("usage") or {}).items() if value})
        cached = count_of(counts, "cache_read_input_tokens")
        fresh = count_of(counts, "input_tokens") + count_of(counts, "cache_creation_input_tokens")
        return Usage(fresh + cached, count_of(counts, "output_tokens"), cached, estimated=so_far)


def _block(block: Json) -> Chunk:
    if block.get("type") == "tool_use":
        return Chunk(tool_calls=(text_of(block["name"]),))
    return Chunk(text_of(block.get("text")), text_of(block.get("thinking")))


def _finish(holder: Json) -> str | None:
    reason = text_of(holder.get("stop_reason"))
    return _FINISHES.get(reason, reason) or None
