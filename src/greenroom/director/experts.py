"""The six experts. Each reads the context and gives advice, and none writes anything."""

import tomllib
from dataclasses import dataclass

from greenroom.director.compiler import Context, compile_context
from greenroom.errors import InvalidInput
from greenroom.models.model import Model
from greenroom.models.response import Call, Usage
from greenroom.models.tasks import Helper, TextTask, prompt_file
from greenroom.prompt.fitting import clip

_REQUEST_TOKENS = 100


@dataclass(frozen=True, slots=True)
class Expert:
    task: TextTask
    topic: str
    """What the planner is told of it."""
    brief: str


@dataclass(frozen=True, slots=True)
class Advice:
    expert: str
    text: str
    usage: Usage


def _load() -> dict[str, Expert]:
    table = tomllib.loads(prompt_file(__package__, "experts.toml").read_text(encoding="utf-8"))
    prompt = prompt_file(__package__, "expert.md")
    return {
        name: Expert(TextTask(name=name, prompt=prompt, max_tokens=450), **texts)
        for name, texts in table.items()
    }


EXPERTS = _load()


def expert_named(name: str) -> Expert:
    if name not in EXPERTS:
        raise InvalidInput(f"There is no expert {name[:60]!r}. Ask one of: {', '.join(EXPERTS)}.")
    return EXPERTS[name]


async def consult(
    model: Model,
    expert: str,
    context: Context,
    *,
    reason: str = "",
    focus: str = "",
    language: str = "the language of the chat",
    tokens: int = 3_500,
) -> Advice:
    """Asks one expert. `tokens` is the budget of its context."""
    calls: list[Call] = []
    helper = Helper(model, calls.append)
    text = await advise(helper, expert, compile_context(context, tokens), reason, focus, language)
    return Advice(expert, text, total_usage(calls))


async def advise(
    helper: Helper, expert: str, compiled: str, reason: str, focus: str, language: str
) -> str:
    asked = expert_named(expert)
    return await helper.write(
        asked.task,
        context=compiled,
        brief=asked.brief.strip(),
        reason=clip(reason, _REQUEST_TOKENS),
        focus=clip(focus, _REQUEST_TOKENS),
        language=language,
    )


def total_usage(calls: list[Call]) -> Usage:
    return Usage(
        sum(call.usage.input_tokens for call in calls),
        sum(call.usage.output_tokens for call in calls),
        sum(call.usage.cached_tokens for call in calls),
        any(call.usage.estimated for call in calls),
    )
