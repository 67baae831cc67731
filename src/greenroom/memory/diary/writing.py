"""The chore that writes the diary.

Its lock is the engine's: a chat has one lane for it, and a second writer loses the entry's place.
"""

import math
import time
from collections import Counter, OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from greenroom.errors import BadModelOutput, CapReached, ModelError
from greenroom.memory.diary.entries import KIND, Entry, entry_in
from greenroom.memory.diary.notes import TOKENS_A_ROUND, take_notes
from greenroom.memory.diary.plan import DiaryState, Plan, plan_entry, should_save, take_rounds
from greenroom.memory.settings import DiarySettings, DiaryTier
from greenroom.models.tokens import estimate_tokens
from greenroom.prompt.history import groups
from greenroom.search import Embedder
from greenroom.slots.module import Job, Quote
from greenroom.slots.play import Play
from greenroom.store.messages import END
from greenroom.store.path import KeptPath
from greenroom.transcript.messages import Message
from greenroom.transcript.records import Record, piece

Span = tuple[int, int]

_TOKENS_A_CALL = 350
_MESSAGES_A_ROUND = 6
_TRIES = 2
_CHATS_REMEMBERED = 1_024


@dataclass(slots=True)
class _Progress:
    """What this process knows of one chat's diary. It only saves work."""

    terms: tuple[int, bool, int]
    checked: Record | None = None
    """Up to this entry, nothing is missing."""
    failures: Counter[str] = field(default_factory=Counter)
    set_aside: dict[str, Span] = field(default_factory=dict)
    """By last message, stretches that the helper keeps failing on, until an edit or a restart."""


@dataclass(frozen=True, slots=True)
class _Due:
    plan: Plan
    first: int
    state: DiaryState
    replaces: str | None = None


class DiaryWriter:
    name, priority = "diary", 3

    def __init__(self, settings: DiarySettings, embedder: Embedder | None) -> None:
        self._settings, self._embedder = settings, embedder
        self._progress: OrderedDict[str, _Progress] = OrderedDict()

    async def next_job(self, play: Play) -> Job | None:
        tier = self._settings.tier(play.tier)
        if not tier.enabled or play.chat.length < tier.opens_at:
            return None
        progress = self._progress_of(play)
        due = await play.read(lambda path: _due(path, play, tier, progress))
        if due is None:
            return None
        end = due.plan.covers[-1]
        backfill = due.first <= play.chat.backlog_through
        return Job(
            end.id, lambda: self._write(play, due, progress), end.position, backfill=backfill
        )

    async def backlog(self, play: Play) -> Quote:
        tier = self._settings.tier(play.tier)
        through = play.chat.backlog_through
        if not tier.enabled or through < 0 or play.chat.length < 2 * tier.opens_at:
            return Quote()

        def quote(path: KeptPath) -> Quote:
            covered = sum(r.last - r.first + 1 for r in path.pieces(KIND, last=through))
            rounds = max(through + 1 - covered, 0) // 2
            calls = rounds // max(tier.recurring_rounds, tier.free_rounds_per_diary)
            sample = path.recent(limit=40, last=through)
            a_round = 2 * sum(estimate_tokens(m.text) for m in sample) / max(len(sample), 1)
            reading = math.ceil(rounds * min(a_round, TOKENS_A_ROUND))
            return Quote(calls, reading + calls * _TOKENS_A_CALL) if calls else Quote()

        return await play.read(quote)

    def _progress_of(self, play: Play) -> _Progress:
        chat = play.chat
        terms = (chat.edits, chat.backfill_confirmed, chat.backlog_through)
        progress = self._progress.pop(chat.id, None)
        if progress is None or progress.terms != terms:
            progress = _Progress(terms)
        self._progress[chat.id] = progress
        if len(self._progress) > _CHATS_REMEMBERED:
            self._progress.popitem(last=False)
        return progress

    async def _write(self, play: Play, due: _Due, progress: _Progress) -> None:
        end = due.plan.covers[-1]
        wording = self._settings.wording
        quoting = (
            (await play.helper.model.info()).local if wording == "auto" else wording == "story"
        )
        try:
            notes = await take_notes(play, due.plan, quoting=quoting)
        except BadModelOutput:
            progress.failures[end.id] += 1
            if progress.failures[end.id] >= _TRIES:
                progress.set_aside[end.id] = (due.first, end.position)
            raise
        saving = should_save(notes)
        entry = Entry(
            text=" ".join(notes) if saving else "",
            time=end.created,
            number=due.state.entries + 1,
            rounds=due.state.rounds + due.plan.rounds,
            written=time.time(),
        )
        vectors = await self._embed(play, entry.text) if saving else None
        record = piece(KIND, end, entry.model_dump(), first=due.first, blob=vectors)
        record.replaces = due.replaces
        await play.save(record)

    async def _embed(self, play: Play, text: str) -> bytes | None:
        if self._embedder is None or not self._embedder.ready:
            return None
        try:
            return (await self._embedder.embed_documents([text], play.meter))[0]
        except ModelError, CapReached:
            return None  # Its words find it, and the index's chore reports the embedder.


