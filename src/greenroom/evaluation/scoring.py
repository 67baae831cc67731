"""Playing a script's questions in one scenario, and counting what the Actor gets right."""

from collections.abc import Callable

from pydantic import BaseModel

from greenroom.engine.chat import Chat
from greenroom.engine.room import Greenroom
from greenroom.evaluation.script import Kind, Probe, Script
from greenroom.formats import write_chat_jsonl


class Answer(BaseModel):
    kind: Kind
    asked: str
    expected: str
    reply: str
    passed: bool
    in_prompt: bool
    """The expected word was somewhere in the Actor's prompt."""
    in_window: bool
    """The message that it was planted in was still in the history."""


class Score(BaseModel):
    scenario: str
    model: str
    answers: list[Answer]
    actor_tokens: int
    helper_tokens: int
    failures: dict[str, str]

    def tally(self, kind: str) -> tuple[int, int]:
        """Those passed, and those asked."""
        of_kind = [answer.passed for answer in self.answers if answer.kind == kind]
        return sum(of_kind), len(of_kind)


async def evaluate(
    room: Greenroom,
    script: Script,
    scenario: str,
    *,
    backfill: bool = False,
    answered: Callable[[Answer], None] = lambda answer: None,
) -> Score:
    """The story arrives as an import. Its chat is deleted after; the ledger keeps the calls."""
    room.scenarios.get(scenario)
    character = await room.characters.create(script.card)
    lines = write_chat_jsonl(
        script.messages, character_name=script.card.name, user_name=script.player
    )
    log = await room.import_bytes(b"".join(lines), "Evaluation", character=character.id)
    chat = await room.chat(log.id)
    try:
        await chat.configure(scenario=scenario, samplers={"temperature": 0})
        if backfill:
            await chat.allow_backfill()
        failures, answers = (await chat.wait()).failures, []
        for probe in script.probes:
            answers.append(await _ask(chat, probe, len(script.messages)))
            answered(answers[-1])
        spent = [(s.purpose, s.input_tokens + s.output_tokens) for s in await chat.spent()]
    finally:
        await chat.delete()
        await room.characters.delete(character.id)
    return Score(
        scenario=scenario,
        model=room.models.actor.name,
        answers=answers,
        actor_tokens=sum(tokens for purpose, tokens in spent if purpose == "act"),
        helper_tokens=sum(tokens for purpose, tokens in spent if purpose != "act"),
        failures=failures,
    )


async def _ask(chat: Chat, probe: Probe, length: int) -> Answer:
    """Each question is taken back, so that no answer helps with the next."""
    result = await chat.send(probe.asked)
    receipt = await chat.receipt(text=True)
    await chat.rewind()
    return Answer(
        kind=probe.kind,
        asked=probe.asked,
        expected=probe.answer,
        reply=result.text,
        passed=probe.passed_by(result.text),
        in_prompt=any(probe.answer in (section.text or "") for section in receipt.sections),
        in_window=probe.position > length - receipt.history_messages,
    )
