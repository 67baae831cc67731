"""Tries what a model can really do, for `greenroom doctor`."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import BaseModel

from greenroom.errors import GreenroomError
from greenroom.models.json_answers import read_json, schema_of
from greenroom.models.model import Model
from greenroom.models.provider import ModelInfo, Provider
from greenroom.models.request import PromptMessage, Request, Samplers, Tool
from greenroom.models.response import CallLog, Completion


@dataclass(frozen=True, slots=True)
class Check:
    name: Literal["connection", "window", "streaming", "json", "tools"]
    ok: bool
    detail: str
    """What was found; after a failure, the cause and the fix."""
    required: bool = False
    """No turn can be played without it."""


@dataclass(frozen=True, slots=True)
class Report:
    model: str
    checks: tuple[Check, ...]
    """It ends early at a required check that failed."""
    info: ModelInfo | None = None

    @property
    def ok(self) -> bool:
        """Whether a turn can be played."""
        return all(check.ok for check in self.checks if check.required)


class _Door(BaseModel):
    colour: Literal["red", "green", "blue"]
    locked: bool


async def probe(provider: Provider, log: CallLog = lambda call: None) -> Report:
    """Makes three short calls. The provider is left open."""
    model = Model(provider)
    info = None
    try:
        info = await model.info()
        streaming = await _streaming(model, log)
    except GreenroomError as error:
        return Report(model.name, (Check("connection", False, str(error), required=True),), info)
    connection = Check("connection", True, f"{info.name} answers.", required=True)
    checks = [connection, _window(info), streaming]
    checks.append(await _try("json", _json, model, log))
    checks.append(await _try("tools", _tools, model, log))
    return Report(info.name, tuple(checks), info)


def _window(info: ModelInfo) -> Check:
    if info.window is None:
        fix = "The server does not say. Set GREENROOM_CONTEXT_TOKENS to the model's window."
        return Check("window", False, fix)
    return Check("window", True, f"{info.window:,} tokens.")


def _request(text: str) -> Request:
    system, messages = "This is a connection test.", (PromptMessage("user", text),)
    return Request("probe", system, messages, 96, Samplers(temperature=0), reasoning=False)


async def _streaming(model: Model, log: CallLog) -> Check:
    request = _request("Describe a lighthouse at night, in three sentences.")
    started, arrivals, text, tokens = time.perf_counter(), [], "", 0
    async for event in model.stream(request, log):
        if isinstance(event, Completion):
            text, tokens = event.text, event.usage.output_tokens
        else:
            arrivals.append(time.perf_counter())
    if not text.strip():
        fix = (
            "It wrote no reply. If it spends its allowance on reasoning, turn that off on its "
            "server, or raise GREENROOM_REPLY_TOKENS."
        )
        return Check("streaming", False, fix)
    if arrivals[-1] == arrivals[0]:
        fix = "The reply came in one piece. Turn on streaming in the server and in any proxy."
        return Check("streaming", False, fix)
    speed = max(tokens - 1, 1) / (arrivals[-1] - arrivals[0])
    detail = f"{speed:.0f} tokens a second, the first after {arrivals[0] - started:.1f} seconds."
    return Check("streaming", True, detail)


async def _json(model: Model, log: CallLog) -> str:
    request = _request("The green door is locked. Give its colour and whether it is locked.")
    completion = await model.complete(replace(request, schema=schema_of(_Door)), log)
    read_json(completion.text, _Door)
    return "It gave valid JSON for a schema."


async def _tools(model: Model, log: CallLog) -> str:
    sides = {"type": "object", "properties": {"sides": {"type": "integer"}}, "required": ["sides"]}
    request = _request("Use the roll_die tool to roll a die with 20 sides.")
    tools = (Tool("roll_die", "Rolls one die.", sides),)
    if "roll_die" not in (await model.complete(replace(request, tools=tools), log)).tool_calls:
        raise ValueError("it did not call the tool")
    return "It called a tool."


_FIXES = {
    "json": "Helpers need JSON: set GREENROOM_HELPER_MODEL to a stronger model.",
    "tools": "Greenroom plays without tools. To have them, use a model that is trained for them.",
}


async def _try(
    name: Literal["json", "tools"],
    attempt: Callable[[Model, CallLog], Awaitable[str]],
    model: Model,
    log: CallLog,
) -> Check:
    try:
        return Check(name, True, await attempt(model, log))
    except ValueError as error:
        return Check(name, False, f"Its answer failed: {error}. {_FIXES[name]}")
    except GreenroomError as error:
        return Check(name, False, f"{error} {_FIXES[name]}")
