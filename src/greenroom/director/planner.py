"""The planner: it picks the experts that a run needs, and hears them before the update."""

import asyncio
import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from greenroom.director.allowance import Allowance
from greenroom.director.briefing import brief
from greenroom.director.compiler import Context, compile_context
from greenroom.director.experts import EXPERTS, advise, total_usage
from greenroom.director.material import Material
from greenroom.director.settings import DirectorSettings
from greenroom.director.state import Value
from greenroom.director.view import View
from greenroom.errors import BadModelOutput, ModelError
from greenroom.models.tasks import Task, prompt_file
from greenroom.prompt.fitting import clip, fit

UPDATE_TOOL = "update_director_state"

_TOOL_NAME = re.compile(r"[a-z]+(_[a-z]+)+")
_MOST_CALLS_A_STEP = 12
_NEW_TEXT_TOKENS, _STATE_TOKENS, _ADVICE_TOKENS, _REQUEST_TOKENS = 700, 200, 300, 100


class ToolCall(BaseModel):
    tool: str
    reason: str = ""
    focus: str = ""


class Step(BaseModel):
    calls: Annotated[list[ToolCall], Field(max_length=_MOST_CALLS_A_STEP)]
    then: Literal["update", "plan"] = "update"


class Consultation(Value):
    step: int
    expert: str
    reason: str
    focus: str
    advice: str
    """Empty where the expert failed."""
    tokens: int


PLAN = Task(name="director_plan", prompt=prompt_file(__package__, "plan.md"), output=Step)


class Planner:
    def __init__(
        self, helper: Allowance, settings: DirectorSettings, material: Material, view: View
    ) -> None:
        self._helper, self._settings, self._material, self._view = helper, settings, material, view
        self._enabled = list(dict.fromkeys(settings.experts))
        self._heard: list[Consultation] = []

    async def run(self) -> list[Consultation]:
        """Returns once the planner is ready for the update."""
        for number in range(1, self._settings.max_steps + 1):
            step = await self._plan()
            calls = [call for call in step.calls if call.tool != UPDATE_TOOL]
            context = self._context() if calls else ""
            # Each is awaited to its end, so that none outlives a run that has failed.
            asked = (self._consult(number, call, context) for call in calls)
            for result in await asyncio.gather(*asked, return_exceptions=True):
                if isinstance(result, BaseException):
                    raise result
                self._heard.append(result)
            if step.then == "update" or not calls:
                return self._heard
        raise BadModelOutput(
            f"The planner was still calling experts after {self._settings.max_steps} steps, so "
            "the state was left as it was. Raise the director's max_steps, or set "
            "GREENROOM_HELPER_MODEL to a stronger model."
        )

    async def _plan(self) -> Step:
        material = self._material
        return await self._helper.run(
            PLAN,
            check=self._check,
            schema=_schema([*self._enabled, UPDATE_TOOL]),
            experts={name: EXPERTS[name].topic for name in self._enabled},
            left=self._settings.max_experts - len(self._heard),
            state=brief(self._view, material.new_text, _STATE_TOKENS).text,
            steering=self._steering(),
            new=fit(material.labelled(), min(_NEW_TEXT_TOKENS, material.tokens // 2)),
            heard=self._heard,
            language=material.language,
        )

    def _check(self, step: Step) -> None:
        tools = [call.tool for call in step.calls]
        for tool in tools:
            if tool in EXPERTS and tool not in self._enabled:
                raise ValueError(f"{tool} is disabled in this scenario")
            if tool not in EXPERTS and tool != UPDATE_TOOL:
                # The reason reaches the receipt, which must hold no text of the chat.
                name = tool if len(tool) <= 40 and _TOOL_NAME.fullmatch(tool) else "of that name"
                raise ValueError(f"there is no tool {name}")
        experts = sum(tool != UPDATE_TOOL for tool in tools)
        if 0 < experts < len(tools):
            raise ValueError(
                f"{UPDATE_TOOL} cannot run in the same step as an expert; it waits for their advice"
            )
        if experts > (left := self._settings.max_experts - len(self._heard)):
            raise ValueError(f"only {left} more expert call(s) are allowed in this run")

    def _steering(self) -> list[str]:
        return fit([item["text"] for item in self._view.active_steering], _STATE_TOKENS)

    def _context(self) -> str:
        material = self._material
        state = brief(self._view, material.new_text, material.tokens // 6).text
        wishes = (f"- The player asks: {text}" for text in self._steering())
        context = Context(
            card=material.card,
            persona=material.persona,
            summary=material.summary,
            state="\n".join([state, *wishes]),
            messages=material.recent,
            current_input=next((m.text for m in reversed(material.recent) if m.role == "user"), ""),
        )
        return compile_context(context, material.tokens)

    async def _consult(self, step: int, call: ToolCall, context: str) -> Consultation:
        helper, language = self._helper, self._material.language
        earlier = len(helper.calls)
        try:
            advice = await advise(helper, call.tool, context, call.reason, call.focus, language)
        except ModelError as error:
            helper.faults.append(f"The run went on without {call.tool}. {error}")
            advice = ""
        usage = total_usage([made for made in helper.calls[earlier:] if made.purpose == call.tool])
        return Consultation(
            step=step,
            expert=call.tool,
            reason=clip(call.reason, _REQUEST_TOKENS),
            focus=clip(call.focus, _REQUEST_TOKENS),
            advice=clip(advice, _ADVICE_TOKENS),
            tokens=usage.input_tokens + usage.output_tokens,
        )


def _schema(tools: Sequence[str]) -> dict[str, Any]:
    """A provider that enforces schemas then cannot name a tool that is not on offer."""
    schema = Step.model_json_schema()
    schema["$defs"]["ToolCall"]["properties"]["tool"]["enum"] = list(tools)
    return schema
