"""Calls that are no turn of the story, such as a summary. They are passed on, and only billed."""

from contextlib import aclosing
from dataclasses import replace

from greenroom.engine.front_ends.asking import Answer, Ask, Listener
from greenroom.engine.room import Greenroom
from greenroom.errors import PromptTooLarge
from greenroom.models.provider import ModelInfo
from greenroom.models.request import PromptMessage, Request
from greenroom.models.response import Completion, Delta
from greenroom.prompt.budget import FRAME_TOKENS, Budget

PURPOSE = "side_call"

_NO_CHAT = ""
_FILLER = PromptMessage("user", "(Go on.)")


async def pass_on(room: Greenroom, ask: Ask, listen: Listener) -> list[Answer]:
    gates, owner, actor = room.setup.services.gates, room.setup.owner, room.models.actor
    said = [message for message in ask.messages if message.text.strip()]
    texts = await gates.check_all((message.text for message in said), _NO_CHAT, owner)
    messages = [PromptMessage(message.role, texts[message.text]) for message in said]
    request = _request(room, ask, messages, await actor.info())
    answers = []
    for number in range(ask.answers):
        async with room.billed() as log, aclosing(actor.stream(request, log)) as events:
            async for event in events:
                if isinstance(event, Completion):
                    answer = Answer(event.text, event.reasoning, event.finish, event.usage)
                elif not gates.reply:
                    await listen(number, event)
        if gates.reply:
            text = answer.text and await gates.check(answer.text, "model", _NO_CHAT, owner)
            answer = replace(answer, text=text, reasoning="")
            await listen(number, Delta(text=text))
        answers.append(answer)
    return answers


def _request(room: Greenroom, ask: Ask, messages: list[PromptMessage], info: ModelInfo) -> Request:
    settings = room.settings
    reply = ask.reply_tokens or settings.reply_tokens
    budget = Budget.of(info.window, reply, settings.budget_tokens, scale=1)
    prefill = ""
    if info.can_prefill and len(messages) > 1 and messages[-1].role == "assistant":
        prefill = messages.pop().text
    start = next((at for at, m in enumerate(messages) if m.role != "system"), len(messages) - 1)
    system = "\n\n".join(message.text for message in messages[:start])
    rest = _fitting(messages[start:], budget, budget.tokens(system + prefill))
    if rest[-1].role == "system":
        rest[-1] = replace(rest[-1], role="user")
    rest = [_FILLER] * (rest[0].role != "user") + rest + [_FILLER] * (rest[-1].role != "user")
    return Request(
        purpose=PURPOSE,
        system=system,
        messages=tuple(rest),
        max_tokens=budget.reply,
        samplers=ask.samplers.over(info.samplers),
        stop=ask.stop,
        prefill=prefill,
        schema=ask.schema,
    )


def _fitting(messages: list[PromptMessage], budget: Budget, fixed: int) -> list[PromptMessage]:
    """The oldest give way. The last is what is asked, so it has to fit."""
    sizes = [budget.tokens(message.text) + FRAME_TOKENS for message in messages]
    if fixed + sizes[-1] > budget.limit:
        raise PromptTooLarge(
            f"The instructions need about {fixed + sizes[-1]:,} tokens, and the model's window "
            f"leaves {max(int(budget.limit), 0):,} beside the reply's {budget.reply:,}. Shorten "
            "them, lower `max_tokens`, or use a model with a larger window."
        )
    excess, start = fixed + sum(sizes) - budget.with_room_for(fixed).prompt, 0
    while excess > 0 and start < len(messages) - 1:
        excess, start = excess - sizes[start], start + 1
    return messages[start:]
