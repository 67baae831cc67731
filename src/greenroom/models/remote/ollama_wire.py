"""Ollama's own API. Its /v1 cannot set the window, and drops old messages silently."""

from greenroom.models.provider import Chunk
from greenroom.models.remote.events import count_of, first_token_logprobs, text_of
from greenroom.models.remote.openai_wire import function_names
from greenroom.models.remote.plan import Json, Plan
from greenroom.models.response import Usage


class OllamaWire:
    route = "/api/chat"
    json_lines = True

    def body(self, plan: Plan) -> Json:
        options = {"num_ctx": plan.window, **plan.settings, **plan.extra.get("options", {})}
        if plan.stop:
            options["stop"] = plan.stop
        body: Json = {"model": plan.model, "messages": plan.system_and_messages, "stream": True}
        if plan.schema is not None:
            body["format"] = plan.schema
        if plan.top_logprobs:
            body.update(logprobs=True, top_logprobs=plan.top_logprobs)
        if plan.request.tools:
            body["tools"] = plan.functions
        return body | plan.extra | {"options": options}

    def read(self, event: Json) -> Chunk:
        message, finish, usage = event.get("message") or {}, None, None
        if event.get("done"):
            finish = text_of(event.get("done_reason")) or "stop"
            usage = Usage(count_of(event, "prompt_eval_count"), count_of(event, "eval_count"))
        return Chunk(
            text_of(message.get("content")),
            text_of(message.get("thinking")),
            finish,
            usage,
            first_token_logprobs(event.get("logprobs")),
            function_names(message.get("tool_calls") or ()),
        )

    read_document = read
