"""Compact's phase of one turn: repeat the summary, or move its boundary at the trigger."""

import asyncio
import math
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

from greenroom.compact.checkpoint import KIND, NAME, Checkpoint, read_checkpoint
from greenroom.compact.settings import CompactSettings
from greenroom.compact.shelf import Place, Shelf, Span, Summary
from greenroom.compact.telling import choose, tell
from greenroom.compact.writing import CHAPTER_AT_ONCE, Writer, transcript
from greenroom.errors import GreenroomError, StoreError
from greenroom.prompt.history import groups, newest_within
from greenroom.prompt.sections import Section, Slot
from greenroom.slots.turn import Turn
from greenroom.store.path import KeptPath
from greenroom.transcript.messages import Message

Texts = OrderedDict[Hashable, str]
"""Summaries as told, by all that they depend on, so that a usual turn need not read them."""

HEADING = "(The story so far, in brief and oldest first. The scene goes on after it.)"

_CACHED_TEXTS = 512
_FRAME_TOKENS = 32
"""The heading, and what a chat template spends around the summary."""
_MARGIN_TOKENS = 32
"""Keeps clear of the point where the engine would cut history by itself."""
_LARGEST_STEP = 0.6
_LEAD = 0.4
"""The next chapter is ordered this share of a step before the trigger."""
_HOLES_WATCHED = 4


