"""One turn, from the player's text to the committed reply. Every door comes through here."""

import asyncio
import time
from contextlib import aclosing
from functools import partial

import sqlalchemy as sa

from greenroom.engine import receipts
from greenroom.engine.advice import advice
from greenroom.engine.catch_up import CatchUp
from greenroom.engine.failures import reason_for
from greenroom.engine.opening import Answered, Opened, Order, Taken, open_turn
from greenroom.engine.preparing import prepare
from greenroom.engine.receipts import Receipt, Sources
from greenroom.engine.reply import Speech, StoredReply
from greenroom.engine.running import TurnResult, TurnRun
from greenroom.engine.services import Services
from greenroom.engine.tab import HEARTBEAT_SECONDS
from greenroom.errors import (
    BadModelOutput,
    ChatBusy,
    Conflict,
    ContextOverflow,
    InvalidInput,
    StoreError,
)
from greenroom.models.provider import ModelInfo
from greenroom.models.request import Request
from greenroom.models.response import Call, Completion, Delta
from greenroom.prompt.budget import Budget, Calibration
from greenroom.prompt.layout import FENCE, in_order, lay_out
from greenroom.slots.turn import Turn
from greenroom.store import changes, chats, messages, records, turns
from greenroom.store.ledger import LedgerLine
from greenroom.store.turns import PromptText
from greenroom.transcript.messages import Status
from greenroom.transcript.records import piece

BUSY = "This chat is in the middle of a turn. Wait for the reply, or stop it."
_POLL_SECONDS = 0.1


async def play_turn(
    services: Services, catch_up: CatchUp, owner: str, chat_id: str, run: TurnRun
) -> TurnResult:
    calls: list[Call] = []
    text = await _players_text(services, owner, chat_id, run.order)
    opened = await _open(services, owner, chat_id, run, text, calls)
    if isinstance(opened, Answered):
        return await _replay(services, opened, run)
    run.accepted.set_result(opened.play.tip)

    performance = _Performance(services, opened, run, calls)
    async with catch_up.player_turn(opened.play, opened.dropped_from) as waiting_for:
        performance.receipt.warnings += waiting_for
        error = await performance.perform()
        result = await performance.tab.close(partial(performance.commit, error))
    if error:
        raise error
    if result is None:
        raise Conflict("The message was edited or deleted while its reply was being written.")
    return result


