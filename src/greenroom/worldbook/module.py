"""The worldbook's part in a turn."""

import asyncio
from collections.abc import Sequence

from greenroom.models.tokens import estimate_tokens
from greenroom.prompt.sections import Section, Slot, Template
from greenroom.slots.module import Module
from greenroom.slots.turn import Turn
from greenroom.store.path import KeptPath
from greenroom.transcript.messages import Message
from greenroom.transcript.records import intact
from greenroom.worldbook.activation import Books, activate, messages_needed
from greenroom.worldbook.book import LoreSettings, Trigger
from greenroom.worldbook.report import report
from greenroom.worldbook.scan import Fired, Scan
from greenroom.worldbook.semantic import Meanings
from greenroom.worldbook.stored import BookIndexes
from greenroom.worldbook.timers import Timers

TIMERS = "lore_timers"

_TRIGGERS: dict[str, Trigger] = {
    "send": "normal",
    "regenerate": "swipe",
    "continue": "continue",
    "impersonate": "impersonate",
}
_IN_THE_SYSTEM_MESSAGE = {
    "before_char": Slot.BEFORE_CHARACTER,
    "after_char": Slot.AFTER_CHARACTER,
    "before_examples": Slot.BEFORE_EXAMPLES,
    "after_examples": Slot.AFTER_EXAMPLES,
}
_BESIDE_THE_NOTE = {"note_top": Slot.BEFORE_NOTE, "note_bottom": Slot.AFTER_NOTE}
_HEADING = "True of this world:"


class Worldbook(Module):
    name = "worldbook"

    def __init__(self, settings: LoreSettings, indexes: BookIndexes, meanings: Meanings) -> None:
        self._settings = settings
        self._indexes = indexes
        self._meanings = meanings
        self.chores = (meanings,)

    async def set_stage(self, turn: Turn) -> None:
        if not turn.play.books:
            return
        books, scan, settings, timers = await self.scan(turn)
        # Off the event loop, since a book's regexes may use up their whole allowance.
        activation = await asyncio.to_thread(activate, books, scan, settings, timers)
        # A front end may have put the same lore in its own text.
        theirs = "\n".join(t.layers[-1] for t in turn.play.templates if t.literal)
        fired = [entry for entry in activation.fired if entry.text.strip() not in theirs]
        _place(turn, fired, authored=settings.placement == "authored")
        turn.macros.variables.update(activation.variables)
        told = report(activation, scan.budget)
        if turn.play.borrowed:
            told = told.without_text()
        turn.warnings += told.warnings
        turn.reports[self.name] = told.model_dump(exclude={"warnings", "asked"})
        if turn.kind == "regenerate" or (turn.kind == "send" and activation.timers != timers):
            turn.remember(TIMERS, activation.timers.model_dump())

    async def scan(self, turn: Turn) -> tuple[Books, Scan, LoreSettings, Timers | None]:
        """All that activation needs for this turn. The timers are None where damaged."""
        play = turn.play
        books = await self._indexes.of(play.store, play.books)
        settings = self._settings.model_copy(update=play.settings.lore)
        depth = messages_needed(books, settings)

        def read(path: KeptPath) -> tuple[Timers | None, list[Message]]:
            # A swipe starts from the timers as they were before its turn.
            tip, answering = play.tip, turn.kind in ("send", "regenerate")
            own = tip is not None and answering and tip.role == "user"
            record = path.latest(TIMERS, tip.position - own) if tip else None
            missing = min(depth, turn.length) - len(turn.history)
            older = []
            if missing > 0 and turn.history:
                older = path.recent(limit=missing, last=turn.history[0].position - 1)
            return intact(record, Timers, turn.warnings) or (None if record else Timers()), older

        timers, older = await play.read(read)
        messages = [*older, *turn.history, *filter(None, [turn.continuing])]
        newest = messages[-1].text if messages else ""
        scan = Scan(
            messages=messages[max(len(messages) - depth, 0) :],
            message_count=turn.length + (turn.continuing is not None),
            macros=turn.macros,
            budget=_lore_budget(turn, settings),
            trigger=_TRIGGERS[turn.kind],
            seed=turn.macros.seed,
            scene=turn.scene,
            semantic_hits=await self._meanings.hits(
                books, newest, settings, turn.warnings, play.meter
            ),
        )
        return books, scan, settings, timers


def _lore_budget(turn: Turn, settings: LoreSettings) -> int:
    prompt = turn.budget.steady_prompt
    card = sum(estimate_tokens(section.text) for section in turn.play.authored)
    return max(min(settings.budget(prompt), (prompt - card) * 3 // 4), 0)


def _place(turn: Turn, fired: Sequence[Fired], *, authored: bool) -> None:
    in_tail = []
    for entry in fired:
        slot = _IN_THE_SYSTEM_MESSAGE.get(entry.position)
        if slot and (entry.stable or authored):
            name = "constant_lore" if entry.stable else "lore"
            turn.prefix.append(Template(name, slot, (entry.source,)))
        elif slot := _BESIDE_THE_NOTE.get(entry.position):
            turn.sections.append(Section("lore", slot, entry.text, optional=True))
        elif authored:
            depth, role = entry.depth, entry.role
            turn.sections.append(Section("lore", Slot.HISTORY, entry.text, None, True, depth, role))
        else:
            in_tail.append(entry.text)
    if in_tail:
        text = "\n".join([_HEADING, *in_tail])
        turn.sections.append(Section("lore", Slot.LORE, text, optional=True))