def _due(path: KeptPath, play: Play, tier: DiaryTier, progress: _Progress) -> _Due | None:
    checked = progress.checked
    if checked and (found := path.latest(KIND, checked.last)) and found.id == checked.id:
        records = [found, *path.pieces(KIND, checked.last + 1)]
        start = found.first
    else:
        records, start = path.pieces(KIND), 0
    skipped = [progress.set_aside[end] for end in path.by_ids(list(progress.set_aside))]
    if not play.chat.backfill_confirmed:
        skipped.append((0, play.chat.backlog_through))
    most = _MESSAGES_A_ROUND * max(tier.opens_at, tier.recurring_rounds, tier.free_rounds_per_diary)

    state = DiaryState()
    for record in records:
        entry = entry_in(record)
        if entry is None and not _is_in(record.last, skipped):
            covers = path.messages(record.first, record.last)
            plan = take_rounds(groups(covers), len(covers), "damaged")
            return _Due(plan, record.first, state, record.id)
        for first, last in _stretches(start, record.first - 1, skipped):
            if missing := path.messages(first, last, most):
                return _Due(_refill(groups(missing), tier, len(missing) == most), first, state)
        if entry:
            state = DiaryState(entry.number, entry.rounds, entry.written)
        progress.checked, start = record, max(start, record.last + 1)

    # A stretch before one that was set aside can grow no longer.
    *closed, (first, _) = _stretches(start, END, skipped)
    for begin, last in closed:
        if missing := path.messages(begin, last, most):
            return _Due(_refill(groups(missing), tier, len(missing) == most), begin, state)
    state = replace(state, rounds=state.rounds + (first - start) // 2)
    fresh = path.messages(first, limit=most)
    plan = plan_entry(tier, state, fresh, time.time())
    if plan.reason == "too few rounds" and len(fresh) == most:
        # One speaker holds the floor, as in a log of narration.
        plan = Plan("long stretch", tuple(fresh[: most // 2]), most // 4)
    return _Due(plan, first, state) if plan.should_generate else None


def _refill(missing: list[list[Message]], tier: DiaryTier, goes_on: bool) -> Plan:
    """The hole that an edit left is one entry again. A backlog is cut into entries."""
    size = max(tier.recurring_rounds, tier.free_rounds_per_diary)
    whole = not goes_on and len(missing) <= max(tier.opens_at, size) + 1
    return take_rounds(missing, len(missing) if whole else size, "missing")


def _is_in(position: int, spans: list[Span]) -> bool:
    return any(first <= position <= last for first, last in spans)


def _stretches(first: int, last: int, skipped: list[Span]) -> Iterator[Span]:
    for begin, end in sorted(skipped):
        if first < begin and first <= last:
            yield first, min(begin - 1, last)
        first = max(first, end + 1)
    if first <= last:
        yield first, last
