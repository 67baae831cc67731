"""The experts, the compiler and a JSON memory, as tools for any agent loop. No engine is needed."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from greenroom.director.compiler import Context, Spoken, compile_context
from greenroom.director.experts import EXPERTS, Advice, consult, expert_named
from greenroom.director.stores import InMemoryStore, Json, MemoryStore, Snapshot
from greenroom.errors import InvalidInput
from greenroom.models.model import Model

__all__ = [
    "Advice",
    "Context",
    "InMemoryStore",
    "MemoryStore",
    "Snapshot",
    "Spoken",
    "Tool",
    "compile_context",
    "consult",
    "expert_tools",
    "memory_tools",
]


class _Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class _Update(_Arguments):
    value: dict[str, Any] = Field(description="The whole memory. A key left out is deleted.")
    expected_revision: str = Field(description="The revision that get_memory gave.")


class _Request(_Arguments):
    reason: str = Field(description="Why the advice is needed now.")
    focus: str = Field(default="", description="The person, object or question to look at.")


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    arguments: type[BaseModel]
    run: Callable[[Any], Awaitable[Json]]

    def for_openai(self) -> Json:
        """An entry for the `tools` of a chat completion."""
        function = {"name": self.name, "description": self.description}
        schema = self.arguments.model_json_schema()
        return {"type": "function", "function": {**function, "parameters": schema}}

    async def __call__(self, arguments: str | Mapping[str, Any] = "") -> Json:
        """Takes the arguments as JSON text or as a mapping. Nothing is tried twice."""
        try:
            if isinstance(arguments, str):
                parsed = self.arguments.model_validate_json(arguments.strip() or "{}")
            else:
                parsed = self.arguments.model_validate(arguments)
        except ValidationError as error:
            problem = error.errors()[0]
            where = ".".join(map(str, problem["loc"])) or "the arguments"
            raise InvalidInput(f"{self.name} cannot use {where}: {problem['msg']}.") from None
        return await self.run(parsed)


def memory_tools(store: MemoryStore) -> list[Tool]:
    async def get(_: _Arguments) -> Json:
        return asdict(await store.get())

    async def update(call: _Update) -> Json:
        return {"revision": await store.put(call.value, call.expected_revision)}

    return [
        Tool("get_memory", "Read the memory: a JSON object, and its revision.", _Arguments, get),
        Tool("update_memory", "Replace the whole memory, if it has not changed.", _Update, update),
    ]


def expert_tools(
    model: Model,
    context: Callable[[], Context],
    *,
    enabled: Iterable[str] = tuple(EXPERTS),
    tokens: int = 3_500,
) -> list[Tool]:
    """`context` is asked afresh for each call, so that one set of tools serves a whole chat."""

    def tool(name: str) -> Tool:
        async def run(call: _Request) -> Json:
            advice = await consult(
                model, name, context(), reason=call.reason, focus=call.focus, tokens=tokens
            )
            return {"advice": advice.text, "usage": asdict(advice.usage)}

        return Tool(name, f"Get advice on {expert_named(name).topic}.", _Request, run)

    return [tool(name) for name in enabled]