class _Performance:
    """The Actor's part of a turn, and all that has to be stored however it ends."""

    def __init__(self, services: Services, opened: Opened, run: TurnRun, calls: list[Call]) -> None:
        self._services, self._opened, self._run, self._calls = services, opened, run, calls
        self._play = opened.play
        self.tab = services.tabs.open(opened.play.chat.owner, opened.play.chat.id, run.id, calls)
        self._gated = bool(services.gates.reply)
        self._reply = StoredReply(opened)
        self._speech = Speech("", None)
        self._gated_text = ""
        self._status: Status = "cut"
        self._turn: Turn | None = None
        self._calibration: Calibration | None = None
        self._sources = Sources()
        self._prompt_texts: list[PromptText] = []
        scenario = self._play.settings.scenario
        self.receipt = Receipt(turn=opened.turn_id, kind=opened.kind, scenario=scenario)

    async def perform(self) -> Exception | None:
        try:
            await self._until_done_or_stopped(self.tab.start(self._speak()))
            error = None
        except Exception as caught:  # noqa: BLE001 (it is raised again after the commit)
            error = caught
        self._show(self._speech.end())
        try:
            await self._gate()
        except Exception as caught:  # noqa: BLE001
            error = error or caught
        if error:
            self._status = "cut"
            self.receipt.finish, self.receipt.error = "error", reason_for(error)
        return error

    async def _speak(self) -> None:
        play = self._play
        await self._services.check_daily_cap(play.chat.owner)
        info = await play.actor.info()
        calibration = await play.calibration(info)
        budget = await play.budget(calibration)
        try:
            completion = await self._act(info, budget)
        except ContextOverflow as overflow:
            if self._speech.raw:
                raise
            calibration = calibration.overflowed(overflow, self._estimate(budget), budget.reply)
            self.receipt.warnings.append("The prompt overflowed, so it was cut and sent again.")
            budget = await play.budget(calibration)
            completion = await self._act(info, budget)

        self._show(self._speech.end())
        if self._speech.raw.strip().lower().startswith(f"<{FENCE}") and not self._speech.text:
            # A small model sometimes carries on with our notes instead of answering.
            completion = await self._act(info, budget)
            self._show(self._speech.end())
        self._judge(completion, budget)
        if not completion.usage.estimated:
            calibration = calibration.counted(self._estimate(budget), completion.usage.input_tokens)
        if not play.chat.calibration:
            self.receipt.warnings += advice(play, self._services.scenarios, info, budget)
        self._calibration, self._status = calibration.after_turn(budget), "complete"

    async def _act(self, info: ModelInfo, budget: Budget) -> Completion:
        modules = self._services.scenarios.get(self._play.settings.scenario).modules
        prefill = self._opened.kind == "continue" and info.can_prefill
        self._turn = await prepare(self._opened, budget, modules, prefill)
        hidden_tags = (FENCE, "tableEdit", *(tag for m in modules for tag in m.hidden_tags))
        request = self._request(self._turn, info, prefill, hidden_tags)
        async with aclosing(self._play.actor.stream(request, self._calls.append)) as events:
            async for event in events:
                if isinstance(event, Completion):
                    completion = event
                else:
                    self._show(self._speech.add(event))
        return completion

    def _request(
        self, turn: Turn, info: ModelInfo, prefill: bool, hidden_tags: tuple[str, ...]
    ) -> Request:
        play, own, brief = self._play, self._play.settings, self._run.order.brief
        so_far = turn.continuing.text if turn.continuing else ""
        if turn.kind == "impersonate":
            self._speech = Speech(play.persona.name, play.card.speaker)
        else:
            silent = None if own.speak_for_player else play.persona.name
            self._speech = Speech(play.card.speaker, silent, "" if prefill else so_far)
        sections = in_order(turn.all_sections())
        history = turn.history + ([turn.continuing] if turn.continuing and not prefill else [])
        prompt = lay_out(sections, history, name_speakers=own.name_speakers)
        self._sources, self._prompt_texts = receipts.describe_prompt(
            self.receipt, turn, sections, prefill
        )
        return Request(
            purpose="impersonate" if turn.kind == "impersonate" else "act",
            system=prompt.system,
            messages=prompt.messages,
            max_tokens=turn.budget.reply,
            samplers=own.samplers.over(play.preset.samplers.over(info.samplers)),
            stop=(*(brief.stop if brief else ()), *self._speech.stop),
            prefill=so_far if prefill else brief.prefill if brief else "",
            cache_key=play.chat.id,
            hidden_tags=hidden_tags,
        )

    def _estimate(self, budget: Budget) -> int:
        return int(self.receipt.prompt_tokens / budget.scale)

    def _judge(self, completion: Completion, budget: Budget) -> None:
        self.receipt.model, self.receipt.finish = completion.model, completion.finish
        more = f"Raise GREENROOM_REPLY_TOKENS, which is {budget.reply:,}"
        if self._speech.text:
            if completion.finish == "length":
                self.receipt.warnings.append(f"The reply was cut short. Continue it. {more}.")
            elif completion.finish == "content_filter":
                self.receipt.warnings.append("The provider's content filter ended the reply.")
        elif completion.finish == "content_filter":
            raise BadModelOutput(
                "The provider's content filter blocked the reply. Reword the turn."
            )
        elif completion.finish == "length" and self._speech.reasoning:
            raise BadModelOutput(f"{completion.model} spent its allowance on reasoning. {more}.")
        elif self._opened.kind == "continue":
            self.receipt.warnings.append("The model had nothing to add to this reply.")
        else:
            raise BadModelOutput(f"{completion.model} wrote no reply. Regenerate to try again.")

    def _show(self, delta: Delta) -> None:
        if delta.reasoning and self._play.borrowed:  # Reasoning often recites the prompt.
            delta = Delta(text=delta.text, restart=delta.restart)
        if not self._gated and (delta.text or delta.reasoning or delta.restart):
            self._run.publish(delta)

    async def _gate(self) -> None:
        if self._gated and self._speech.text:
            chat = self._play.chat
            gates = self._services.gates
            self._gated_text = await gates.check(self._speech.text, "model", chat.id, chat.owner)
            self._run.publish(Delta(text=self._gated_text))

    def _said(self) -> tuple[str, str, str]:
        """The text, reasoning and raw output that may be stored. A gate sees only the text."""
        speech = self._speech
        if not self._gated:
            return speech.text, "" if self._play.borrowed else speech.reasoning, speech.raw
        return self._gated_text, "", speech.raw if self._gated_text == speech.text else ""

    async def _until_done_or_stopped(self, speaking: asyncio.Task[None]) -> None:
        halted = self._run.halted
        try:
            while not (speaking.done() or halted.done()):
                either: list[asyncio.Future[object]] = [speaking, halted]  # type: ignore[list-item]
                done, _ = await asyncio.wait(
                    either, timeout=HEARTBEAT_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
                if not done and await self._heartbeat():
                    self._run.stop()
        finally:
            speaking.cancel()
            await asyncio.wait([speaking])
        if speaking.cancelled():
            self._status, self.receipt.finish = halted.result(), "stopped"
        else:
            speaking.result()

    async def _heartbeat(self) -> bool:
        """Saves the text and the cost so far, and learns whether another process wants a stop."""
        text, reasoning, raw = self._said()
        note_cost = self.tab.estimate()

        def beat(db: sa.Connection) -> bool:
            note_cost(db)
            chat = chats.get(db, self._play.chat.owner, self._play.chat.id, lock=True)
            row = turns.find(db, chat.id, self._opened.turn_id)
            values: dict[str, object] = {"heartbeat": time.time()}
            speaking = text and self._opened.kind != "impersonate"
            if speaking and (reply := self._reply.write(db, chat, text, "cut", reasoning, raw)):
                values["reply_id"] = reply.id
            turns.update(db, chat.id, self._opened.turn_id, **values)
            return row is None or row.stop

        try:
            return await self._services.store.write(beat)
        except StoreError:
            return False  # The commit has the same text, and reports a failure.

    def commit(
        self, error: Exception | None, db: sa.Connection, calls: list[LedgerLine]
    ) -> TurnResult | None:
        """One transaction. It gives None where the player has removed the reply's place."""
        owner, turn_id, turn = self._play.chat.owner, self._opened.turn_id, self._turn
        self.receipt.calls = calls
        chat = chats.find(db, owner, self._play.chat.id, lock=True)
        if chat is None:
            return None
        text, reasoning, raw = self._said()
        drafting = self._opened.kind == "impersonate"
        message = None
        if not drafting:
            message = self._reply.write(db, chat, text, self._status, reasoning, raw)
        overtaken = bool(text) and message is None and not drafting
        choices = tuple(turn.choices) if turn and self._status == "complete" else ()
        if turn and message and self._status == "complete":
            records.commit(db, chat, turn.records, self._play.chat.edits)
            on_reply = [piece(kind, message, data) for kind, data in turn.reply_records.items()]
            records.commit(db, chat, on_reply, chat.edits)
        if self._calibration and self._calibration.model_dump() != chat.calibration:
            chats.update(db, chat, calibration=self._calibration.model_dump())

        self.receipt.warnings = [*(turn.warnings if turn else ()), *self.receipt.warnings]
        # A delete during the turn has already purged, so what quotes the chat must not follow it.
        seen, continued = self._play.chat.edits, self._opened.continuing
        unchanged = chat.edits == seen or (
            continued and changes.only_edited(db, chat, seen, continued.id)
        )
        turns.save_texts(db, chat, (t for t in self._prompt_texts if unchanged or not t.covers))
        turns.update(
            db,
            chat.id,
            turn_id,
            status="failed" if error or overtaken or self._status == "cut" else "done",
            reply_id=message.id if message else None,
            receipt=receipts.stored_form(self.receipt, self._sources, choices),
        )
        if overtaken:
            return None
        return TurnResult(message.text if message else text, message, choices, self.receipt)


async def _players_text(services: Services, owner: str, chat_id: str, order: Order) -> str | None:
    if order.text is not None:
        return await services.gates.check(order.text, "player", chat_id, owner)
    if order.choice is None:
        return None
    play = await services.store.read(services.snapshot, owner, chat_id, [])
    earlier = await services.store.read(turns.by_key, chat_id, order.key) if order.key else None
    if earlier:
        return None  # Its words were saved the first time.
    offered = {choice.id: choice.text for choice in await services.choices(play)}
    if order.choice not in offered:
        raise InvalidInput(
            f"{order.choice[:100]!r} is not on offer now. Send text, or one of these choices: "
            f"{', '.join(offered) or 'there are none'}."
        )
    return offered[order.choice]


async def _open(
    services: Services, owner: str, chat_id: str, run: TurnRun, text: str | None, calls: list[Call]
) -> Opened | Answered:
    """A turn of another process is watched until it shows whether that process is alive."""
    first_seen = None
    while True:
        outcome = await services.store.write(
            open_turn, services, owner, chat_id, run.id, run.order, text, calls
        )
        if not isinstance(outcome, Taken):
            return outcome
        other = outcome.turn
        first_seen = first_seen or other.heartbeat
        same_request = run.order.key is not None and run.order.key == other.request_key
        if run.halted.done() or (other.heartbeat != first_seen and not same_request):
            raise ChatBusy(BUSY)
        await asyncio.sleep(_POLL_SECONDS)


async def _replay(services: Services, answered: Answered, run: TurnRun) -> TurnResult:
    def read(db: sa.Connection) -> TurnResult:
        turn = answered.turn
        message = messages.find(db, turn.chat_id, turn.reply_id)
        receipt = receipts.read(db, turn.chat_id, turn.id)
        choices = receipts.choices(db, turn.chat_id, turn.id)
        return TurnResult(message.text if message else "", message, choices, receipt)

    result = await services.store.read(read)
    run.publish(Delta(text=result.text))
    return result
