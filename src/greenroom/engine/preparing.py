"""The phases of a turn before the Actor speaks."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from pydantic import RootModel

from greenroom.cards.macros import Macros
from greenroom.engine import window
from greenroom.engine.failures import reason_for
from greenroom.engine.opening import Opened
from greenroom.engine.window import Window
from greenroom.prompt.authored import stock_text
from greenroom.prompt.budget import Budget
from greenroom.prompt.sections import Section, Slot, Template
from greenroom.slots.module import Module
from greenroom.slots.play import Play
from greenroom.slots.turn import Turn
from greenroom.store.path import KeptPath, PathMoved
from greenroom.transcript.messages import Message
from greenroom.transcript.records import intact

VARIABLES = "variables"
_Variables = RootModel[dict[str, str]]


@dataclass(frozen=True, slots=True)
class _Past:
    window: Window
    window_is_stored: bool
    variables: dict[str, str]
    history: list[Message]
    warnings: list[str]


async def prepare(opened: Opened, budget: Budget, modules: Sequence[Module], prefill: bool) -> Turn:
    past = await opened.play.read(lambda path: _read_past(path, opened.play, budget))
    turn = _draft(opened, budget, past, prefill)

    await _phase(turn, modules, lambda module: module.read_state(turn))
    await _phase(turn, modules, lambda module: module.set_stage(turn))
    await _phase(turn, modules, lambda module: module.compact(turn))
    window.cut_history(turn)
    await _phase(turn, modules, lambda module: module.recall(turn))
    await _phase(turn, modules, lambda module: module.review(turn))
    turn.reserved = 0
    window.cut_history(turn)

    _hold_still(turn, past)
    window.force_fit(turn)
    return turn


async def rehearse(play: Play, modules: Sequence[Module], text: str) -> Turn:
    """A turn as far as reading state, as if the player had sent `text`. It calls no model."""
    budget = Budget.of(None, play.reply_tokens, play.budget_tokens, scale=1)
    past = await play.read(lambda path: _read_past(path, play, budget))
    position = play.tip.position + 1 if play.tip else 0
    if text:
        past.history.append(Message("", None, position, "user", play.persona.name, text))
    opened = Opened("", "send", play, play.chat.length + bool(text), None, None, position)
    turn = _draft(opened, budget, past, prefill=False)
    await _phase(turn, modules, lambda module: module.read_state(turn))
    return turn


async def _phase(
    turn: Turn, modules: Sequence[Module], step: Callable[[Module], Awaitable[None]]
) -> None:
    for module in modules:
        try:
            await step(module)
        except PathMoved:
            raise
        except Exception as error:  # noqa: BLE001 (a module never costs the reply)
            turn.warnings.append(f"This turn went without {module.name}. {reason_for(error)}")


def _read_past(path: KeptPath, play: Play, budget: Budget) -> _Past:
    size = (budget.window, play.budget_tokens)
    warnings: list[str] = []
    stored = intact(path.latest(window.KIND), Window, warnings)
    if stored and stored.size != size:
        stored = None
    # Those of this very turn belong to an earlier swipe, which must leave no trace.
    answering = play.tip is not None and play.tip.role == "user"
    saved = path.latest(VARIABLES, play.tip.position - answering) if play.tip else None
    known = intact(saved, _Variables, warnings)
    variables = known.root if known else {}
    current = stored or Window(size=size, frozen_at=time.time(), variables=variables)
    history = path.recent(tokens=int(budget.prompt / budget.scale), first=current.start)
    return _Past(current, stored is not None, variables, history, warnings)


def _draft(opened: Opened, budget: Budget, past: _Past, prefill: bool) -> Turn:
    play = opened.play
    turn = Turn(
        id=opened.turn_id,
        kind=opened.kind,
        play=play,
        budget=budget,
        history=list(past.history),
        length=opened.length,
        macros=_turn_macros(play, past),
        frozen_macros=_frozen_macros(play, past.window),
        continuing=opened.continuing,
        picked=opened.picked,
        prefix=[template for template in play.templates if not template.slot.in_tail],
        warnings=[*past.warnings, *(f"{job}: {why}" for job, why in play.chat.failures.items())],
    )
    for template in turn.prefix:
        if any("var" in layer.lower() for layer in template.layers):
            template.render(turn.macros)  # For the variables that it sets.
    tail = [template for template in play.templates if template.slot.in_tail]
    if turn.kind == "impersonate" or (turn.kind == "continue" and not prefill):
        tail.append(Template("task", Slot.TASK, (stock_text(turn.kind),)))
    turn.sections += [_quoting(template.render(turn.macros), past.history) for template in tail]
    return turn


def _turn_macros(play: Play, past: _Past) -> Macros:
    def newest(*roles: str) -> str:
        return next((m.text for m in reversed(past.history) if m.role in roles), "")

    return replace(
        play.macros(time.time(), seed=play.tip.id if play.tip else ""),
        variables=dict(past.variables),
        last_message=newest("user", "assistant"),
        last_user_message=newest("user"),
        last_char_message=newest("assistant"),
    )


def _frozen_macros(play: Play, frozen: Window) -> Macros:
    return replace(play.macros(frozen.frozen_at, str(frozen.start)), variables=frozen.variables)


def _quoting(section: Section, history: Sequence[Message]) -> Section:
    """A note may quote the last messages through a macro, and a delete must find it."""
    quoted = [message.position for message in history[-4:] if message.text in section.text]
    return replace(section, covers=(quoted[0], quoted[-1])) if quoted else section


def _hold_still(turn: Turn, past: _Past) -> None:
    """Stores where the window starts. If that has moved, the cache is lost anyway: thaw macros."""
    current = past.window
    if len(turn.history) < len(past.history):
        current = Window(
            start=turn.history[0].position,
            size=current.size,
            frozen_at=time.time(),
            variables=past.variables,
        )
        turn.frozen_macros = _frozen_macros(turn.play, current)
    if current is not past.window or not past.window_is_stored:
        turn.remember(window.KIND, current.model_dump())
    if turn.macros.variables != past.variables or past.warnings:
        turn.remember(VARIABLES, turn.macros.variables)
