"""The shadow runtime: hooks serve the turn, and the built-in recall is read beside them."""

import asyncio
import logging
from dataclasses import replace
from statistics import mean
from typing import Any

from pydantic import BaseModel, ValidationError

from greenroom.errors import GreenroomError
from greenroom.memory.builtin import BuiltinMemory
from greenroom.memory.caches import MemoryCaches
from greenroom.memory.remote.hooks import HooksMemory
from greenroom.memory.settings import MemorySettings
from greenroom.memory.words import words
from greenroom.slots.play import Play
from greenroom.slots.turn import Turn
from greenroom.transcript.records import piece

KIND = "memory_shadow"
_TURNS_REPORTED = 200
_BUILTIN_SECONDS = 30
_log = logging.getLogger(__name__)


class Reading(BaseModel):
    """One side's recall. It holds no text, since it would outlive an edit of that text."""

    characters: int = 0
    seconds: float
    error: str | None = None


class Comparison(BaseModel):
    turn: str
    hooks: Reading
    builtin: Reading
    shared_words: int
    only_hooks_words: int
    only_builtin_words: int
    builtin_messages: list[str]
    """The ids of the messages that the built-in search would have recalled."""


class ShadowMemory(HooksMemory):
    def __init__(self, settings: MemorySettings, shared: MemoryCaches) -> None:
        super().__init__(settings, shared)
        self._builtin = BuiltinMemory(settings, shared)
        self._comparing: dict[asyncio.Task[None], str] = {}

    async def recall(self, turn: Turn) -> None:
        clock = asyncio.get_running_loop().time
        started, text, failed = clock(), "", True
        served: asyncio.Future[tuple[str, Reading]] = asyncio.Future()
        task = asyncio.create_task(self._compare(_understudy(turn), served))
        self._comparing[task] = turn.play.chat.id
        task.add_done_callback(self._comparing.pop)
        warnings = len(turn.warnings)
        try:
            text = await self._recall(turn)
            failed = len(turn.warnings) > warnings and not text
        finally:
            error = "failed: see the turn's receipt" if failed else None
            if not served.done():
                reading = Reading(characters=len(text), seconds=clock() - started, error=error)
                served.set_result((text, reading))

    async def shadow_report(self, play: Play) -> dict[str, Any]:
        if pending := [task for task, chat in self._comparing.items() if chat == play.chat.id]:
            await asyncio.wait(pending)
        records = await play.read(
            lambda path: path.pieces(KIND, limit=_TURNS_REPORTED, newest=True)
        )
        turns = []
        for record in records:
            try:
                turns.append((record.anchor, Comparison.model_validate(record.data)))
            except ValidationError:
                continue
        overlaps = [
            c.shared_words / total
            for _, c in turns
            if (total := c.shared_words + c.only_hooks_words + c.only_builtin_words)
        ]
        return {
            "compared": len(turns),
            "differed": sum(bool(c.only_hooks_words or c.only_builtin_words) for _, c in turns),
            "mean_overlap": round(mean(overlaps), 3) if overlaps else None,
            "hooks_failures": sum(c.hooks.error is not None for _, c in turns),
            "builtin_failures": sum(c.builtin.error is not None for _, c in turns),
            "turns": [{"message": anchor, **c.model_dump()} for anchor, c in turns],
        }

    async def state(self, play: Play) -> dict[str, Any]:
        return {**await super().state(play), "shadow": await self.shadow_report(play)}

    async def close(self) -> None:
        tasks = list(self._comparing)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _compare(self, turn: Turn, served: asyncio.Future[tuple[str, Reading]]) -> None:
        clock = asyncio.get_running_loop().time
        started, error = clock(), None
        try:
            async with asyncio.timeout(_BUILTIN_SECONDS):
                await self._builtin.read_state(turn)
                await self._builtin.recall(turn)
        except Exception as caught:  # noqa: BLE001 (it is what the report is for)
            error = type(caught).__name__
        # Each section opens with a heading, which is no memory.
        text = "\n".join(section.text.partition("\n")[2] for section in turn.sections)
        builtin = Reading(characters=len(text), seconds=clock() - started, error=error)
        their_text, hooks = await served
        ours, theirs = words(text), words(their_text)
        hits = turn.reports.get(self.name, {}).get("hits", ())
        comparison = Comparison(
            turn=turn.id,
            hooks=hooks,
            builtin=builtin,
            shared_words=len(ours & theirs),
            only_hooks_words=len(theirs - ours),
            only_builtin_words=len(ours - theirs),
            builtin_messages=[h["message"] for h in hits if h["included"] and "message" in h],
        )
        try:
            await _record(turn.play, comparison)
        except GreenroomError as caught:
            _log.info("A shadow comparison in chat %s was not kept: %s", turn.play.chat.id, caught)


def _understudy(turn: Turn) -> Turn:
    """A copy that can be written to without touching the turn."""
    return replace(
        turn,
        history=list(turn.history),
        prefix=[],
        sections=[],
        records=[],
        reply_records={},
        reports={},
        warnings=[],
        scratch={},
    )


async def _record(play: Play, comparison: Comparison) -> None:
    if tip := play.tip:
        earlier = await play.read(lambda path: path.pieces(KIND, tip.position, tip.position))
        record = piece(KIND, tip, comparison.model_dump())
        record.replaces = earlier[0].id if earlier else None
        await play.save(record)