class Compaction:
    def __init__(self, turn: Turn, settings: CompactSettings, share: float, texts: Texts) -> None:
        self._turn, self._settings, self._texts = turn, settings, texts
        self._play, self._budget = turn.play, turn.budget
        beside_the_card = self._budget.prompt - self._budget.size(self._play.authored)
        room = min(self._budget.prompt * share, beside_the_card / 3) / self._budget.scale
        self._tokens = max(int(room) - _FRAME_TOKENS, 0)
        self._stored: Checkpoint | None = None
        self._checkpoint = Checkpoint(boundary=0)
        self._text = ""
        self._damaged = False
        self._report: dict[str, Any] = {"trigger": None, "made": None, "durable": True}

    async def run(self) -> None:
        turn, chat = self._turn, self._play.chat
        await self._play.read(self._restore)
        self._show()
        history, room = self._budget.size(turn.history), turn.history_room() - _MARGIN_TOKENS
        rest: list[Section | Message] = [*turn.all_sections(), *filter(None, [turn.continuing])]
        tokens = self._budget.size(rest) + turn.reserved + history
        trigger = math.floor(self._budget.prompt * self._settings.trigger_ratio)
        space = min(trigger - (tokens - history), room)
        step = min(self._budget.prompt * self._settings.step_ratio, space * _LARGEST_STEP)
        self._report |= {"prompt_tokens": tokens, "trigger_tokens": trigger}

        if history > space:
            self._report["trigger"] = "tokens" if tokens > trigger else "window"
            await self._advance(space, step, room)
        elif self._checkpoint.next_boundary <= self._checkpoint.boundary:
            lead = max(step * _LEAD, 2 * self._budget.size(turn.history[-2:]))
            if history > max(space - lead, step):
                self._change(next_boundary=self._start_of_newest(history - step))
        if self._checkpoint.backlog_through < chat.backlog_through:
            boundary = self._checkpoint.boundary
            self._change(backlog_through=chat.backlog_through, played_from=boundary)
        self._finish()

    def _restore(self, path: KeptPath) -> None:
        self._stored, self._damaged = read_checkpoint(path)
        start = self._turn.history[0].position
        if self._stored is None and start == 0:
            return
        shelf, chat = Shelf(path), self._play.chat
        checkpoint = self._checkpoint = self._stored or self._checkpoint
        # The calibration moves a little on every turn, and the summary must not follow it.
        still_fits = checkpoint.tokens * 0.8 <= self._tokens
        if (
            start <= checkpoint.boundary
            and (still_fits or not checkpoint.told)
            and checkpoint.stands(shelf, chat)
            and not any(self._is_made_up(shelf, h) for h in checkpoint.holes[-_HOLES_WATCHED:])
            and (text := self._retell(shelf)) is not None
        ):
            self._text = text
            if checkpoint.edits != chat.edits:
                self._change(edits=chat.edits)
        else:
            self._adopt(shelf, max(start, checkpoint.boundary))

    def _is_made_up(self, shelf: Shelf, hole: Span) -> bool:
        """A backfill is taken up at its end, or it would cost the cache on every turn."""
        oldest = shelf.ending_in(0, hole, limit=1)
        if not oldest or oldest[0].place.first < hole.first:
            return False
        under_way = self._play.may_backfill and oldest[0].place.first > hole.first
        return not (under_way and self._checkpoint.told)

    def _retell(self, shelf: Shelf) -> str | None:
        checkpoint, chat = self._checkpoint, self._play.chat
        key = (chat.id, chat.edits, checkpoint.told, checkpoint.corrections, checkpoint.tokens)
        if (text := self._texts.pop(key, None)) is None:
            summaries = [summary for place in checkpoint.told if (summary := shelf.at(place))]
            if len(summaries) < len(checkpoint.told):
                return None
            text = tell(summaries, checkpoint.tokens)
        self._texts[key] = text
        if len(self._texts) > _CACHED_TEXTS:
            self._texts.popitem(last=False)
        return text

    def _adopt(self, shelf: Shelf, boundary: int, unsaved: Summary | None = None) -> None:
        """Makes the checkpoint anew from what is stored."""
        newest = self._newest_group()
        for chapter in shelf.ending_in(0, Span(boundary, newest - 1), limit=1):
            if chapter.place.first < boundary:
                boundary = chapter.place.last + 1
        boundary = next((message.position for message in self._from(boundary)), boundary)
        chosen = choose(shelf, boundary, self._tokens)
        self._change(
            boundary=boundary,
            told=tuple(summary.place for summary in chosen.summaries),
            holes=tuple(chosen.holes),
            tokens=self._tokens,
            edits=self._play.chat.edits,
            corrections=shelf.digest_before(boundary),
        )
        if unsaved and any(hole.first <= unsaved.place.last <= hole.last for hole in chosen.holes):
            chosen.summaries.append(unsaved)
        self._text = tell(chosen.summaries, self._tokens)
        self._damaged |= shelf.damaged

    async def _advance(self, space: float, step: float, room: int) -> None:
        """Takes up the chapter that is ready; else makes one; else goes on without."""
        history, newest = self._turn.history, self._newest_group()
        wanted = self._start_of_newest(space - step)
        if wanted <= history[0].position:
            return
        span = Span(history[0].position, newest - 1)
        chapters = await self._play.read(lambda path: Shelf(path).ending_in(0, span))
        ends = [chapter.place.last + 1 for chapter in chapters]
        unsaved = None
        if enough := [end for end in ends if self._size_from(end) <= space]:
            boundary = min(enough, key=lambda end: abs(end - wanted))
            self._change(stalled=False)
        else:
            first = max(ends, default=self._checkpoint.boundary)
            wanted = max(wanted, min(self._checkpoint.next_boundary, newest))
            made = await self._write_now(
                first, [m for m in history if first <= m.position < wanted]
            )
            if made is None and self._size_from(0) <= room:
                # The words themselves serve for as long as they fit.
                if self._checkpoint.next_boundary <= self._checkpoint.boundary:
                    self._change(next_boundary=wanted)
                return
            boundary = max(wanted, first)
            unsaved = None if self._report["durable"] else made
        await self._play.read(lambda path: self._adopt(Shelf(path), boundary, unsaved))
        self._show()

    async def _write_now(self, first: int, messages: list[Message]) -> Summary | None:
        """One call at most, and none where it is likely to be wasted."""
        play, seconds = self._play, self._settings.deadline_seconds
        imported = self._checkpoint.backlog_through < play.chat.backlog_through
        failing = self._checkpoint.stalled or NAME in play.chat.failures
        if imported or failing or not (seconds and messages):
            return None
        text = source = transcript(messages)
        try:
            async with asyncio.timeout(seconds):
                writer = await Writer.of(play, self._budget, self._settings)
                if writer.calls_for(source) > 1:
                    return None
                if writer.calls_for(source):
                    text = await writer.ask(CHAPTER_AT_ONCE, source, play.language(messages))
        except (TimeoutError, GreenroomError) as error:
            reason = str(error) or f"The helper took more than {seconds:g} seconds."
            self._turn.warnings.append(f"The next chapter was not written in time. {reason}")
            self._change(stalled=True)
            return None
        made = Summary(Place(0, first, messages[-1].position, messages[-1].id), text)
        self._report |= {"made": made.place.id, "durable": await self._save(made)}
        if not self._report["durable"]:
            self._turn.warnings.append("The newest chapter serves this turn, but was not stored.")
        return made

    async def _save(self, chapter: Summary) -> bool:
        """Tried once. Whether a write of unknown outcome landed is for catch-up to find."""
        try:
            async with asyncio.timeout(self._settings.deadline_seconds):
                record = await self._play.read(
                    lambda path: Shelf(path).record(chapter.place, chapter.text)
                )
                return await self._play.save(record)
        except TimeoutError, StoreError:
            return False

    def _show(self) -> None:
        turn, checkpoint = self._turn, self._checkpoint
        turn.history = self._from(checkpoint.boundary) or turn.history[-1:]
        turn.sections = [section for section in turn.sections if section.slot != Slot.SUMMARY]
        if self._text:
            text, covers = f"{HEADING}\n\n{self._text}", (0, checkpoint.boundary - 1)
            turn.sections.append(Section("summary", Slot.SUMMARY, text, covers, optional=True))

    def _finish(self) -> None:
        turn, checkpoint = self._turn, self._checkpoint
        if self._damaged or checkpoint != (self._stored or Checkpoint(boundary=0)):
            turn.remember(KIND, checkpoint.model_dump(mode="json"))
        if self._damaged:
            turn.warnings.append("A stored summary was damaged. It will be made again.")
        moved = checkpoint.boundary > (self._stored.boundary if self._stored else 0)
        played = checkpoint.backfill_before(self._play.chat)
        if moved and self._report["durable"] and any(h.last >= played for h in checkpoint.holes):
            turn.warnings.append(
                "Some older messages left the window before their summary was ready. It will be "
                "made in the background."
            )
        turn.reports[NAME] = {
            **self._report,
            "boundary": checkpoint.boundary,
            "summaries": [place.id for place in checkpoint.told],
            "missing": [list(hole) for hole in checkpoint.holes],
        }

    def _start_of_newest(self, tokens: float) -> int:
        """Where the newest whole groups of that size start. The very newest is always kept."""
        kept = newest_within(self._turn.history, tokens, self._budget)
        return min(kept[0].position, self._newest_group())

    def _newest_group(self) -> int:
        return groups(self._turn.history)[-1][0].position

    def _from(self, position: int) -> list[Message]:
        return [message for message in self._turn.history if message.position >= position]

    def _size_from(self, position: int) -> int:
        return self._budget.size(self._from(position))

    def _change(self, **fields: Any) -> None:
        self._checkpoint = self._checkpoint.model_copy(update=fields)
