"""Keeping the table's record up with the chat, and letting the player correct it."""

from collections.abc import Awaitable, Callable, Sequence, Set
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from greenroom.errors import BadModelOutput, InvalidInput
from greenroom.memory.settings import TableSettings
from greenroom.memory.table.reading import COLLECTION, KIND, Standing, read_table, stamp
from greenroom.memory.table.rows import (
    MOST_CELL_CHARACTERS,
    Edit,
    Span,
    Table,
    apply,
    resolve,
    withdraw,
)
from greenroom.memory.table.showing import layout, render, within
from greenroom.memory.table.syntax import Call
from greenroom.memory.words import is_supported, reading_room, script, words
from greenroom.models.tasks import Task, prompt_file
from greenroom.models.tokens import estimate_tokens
from greenroom.prompt.fitting import clip
from greenroom.slots.module import Collection, Job, Quote
from greenroom.slots.play import Play
from greenroom.store.path import KeptPath
from greenroom.transcript.corrections import Item
from greenroom.transcript.messages import Message
from greenroom.transcript.records import Record, running

_SAVE_EVERY_MESSAGES = 16
_TOKENS_A_ROUND = 500
_REPAIR_TOKENS = 3_000
_TABLE_TOKENS = 1_500


class ProposedCell(BaseModel):
    column: str
    text: str


class ProposedEdit(BaseModel):
    action: Literal["insert", "update", "delete"]
    table: int
    row: int | None = None
    cells: list[ProposedCell] = Field(default=[], max_length=8)


class ProposedEdits(BaseModel):
    edits: list[ProposedEdit] = Field(max_length=8)


def _task(name: str) -> Task[ProposedEdits]:
    prompt = prompt_file("greenroom.memory", f"{name}.md")
    return Task(name=name, prompt=prompt, output=ProposedEdits, max_tokens=700)


WRITE_TABLE, REPAIR_TABLE = _task("table_edits"), _task("table_repair")


