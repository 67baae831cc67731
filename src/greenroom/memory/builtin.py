"""The built-in runtime: diary, table and search, on our own store."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from greenroom.memory.base import Memory
from greenroom.memory.caches import MemoryCaches
from greenroom.memory.diary import entries
from greenroom.memory.diary.writing import DiaryWriter
from greenroom.memory.recall import pins
from greenroom.memory.recall.choosing import HEADING, Line, choose, line_of, section_of
from greenroom.memory.recall.embedding import IndexKeeper
from greenroom.memory.recall.searching import Asked, Hit, ask, find, search_chat
from greenroom.memory.settings import MemorySettings
from greenroom.memory.table import reading, showing
from greenroom.memory.table.keeping import TableKeeper, TableRows
from greenroom.memory.table.rows import Table
from greenroom.models.sizes import is_small
from greenroom.prompt.authored import stock_text
from greenroom.prompt.budget import FRAME_TOKENS
from greenroom.prompt.fitting import clip
from greenroom.prompt.sections import Section, Slot, Template
from greenroom.slots.module import Chore, Collection
from greenroom.slots.play import Play
from greenroom.slots.turn import Turn
from greenroom.store.path import KeptPath
from greenroom.transcript.corrections import Item

_TABLE_SHARE = _DIARY_SHARE = 0.3
"""Of memory's allowance. Search has the rest, and whatever these leave."""
_DIARY_TOKENS = 300
"""Search finds the older entries where they matter."""
_PINNED_SHARE = 0.25
"""Of the whole budget, on top of the allowance."""
_PINNED_TOKENS = 1_200
_CANDIDATES = 16
"""What is ranked lower is nearly never what the player meant, and no cache holds the tail."""
_LOAD_SECONDS = 5
_LOAD_SECONDS_FOR_A_HUGE_CHAT = 0.5
_HUGE_CHAT = 30_000
_DIARY_HEADING = "Diary of the story so far:"
_PINNED_HEADING = "Never forget:"


@dataclass(slots=True)
class _Known:
    """What `read_state` leaves for `recall`."""

    table: reading.Standing | None = None
    diary: list[Item] = field(default_factory=list)
    pinned: list[Item] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    room: int = 0
    pinned_room: int = 0
    asked: Asked | None = None


