"""Helper calls as typed tasks: a prompt file, an output type, a check and a bounded repair."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from greenroom.errors import BadModelOutput, SetupError
from greenroom.models.json_answers import read_json, schema_of
from greenroom.models.model import Model
from greenroom.models.request import PromptMessage, Request, Samplers
from greenroom.models.response import CallLog, Completion

if TYPE_CHECKING:
    from jinja2 import Template


_USER_PART = re.compile(r"^--- user ---$", re.MULTILINE)
_FIRST_WORD = re.compile(r"[^\W_]+")
_VERDICTS = {"yes": True, "no": False, "是": True, "是的": True, "否": False, "不是": False}
_CHARACTERS_QUOTED_IN_A_REPAIR = 2000


def prompt_file(package: str | None, name: str) -> Traversable:
    """The file `prompts/<name>` of a package. Pass `__package__`."""
    return files(package or "") / "prompts" / name


@dataclass(frozen=True, kw_only=True)
class BaseTask:
    name: str
    """The call's purpose in the ledger."""
    prompt: Traversable
    """A Jinja file: the system part, a line `--- user ---`, then the user part."""
    max_tokens: int = 512
    max_repairs: int = 1
    temperature: float = 0

    def render(self, /, **values: Any) -> Request:
        """Values are data: nothing in them is read as a template.

        `examples` are pairs of a question and its answer, put first as if they had been asked.
        """
        system, user = (part.render(values).strip() for part in self._templates)
        shown = (
            turn
            for asked, answer in values.get("examples", ())
            for turn in (PromptMessage("user", asked), PromptMessage("assistant", answer))
        )
        return Request(
            purpose=self.name,
            system=system,
            messages=(*shown, PromptMessage("user", user)),
            max_tokens=self.max_tokens,
            samplers=Samplers(temperature=self.temperature),
            reasoning=False,
        )

    @cached_property
    def _templates(self) -> list[Template]:
        return _compile(self.prompt)


@dataclass(frozen=True, kw_only=True)
class Task[T: BaseModel](BaseTask):
    """Answered in JSON."""

    output: type[T]

    def render(self, /, **values: Any) -> Request:
        return replace(super().render(**values), schema=schema_of(self.output))


@dataclass(frozen=True, kw_only=True)
class TextTask(BaseTask):
    """Answered in prose."""

    temperature: float = 0.3


@dataclass(frozen=True, kw_only=True)
class Question(BaseTask):
    """Answered with "Yes" or "No", which its prompt must ask for."""

    max_tokens: int = 4


@dataclass(frozen=True, slots=True)
class YesOrNo:
    probability: float
    """Of "Yes"."""
    bare: bool
    """There was only the word to go by, and no log-probabilities."""


class Helper:
    """Runs tasks on one model, and reports every call to `log`."""

    def __init__(self, model: Model, log: CallLog) -> None:
        self.model = model
        self.log = log

    async def window(self) -> int | None:
        return (await self.model.info()).window

    async def run[T: BaseModel](
        self,
        task: Task[T],
        /,
        *,
        check: Callable[[T], None] | None = None,
        schema: Mapping[str, Any] | type[T] | None = None,
        **values: Any,
    ) -> T:
        """`check` raises ValueError with a reason, which the model is told in the repair.

        `schema` narrows the output for this call. A subclass of the output type is also
        validated here; a JSON Schema only guides the model, so `check` must hold it.
        """
        output = schema if isinstance(schema, type) else task.output
        sent = schema if isinstance(schema, Mapping) else schema_of(output)

        def read(completion: Completion) -> T:
            value = read_json(_whole_text(completion), output)
            if check:
                check(value)
            return value

        return await self._ask(task, replace(task.render(**values), schema=sent), read)

    async def write(
        self,
        task: TextTask,
        /,
        *,
        check: Callable[[str], None] | None = None,
        max_tokens: int | None = None,
        **values: Any,
    ) -> str:
        def read(completion: Completion) -> str:
            text = _whole_text(completion)
            if check:
                check(text)
            return text

        request = replace(task.render(**values), max_tokens=max_tokens or task.max_tokens)
        return await self._ask(task, request, read)

    async def yes_probability(self, task: Question | TextTask, /, **values: Any) -> float:
        """From log-probabilities where the provider gives them; else 1 or 0, from the word."""
        return (await self.yes_or_no(task, **values)).probability

    async def yes_or_no(self, task: Question | TextTask, /, **values: Any) -> YesOrNo:
        request = replace(task.render(**values), top_logprobs=10)
        return await self._ask(task, request, _yes_or_no)

    async def _ask[R](self, task: BaseTask, request: Request, read: Callable[[Completion], R]) -> R:
        asked, reason = request, ""
        for _ in range(task.max_repairs + 1):
            completion = await self.model.complete(asked, self.log)
            try:
                return read(completion)
            except ValueError as error:
                reason = str(error).rstrip(".")
            asked = _repair(request, completion.text, reason)
        raise BadModelOutput(
            f"{self.model.name} gave no usable answer for {task.name}: {reason}. If this goes on "
            "happening, set GREENROOM_HELPER_MODEL to a stronger model."
        )


def _compile(prompt: Traversable) -> list[Template]:
    from jinja2 import Environment, StrictUndefined

    parts = _USER_PART.split(prompt.read_text(encoding="utf-8-sig"))
    if len(parts) != 2:
        raise SetupError(
            f"The prompt {prompt.name} needs one line '--- user ---' between its system part and "
            "its user part."
        )
    environment = Environment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return [environment.from_string(part) for part in parts]


def _repair(request: Request, answer: str, reason: str) -> Request:
    quoted = answer.strip()[:_CHARACTERS_QUOTED_IN_A_REPAIR] or "(no answer)"
    complaint = f"That answer cannot be used: {reason}. Give the whole answer again, corrected."
    exchange = (PromptMessage("assistant", quoted), PromptMessage("user", complaint))
    return replace(request, messages=request.messages + exchange)


def _whole_text(completion: Completion) -> str:
    text = completion.text.strip()
    if not text and completion.reasoning.strip():
        raise ValueError("it held only reasoning, and no answer")
    if completion.finish == "length":
        raise ValueError("it was cut off at the length limit, so it must be shorter")
    if completion.finish == "content_filter":
        raise ValueError("the provider's content filter ended it")
    if not text:
        raise ValueError("it was empty")
    return text


def _verdict(text: str) -> bool | None:
    word = _FIRST_WORD.search(text)
    return _VERDICTS.get(word[0].lower()) if word else None


def _yes_or_no(completion: Completion) -> YesOrNo:
    mass: dict[bool | None, float] = {True: 0, False: 0, None: 0}
    # After reasoning, the first token was not the answer.
    if not completion.reasoning.strip():
        for token, logprob in completion.first_token_logprobs.items():
            mass[_verdict(token)] += math.exp(min(logprob, 0))
    if mass[True] + mass[False] > mass[None]:
        return YesOrNo(mass[True] / (mass[True] + mass[False]), bare=False)
    if (verdict := _verdict(completion.text)) is None:
        raise ValueError('it must be the one word "Yes" or "No"')
    return YesOrNo(float(verdict), bare=True)