class TableKeeper:
    name, priority = "memory table", 3

    def __init__(self, settings: TableSettings) -> None:
        self._settings = settings

    async def next_job(self, play: Play) -> Job | None:
        standing = await play.read(lambda path: self._read(path, play))
        last = play.tip.position if play.tip else 0
        key = f"{standing.saved_through}:{standing.table.read_through}:{play.chat.edits}"
        if standing.stale:
            return Job(f"repair:{key}", lambda: self._repair(play, standing), last)
        if standing.pending and (
            standing.moved or standing.damaged or len(standing.pending) >= _SAVE_EVERY_MESSAGES
        ):
            return Job(f"apply:{key}", lambda: self._commit(play), last, calls_model=False)
        if self._settings.writer == "helper" and (unread := await self._unread(play, standing)):
            backfill = unread[0].position <= play.chat.backlog_through
            return Job(key, lambda: self._write(play, standing, unread), last, backfill=backfill)
        return None

    async def backlog(self, play: Play) -> Quote:
        if self._settings.writer != "helper":
            return Quote()
        standing = await play.read(lambda path: self._read(path, play))
        rounds = max(play.chat.backlog_through - standing.table.read_through, 0) // 2
        calls = rounds // self._settings.every_rounds
        return Quote(calls, rounds * _TOKENS_A_ROUND + calls * _TABLE_TOKENS if calls else 0)

    def _read(self, path: KeptPath, play: Play) -> Standing:
        return read_table(path, play, self._settings, paged=True)

    async def _unread(self, play: Play, standing: Standing) -> list[Message]:
        """A running record cannot go back, so a backlog is passed over unless it is confirmed."""
        after = standing.table.read_through
        if not play.chat.backfill_confirmed:
            after = max(after, play.chat.backlog_through)
        wanted = self._settings.every_rounds
        page = await play.read(lambda path: path.messages(after + 1, limit=4 * wanted + 2))
        answers = [
            at
            for at in range(1, len(page))
            if (page[at - 1].role, page[at].role) == ("user", "assistant")
        ]
        if len(answers) >= wanted:
            return page[: answers[wanted - 1] + 1]
        return page if len(page) > 4 * wanted else []

    async def _write(self, play: Play, standing: Standing, unread: list[Message]) -> None:
        room = reading_room(
            _TOKENS_A_ROUND * self._settings.every_rounds, await play.helper.window()
        )
        lines = script(unread, room * 3 // 4)
        end = unread[-1]
        asking = self._ask(
            play,
            WRITE_TABLE,
            standing.items(),
            "\n".join(lines),
            (unread[0].position, end.position),
            f"{stamp(end.position, end.id)}h",
            lines=lines,
            language=play.language(unread),
        )

        def change(now: Standing, edits: list[Edit]) -> Table | None:
            if now.stale or now.table.read_through >= end.position:
                return None
            table = apply(now.table, edits, now.corrections)
            return table.model_copy(update={"read_through": end.position})

        await self._commit_answer(play, asking, change)

    async def _repair(self, play: Play, standing: Standing) -> None:
        changes = standing.changes
        table = withdraw(standing.table, changes)
        room = reading_room(_REPAIR_TOKENS, await play.helper.window()) // (3 * len(changes)) + 1
        # A hidden message still has its place, and reaches no model even as old text.
        told = await play.read(
            lambda path: [c for c in changes if c.new or not path.count(c.position, c.position)]
        )
        texts = [(clip(c.old or "", room), clip(c.new or "", room)) for c in told]
        removed = set().union(*(words(c.old or "") - words(c.new or "") for c in changes))
        added = "\n".join(change.new or "" for change in changes)
        asking = self._ask(
            play,
            REPAIR_TABLE,
            standing.items(table),
            added,
            (changes[0].position, changes[-1].position),
            f"{changes[-1].position:07}-r{play.chat.edits}",
            removed=removed - words(added),
            changes=texts,
        )

        def change(now: Standing, edits: list[Edit]) -> Table | None:
            if now.changes != changes:
                return None
            repaired = apply(withdraw(now.table, changes), edits, now.corrections)
            rows = tuple(row for row in repaired.rows if row.cells or row.id in now.corrections)
            return repaired.model_copy(update={"rows": rows})

        await self._commit_answer(play, asking, change)

    async def _ask(
        self,
        play: Play,
        task: Task[ProposedEdits],
        items: Sequence[Item],
        evidence: str,
        source: Span,
        name: str,
        removed: Set[int] = frozenset(),
        **values: Any,
    ) -> list[Edit]:
        """Keeps only edits that are about the evidence, in words that it or the table has."""
        sheets = self._settings.sheets
        room = reading_room(4 * _TABLE_TOKENS, await play.helper.window()) // 4
        shown, view = render(within(items, room, estimate_tokens), sheets)
        answer = await play.helper.run(task, layout=layout(sheets), table=shown, **values)
        names = words(f"{play.card.speaker}, {play.persona.name}")
        known = words(f"{evidence}\n{shown}") | names
        calls = [
            Call(
                edit.action,
                str(edit.table),
                None if edit.action == "insert" else edit.row,
                tuple((cell.column, cell.text) for cell in edit.cells),
            )
            for edit in answer.edits
            if (edit.action == "insert" or edit.row is not None)
            and all(_is_sound(cell.text, known, removed) for cell in edit.cells)
        ]
        # The two names are in every passage, so they tie no edit to this one.
        topic = (words(evidence) - names) | removed
        rows = {item["id"]: item["cells"].values() for item in items}

        def is_on_topic(edit: Edit) -> bool:
            new = (cell.text for cell in (edit.cells or {}).values())
            return not topic.isdisjoint(words(". ".join([*rows.get(edit.row, ()), *new])))

        return list(filter(is_on_topic, resolve(calls, sheets, view, source, name)[0]))

    async def _commit_answer(
        self,
        play: Play,
        asking: Awaitable[list[Edit]],
        change: Callable[[Standing, list[Edit]], Table | None],
    ) -> None:
        """Nonsense is reported and counts as no edits, or it would hold the table up for good."""
        try:
            edits = await asking
        except BadModelOutput:
            await self._commit(play, lambda now: change(now, []))
            raise
        await self._commit(play, lambda now: change(now, edits))

    async def _commit(
        self, play: Play, change: Callable[[Standing], Table | None] | None = None
    ) -> None:
        """Replaces the table by version. After a conflict it reads and applies once more."""

        def draft(path: KeptPath) -> Record | None:
            now = self._read(path, play)
            table = change(now) if change else None if now.stale else now.table
            anchors = now.pending or path.recent(limit=1, last=now.saved_through)
            if table is None or not anchors:
                return None
            current = path.latest(KIND, anchors[-1].position)
            return running(KIND, anchors[-1], table.model_dump(mode="json"), replaces=current)

        for _ in range(2):
            record = await play.read(draft)
            if record is None or await play.save(record):
                return


def _is_sound(text: str, known: set[int], removed: Set[int]) -> bool:
    return not text or (is_supported(text, known, known) and not words(text) & removed)


class RowFields(BaseModel):
    table: str
    cells: dict[str, Annotated[str, Field(max_length=MOST_CELL_CHARACTERS)]] = Field(min_length=1)


class TableRows(Collection):
    name, fields, can_add = COLLECTION, RowFields, True

    def __init__(self, settings: TableSettings) -> None:
        self._settings = settings

    async def items(self, play: Play) -> list[Item]:
        standing = await play.read(lambda path: read_table(path, play, self._settings))
        return sorted(standing.items(), key=lambda item: item["id"])

    def check(self, fields: Item) -> None:
        sheets = {sheet.name: sheet for sheet in self._settings.sheets}
        sheet = sheets.get(fields["table"])
        if sheet is None:
            raise InvalidInput(f"`table` must be one of: {', '.join(sheets)}.")
        if not fields["cells"].keys() <= set(sheet.columns):
            raise InvalidInput(f"The columns of {sheet.name} are: {', '.join(sheet.columns)}.")