class BuiltinMemory(Memory):
    quoting_kinds = (reading.KIND,)

    def __init__(self, settings: MemorySettings, shared: MemoryCaches) -> None:
        super().__init__(settings, shared)
        chores: list[Chore] = []
        collections: list[Collection] = [pins.Memories()]
        if "diary" in settings.sources:
            chores.append(DiaryWriter(settings.diary, shared.indexes.embedder))
            collections.append(entries.DiaryEntries())
        if "table" in settings.sources:
            chores.append(TableKeeper(settings.table))
            collections.append(TableRows(settings.table))
        if "search" in settings.sources:
            chores.append(IndexKeeper(shared.indexes))
        self.chores, self.collections = tuple(chores), tuple(collections)
        self._instructions: list[Template] = []
        if "table" in settings.sources and settings.table.writer == "actor":
            text = showing.actor_instructions(settings.table.sheets)
            self._instructions.append(Template("table_instructions", Slot.INSTRUCTIONS, (text,)))

    async def read_state(self, turn: Turn) -> None:
        turn.prefix += self._instructions
        known = await turn.play.read(lambda path: self._read(path, turn))
        turn.warnings += known.warnings
        turn.reports[self.name] = {"runtime": self.settings.runtime}
        known.room = self._allowance(turn)
        if known.table:
            known.room -= self._show_table(turn, known.table, int(known.room * _TABLE_SHARE))
        if known.pinned:
            lines = [_PINNED_HEADING, *(_pinned_line(item, turn).text for item in known.pinned)]
            wanted = sum(turn.budget.tokens(line) + 1 for line in lines) + FRAME_TOKENS
            known.pinned_room = min(wanted, int(turn.budget.prompt * _PINNED_SHARE))
        turn.reserved += known.room + known.pinned_room
        turn.scratch[self.name] = known
        if self._searches(turn):
            # The window seldom moves, so the query can be embedded while lore is chosen.
            with suppress(TimeoutError):
                known.asked = await self._ask(turn, seconds=0)

    async def recall(self, turn: Turn) -> None:
        known: _Known | None = turn.scratch.get(self.name)
        if known is None or not turn.history:
            return
        turn.reserved -= known.room + known.pinned_room
        start, count = turn.history[0].position, turn.budget.tokens
        pinned = self._show_pinned(turn, known)
        shown = {item["id"] for item in pinned}

        diary = [item for item in known.diary if item["id"] not in shown]
        diary_room = min(int(self._allowance(turn) * _DIARY_SHARE), _DIARY_TOKENS)
        diary = entries.merged(diary, start, diary_room, count)
        lines = [Line(item["first"], item["last"], f"- {item['text']}") for item in diary]
        sections = section_of("diary", _DIARY_HEADING, lines)
        turn.sections += sections
        turn.reports[self.name]["diary"] = [item["id"] for item in diary]
        shown.update(item["id"] for item in diary)

        if self._searches(turn):
            room = known.room - turn.budget.size(sections) - count(HEADING) - FRAME_TOKENS
            await self._show_hits(turn, known.asked, shown, room)

    async def search(self, play: Play, query: str, limit: int = 10) -> list[Hit]:
        by_meaning = "search" in self.settings.sources
        return await search_chat(self._shared.indexes, play, query, limit, by_meaning=by_meaning)

    async def state(self, play: Play) -> dict[str, Any]:
        shown = {collection.name: await collection.items(play) for collection in self.collections}
        state: dict[str, Any] = {"runtime": self.settings.runtime, **shown}
        if "table" in self.settings.sources:
            state["sheets"] = [
                sheet.model_dump(mode="json") for sheet in self.settings.table.sheets
            ]
        return state

    def _read(self, path: KeptPath, turn: Turn) -> _Known:
        known = _Known()
        touched = path.corrections_in((reading.COLLECTION, entries.COLLECTION, pins.COLLECTION))
        if "table" in self.settings.sources:
            table = reading.read_table(
                path, turn.play, self.settings.table, corrections=touched[reading.COLLECTION]
            )
            known.table = table
            known.warnings += [reading.DAMAGED] if table.damaged else []
            known.warnings += _refusals(table.table, turn)
        if "diary" in self.settings.sources and (
            records := path.pieces(entries.KIND, limit=entries.MOST_MERGED, newest=True)
        ):
            if not all(map(entries.entry_in, records)):
                known.warnings.append(entries.DAMAGED)
            corrections = touched[entries.COLLECTION]
            known.diary = entries.as_items(records, corrections)
            pinned = [id_ for id_, correction in corrections.items() if correction.pinned]
            known.pinned += entries.by_ids(path, pinned, corrections)
        corrections = touched[pins.COLLECTION]
        wanted = [id_ for id_, c in corrections.items() if (c.pinned or c.added) and not c.deleted]
        known.pinned += pins.memories(path, corrections, wanted)
        return known

    def _show_table(self, turn: Turn, standing: reading.Standing, tokens: int) -> int:
        """Returns what it took of the allowance."""
        items = standing.items()
        rows = showing.within(items, tokens, turn.budget.tokens)
        text, view = showing.render(rows, self.settings.table.sheets)
        if rows or standing.table.rows:
            turn.reply_records[reading.SEEN] = view
            turn.reports[self.name]["table"] = {
                "shown": len(rows),
                "no_room": len(items) - len(rows),
                "awaits_repair": standing.stale,
            }
        if not text:
            return 0
        covers = (0, turn.play.tip.position if turn.play.tip else 0)
        section = Section("table", Slot.MEMORY, f"Memory table:\n{text}", covers, optional=True)
        turn.sections.append(section)
        return min(turn.budget.size([section]), tokens)

    def _show_pinned(self, turn: Turn, known: _Known) -> list[Item]:
        in_history = {message.id: message.text for message in turn.history}
        wanted = [item for item in known.pinned if in_history.get(item["id"]) != item["text"]]
        room = known.pinned_room - turn.budget.tokens(_PINNED_HEADING) - FRAME_TOKENS
        pinned = []
        for item in reversed(wanted):
            if (size := turn.budget.tokens(_pinned_line(item, turn).text) + 1) <= room:
                room -= size
                pinned.append(item)
        if left_out := len(wanted) - len(pinned):
            turn.warnings.append(
                f"{left_out} pinned memories were left out: pins may fill a quarter of the prompt. "
                "Unpin some, or raise the budget."
            )
        lines = [_pinned_line(item, turn) for item in reversed(pinned)]
        turn.sections += section_of("pinned", _PINNED_HEADING, lines)
        turn.reports[self.name]["pinned"] = [item["id"] for item in reversed(pinned)]
        return pinned

    def _searches(self, turn: Turn) -> bool:
        has_past = turn.length > len(turn.history) > 0 and turn.history[0].position > 0
        return has_past and "search" in self.settings.sources

    async def _ask(self, turn: Turn, seconds: float, earlier: Asked | None = None) -> Asked:
        *before, newest = turn.history[-2:]
        return await ask(
            self._shared.indexes,
            turn.play,
            newest.text,
            turn.history[0].position,
            context=before[0].text if before else "",
            seconds=seconds,
            earlier=earlier,
        )

    async def _show_hits(self, turn: Turn, early: Asked | None, shown: set[str], room: int) -> None:
        seconds = _LOAD_SECONDS if turn.length < _HUGE_CHAT else _LOAD_SECONDS_FOR_A_HUGE_CHAT
        indexes, diary = self._shared.indexes, "diary" in self.settings.sources
        try:
            asked = await self._ask(turn, seconds, early)
            found = await find(indexes, turn.play, asked, _CANDIDATES, diary=diary, seconds=seconds)
        except TimeoutError:
            turn.warnings.append(
                "This turn went without search: the chat's index is still loading."
            )
            return
        cue = _cue(turn)
        lines, verdicts = choose(found, shown, room - turn.budget.size(cue), turn.budget.tokens)
        if lines:
            turn.sections += [*section_of("recall", HEADING, lines), *cue]
        turn.reports[self.name] |= {"by_meaning": found.by_meaning, "hits": verdicts}


def _cue(turn: Turn) -> list[Section]:
    """Left to itself, a small model repeats its last replies and overlooks what was recalled."""
    answering = turn.kind in ("send", "regenerate") and turn.history[-1].role == "user"
    if not (answering and is_small(turn.play.actor.name)):
        return []
    return [Section("cue", Slot.CUE, turn.macros.expand(stock_text("cue")), optional=True)]


def _refusals(table: Table, turn: Turn) -> list[str]:
    """Those of the reply that is being answered, so that each is reported once."""
    reply = next((m for m in reversed(turn.history[-2:]) if m.role == "assistant"), None)
    reasons = table.refusals if reply and reply.position == table.refused_at else ()
    return [f"A table edit was refused: {reason}." for reason in dict.fromkeys(reasons)]


def _pinned_line(item: Item, turn: Turn) -> Line:
    text = clip(item["text"], _PINNED_TOKENS)
    if item.get("own"):
        return Line(0, turn.play.tip.position if turn.play.tip else 0, f"- {text}")
    return line_of(item, text)
