"""Making the summaries that are missing, in the background."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from greenroom.compact.checkpoint import NAME, Checkpoint, read_checkpoint
from greenroom.compact.reading_ahead import ReadingAhead
from greenroom.compact.settings import CompactSettings
from greenroom.compact.shelf import Place, Shelf, Span, Summary, Tiling
from greenroom.compact.writing import CHAPTER, ROLL_UP, Writer, transcript
from greenroom.models.tasks import TextTask
from greenroom.models.tokens import estimate_tokens
from greenroom.prompt.budget import Budget
from greenroom.prompt.history import groups, newest_within
from greenroom.slots.module import Job, Quote
from greenroom.slots.play import Play
from greenroom.store.chats import ChatRow
from greenroom.store.path import KeptPath
from greenroom.transcript.messages import Message

FAN_IN = 4
"""The summaries in a roll-up."""

_STRETCH = 1.5
"""A hole up to this many chapters long is one chapter."""
_STRETCH_AFTER_AN_EDIT = 3
"""So that a chapter keeps its edges, though the edit has made it longer."""
_HISTORY_SHARE_OF_AN_IMPORT = 0.45
_LONGEST_GROUP = 16


@dataclass(frozen=True, slots=True)
class _Survey:
    shelf: Shelf
    tiling: Tiling
    adopted_before: int
    backfill_before: int
    edited: list[int]

    def was_edited(self, first: int, last: int) -> bool:
        return any(first <= position <= last for position in self.edited)

    def was_made_before(self, place: Place) -> bool:
        return place in self.shelf.known_places() or self.was_edited(place.first, place.last)


@dataclass(frozen=True, slots=True)
class _Work:
    task: TextTask
    place: Place
    source: str
    calls: int
    """With none, the source is short enough to stand as it is."""
    sample: Sequence[Message]
    """For the language."""
    backfill: bool
    is_repair: bool
    """It was paid for once, so it needs no new consent."""


class Summarising:
    name = NAME
    priority = 1

    def __init__(self, settings: CompactSettings, ahead: ReadingAhead) -> None:
        self._settings, self._ahead = settings, ahead

    async def next_job(self, play: Play) -> Job | None:
        if job := await self._ahead.next_job(play):
            return job
        if (tools := await self._tools(play)) is None:
            return None
        budget, writer = tools

        def plan(path: KeptPath) -> Job | None:
            survey = self._survey(path, play, budget)
            affordable = (w for w in _missing(survey, writer, budget) if _may_do(w, play.chat))
            work = next(affordable, None)
            return _job(work, survey.shelf, writer) if work else None

        return await play.read(plan)

    async def backlog(self, play: Play) -> Quote:
        if play.chat.backlog_through < 0 or (tools := await self._tools(play)) is None:
            return Quote()
        budget, writer = tools

        def measure(path: KeptPath) -> float:
            survey = self._survey(path, play, budget)
            holes = [hole for hole in survey.tiling.holes if hole.first < survey.backfill_before]
            return sum(_tokens_in(path, hole) for hole in holes)

        tokens = await play.read(measure)
        chapters = math.ceil(tokens / writer.chapter)
        roll_ups = chapters // (FAN_IN - 1)
        spent = chapters * writer.tokens_per_call(0)
        spent += roll_ups * writer.tokens_per_call(FAN_IN * writer.length)
        return Quote(chapters + roll_ups, int(tokens) + spent)

    async def _tools(self, play: Play) -> tuple[Budget, Writer] | None:
        """None where nothing can be due, which is known without waiting for a model."""
        if play.chat.backlog_through < 0 and await play.read(read_checkpoint) == (None, False):
            return None
        budget = await play.budget()
        return budget, await Writer.of(play, budget, self._settings)

    def _survey(self, path: KeptPath, play: Play, budget: Budget) -> _Survey:
        checkpoint, _ = read_checkpoint(path)
        if checkpoint is None or checkpoint.backlog_through < play.chat.backlog_through:
            checkpoint = Checkpoint(boundary=self._likely_boundary(path, play, budget))
        newest = groups(path.recent(limit=_LONGEST_GROUP))
        wanted = max(checkpoint.boundary, checkpoint.next_boundary)
        end = min(wanted, newest[-1][0].position) if newest else 0
        shelf = Shelf(path)
        for chapter in shelf.ending_in(0, Span(end, play.tip.position if play.tip else 0), 1):
            if chapter.place.first < end:
                end = chapter.place.last + 1
        tiling = shelf.tiling(Span(0, end - 1))
        backfill_before = checkpoint.backfill_before(play.chat)
        return _Survey(shelf, tiling, checkpoint.boundary, backfill_before, path.edited_since(0))

    def _likely_boundary(self, path: KeptPath, play: Play, budget: Budget) -> int:
        """No turn has yet seen this backlog, to say where its history will start."""
        room = budget.prompt * self._settings.trigger_ratio - budget.size(play.authored)
        history = path.recent(tokens=max(int(room / budget.scale), 0))
        if not history or budget.size(history) <= room:
            return 0
        return newest_within(history, room * _HISTORY_SHARE_OF_AN_IMPORT, budget)[0].position


def _missing(survey: _Survey, writer: Writer, budget: Budget) -> Iterator[_Work]:
    """Chapters, then roll-ups, then the old end of a backlog, which must not outrun them."""
    # A passage that the helper always refuses must not hold up the roll-ups either.
    failing = NAME in writer.play.chat.failures
    later = []
    for hole in reversed(survey.tiling.holes):
        work = _newest_chapter(survey, hole, writer, budget)
        is_old = work.place.last < survey.adopted_before
        if (work.backfill and not work.is_repair) or (failing and is_old):
            later.append(work)
        else:
            yield work
    for run in _ready_to_roll_up(survey):
        place, texts = _place_over(run), [summary.text for summary in run if summary.text]
        source = "\n\n".join(texts)
        yield _Work(
            ROLL_UP,
            place,
            source,
            calls=writer.calls_for(source) if len(texts) > 1 else 0,
            sample=survey.shelf.path.recent(limit=8, last=place.last),
            backfill=place.last < survey.backfill_before,
            is_repair=survey.was_made_before(place),
        )
    yield from later


def _newest_chapter(survey: _Survey, hole: Span, writer: Writer, budget: Budget) -> _Work:
    path, first = survey.shelf.path, hole.first
    stretch = _STRETCH_AFTER_AN_EDIT if survey.was_edited(*hole) else _STRETCH
    messages = path.recent(tokens=int(writer.chapter * stretch), first=first, last=hole.last)
    whole = not path.messages(first, messages[0].position - 1, limit=1)
    if not whole:
        # The oldest group that was read may lack its start.
        later = [message for group in groups(messages)[1:] for message in group]
        messages = newest_within(later or messages, writer.chapter * budget.scale, budget)
        first = messages[0].position
    place = Place(0, first, messages[-1].position, messages[-1].id)
    backfill = place.last < survey.backfill_before
    is_repair = whole and survey.was_made_before(place)
    source = transcript(messages)
    return _Work(CHAPTER, place, source, writer.calls_for(source), messages, backfill, is_repair)


def _ready_to_roll_up(survey: _Survey) -> list[list[Summary]]:
    """Lowest level first. Each starts beside a higher neighbour, as it did before any edit."""
    holes = survey.tiling.holes
    adopted = [s for s in survey.tiling.summaries if s.place.last < survey.adopted_before]
    ready = []
    for number, stretch in enumerate(_between_holes(adopted, holes)):
        # The story's start counts as higher, so what a backfill leaves over there is rolled up.
        levels = [-1 if number else math.inf, *(summary.place.level for summary in stretch), -1]
        edges = [at for at, (left, right) in enumerate(pairwise(levels)) if left != right]
        for start, end in pairwise(edges):
            run = stretch[start:end]
            higher_before, higher_after = (levels[at] > levels[end] for at in (start, end + 1))
            if known := _as_rolled_up_before(run, survey.shelf):
                ready.append(known)
            elif len(run) >= FAN_IN or (higher_before and higher_after):
                # A short run between higher ones would keep those apart for ever.
                ready.append(run[-FAN_IN:] if higher_after and not higher_before else run[:FAN_IN])
    return sorted(ready, key=lambda run: run[0].place.level)


def _as_rolled_up_before(run: list[Summary], shelf: Shelf) -> list[Summary]:
    """A roll-up that is stale, or that the player has touched, must come back under its id."""
    for place in sorted(shelf.known_places()):
        under = [summary for summary in run if summary.place.is_under(place)]
        if under and _place_over(under) == place:
            return under
    return []


def _place_over(run: list[Summary]) -> Place:
    first, last = run[0].place, run[-1].place
    return Place(first.level + 1, first.first, last.last, last.anchor)


def _between_holes(summaries: list[Summary], holes: list[Span]) -> Iterator[list[Summary]]:
    edges = [-1, *(hole.last for hole in holes), math.inf]
    for after, before in pairwise(edges):
        yield [summary for summary in summaries if after < summary.place.first < before]


def _may_do(work: _Work, chat: ChatRow) -> bool:
    needs_consent = work.backfill and not (work.is_repair or chat.backfill_confirmed)
    return not needs_consent or chat.backfill_calls >= work.calls


def _job(work: _Work, shelf: Shelf, writer: Writer) -> Job:
    play = writer.play

    async def run() -> None:
        text = work.source
        if work.calls:
            text = await writer.write(work.task, text, play.language(work.sample))
        await play.save(shelf.record(work.place, text))

    key = f"{work.place.id}:{play.chat.edits}"
    return Job(key, run, work.place.last, calls_model=work.calls > 0, backfill=work.backfill)


def _tokens_in(path: KeptPath, span: Span) -> float:
    """Judged from samples across it, so that a quote costs the same for any backlog."""
    length = span.last - span.first + 1
    starts = range(span.first, span.last + 1, max(length // 16, 16))
    sample = [message for start in starts for message in path.messages(start, span.last, 16)]
    return estimate_tokens(transcript(sample)) / max(len(sample), 1) * length
