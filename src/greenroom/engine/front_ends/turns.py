"""The turn that a front end's request comes to, once its chat is in step."""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass, replace

import sqlalchemy as sa

from greenroom.engine.chat import Chat
from greenroom.engine.front_ends.asking import Answer, Ask, Listener
from greenroom.engine.front_ends.footer import footer
from greenroom.engine.front_ends.lines import digest_of
from greenroom.engine.front_ends.reading import Sent
from greenroom.engine.front_ends.syncing import Synced
from greenroom.engine.opening import Brief, Order
from greenroom.engine.receipts import Receipt
from greenroom.engine.room import Greenroom
from greenroom.engine.running import TurnResult
from greenroom.models.response import Delta, Usage
from greenroom.store import chats, fingerprints, messages
from greenroom.story.module import StoryMode


@dataclass(frozen=True, slots=True)
class Cue:
    ask: Ask
    sent: Sent
    synced: Synced
    brief: Brief


async def play(room: Greenroom, cue: Cue, listen: Listener) -> list[Answer]:
    """Further answers are swipes of the first. A reply can be continued in only one way."""
    row = cue.synced.chat
    chat = Chat(row.id, room.setup, room.door, room.catch_up)
    answers = [await _answer(room, chat, await _order(chat, cue), cue, 0, listen)]
    swipe = Order("regenerate", brief=cue.brief)
    for number in range(1, 1 if cue.sent.wish == "continue" else cue.ask.answers):
        answers.append(await _answer(room, chat, swipe, cue, number, listen))
    if len(answers) > 1 and answers[0].message:
        await chat.select(answers[0].message)
    return answers


async def _order(chat: Chat, cue: Cue) -> Order:
    row, tip, brief = cue.synced.chat, cue.synced.tip, cue.brief
    if cue.sent.wish == "continue":
        return Order("continue", brief=brief)
    if cue.sent.wish == "next_speaker":
        return Order("regenerate", brief=brief, unprompted=True)
    if row.story_id and row.leaf_id == tip.id:
        for choice in await chat.choices():
            if choice.text == tip.text:
                return Order("send", choice=choice.id, brief=brief)
    return Order("regenerate", brief=brief, key=cue.ask.key)


async def _answer(
    room: Greenroom, chat: Chat, order: Order, cue: Cue, number: int, listen: Listener
) -> Answer:
    run = chat.start(order)
    parts, reasoning = list[str](), list[str]()
    try:
        async with aclosing(run.deltas()) as deltas:
            async for delta in deltas:
                if delta.restart:
                    parts = []
                parts.append(delta.text)
                reasoning.append(delta.reasoning)
                await listen(number, delta)
    finally:
        run.stop()  # Where the front end has hung up. Otherwise the turn is over.
        await asyncio.wait([run.task])
    result = run.task.result()
    if result.message:
        await room.setup.services.store.write(_note_reply, room.setup.owner, chat.id, result)
    text = "".join(parts).rstrip()
    if cue.ask.footer and order.kind != "continue" and (under := _footer(result)):
        text += under
        await listen(number, Delta(text=under))
    receipt = result.receipt
    answer = Answer(text, "".join(reasoning).strip(), receipt.finish or "stop", _usage(receipt))
    message = result.message.id if result.message else None
    return replace(answer, chat=chat.id, message=message, choices=result.choices)


def _note_reply(db: sa.Connection, owner: str, chat_id: str, result: TurnResult) -> None:
    chat, reply = chats.find(db, owner, chat_id, lock=True), result.message
    if chat and reply and messages.find(db, chat.id, reply.id):
        fingerprints.put(db, chat, {reply.id: [digest_of(reply.text, reply.role)]})


def _footer(result: TurnResult) -> str:
    report = result.receipt.modules.get(StoryMode.name)
    return footer(report, result.choices) if report and result.text else ""


def _usage(receipt: Receipt) -> Usage:
    """The Actor's. Helpers' calls are in the ledger."""
    calls = [call for call in receipt.calls if call.purpose == "act"][-1:]
    return next((Usage(c.input_tokens, c.output_tokens, c.cached_tokens) for c in calls), Usage())
