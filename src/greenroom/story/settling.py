"""The coordinator's work between two turns: advance and settle, then rebranch, then plan."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass

from greenroom.models.tasks import Helper
from greenroom.story.advance import advance_world, without_oldest_pending
from greenroom.story.content import Scope, Story
from greenroom.story.deal import deal_beat
from greenroom.story.envelope import Candidate, Envelope, Sources
from greenroom.story.evidence import Evidence
from greenroom.story.past import Exchange, Past
from greenroom.story.plan import plan_cycle, plan_is_due, rebranch
from greenroom.story.prepare import prepare_turn
from greenroom.story.rules import with_objectives_done
from greenroom.story.settings import StorySettings
from greenroom.story.settle import closed, settle_event
from greenroom.story.world import Intent

_MOST_QUEUED = 8
_TURNS_AFTER_A_FAILED_PLAN = 3
_GIVEN_UP = "A reply could not be settled, and the story goes on without counting it."


@dataclass(frozen=True, slots=True)
class Table:
    """What stays the same for a whole chat."""

    story: Story
    settings: StorySettings
    seed: str

    async def play(
        self,
        envelope: Envelope,
        exchange: Exchange,
        helper: Helper | None,
        *,
        intent: Intent | None = None,
        dice: bool = True,
    ) -> Envelope:
        """Prepares the next turn and deals its beat."""
        turn = envelope.world.turn + 1
        prepared = await prepare_turn(
            self.story,
            envelope.world,
            intent or exchange.intent or exchange.said.text,
            turn=turn,
            seed=self.seed,
            helper=helper,
            last_reply=exchange.answers,
            dice=dice,
            seconds=self.settings.intent_seconds,
        )
        world, every = prepared.world, self.settings.deal_every_turns
        narrative = deal_beat(self.story, world, envelope.narrative, every=every).narrative
        events = filter(None, [*narrative.awaiting, narrative.event])
        owed = {p.turn for p in world.pending} | {t for event in events for t in event.turns}
        sources = {number: own for number, own in envelope.sources.items() if number in owed}
        return envelope.model_copy(
            update={
                "world": world,
                "narrative": narrative,
                "sources": sources | {turn: _sources(exchange)},
                "anchors_from": exchange.follows,
            }
        )

    async def replay(
        self, envelope: Envelope, exchange: Exchange, helper: Helper | None
    ) -> Envelope:
        """A turn that was answered and has no envelope."""
        played = await self.play(envelope, exchange, helper, dice=exchange.rolled)
        return answered(played, exchange)


def answered(envelope: Envelope, exchange: Exchange | None) -> Envelope:
    """With the kept replies as the evidence of its turn."""
    if exchange is None:
        return envelope
    sources = envelope.sources | {envelope.world.turn: _sources(exchange)}
    return envelope.model_copy(update={"sources": sources})


def _sources(exchange: Exchange) -> Sources:
    replies = tuple(reply.id for reply in exchange.replies)
    return Sources(said=exchange.said.id, position=exchange.said.position, replies=replies)


class Settling:
    """A candidate in the making. Whoever holds the lock takes it up where it was cut off."""

    def __init__(self, table: Table, past: Past) -> None:
        self._table, self._story, self._key = table, table.story, past.key
        self._envelope = answered(past.envelope, past.own)
        self._replayed = 0
        self._tried: set[str] = set()
        self._asked: list[Scope] = []
        self._completed: list[str] = []
        self._rebranches = 0
        self._warnings: list[str] = []
        self._diagnostics: list[str] = []
        self._lock = asyncio.Lock()

    async def finish(self, past: Past, helper: Helper) -> Candidate:
        async with self._lock:
            self._shorten_queues()
            while True:
                await self._advance_and_settle(past, helper)
                if self._replayed >= len(past.unplayed):
                    break
                exchange = past.unplayed[self._replayed]
                self._envelope = await self._table.replay(self._envelope, exchange, helper)
                self._replayed += 1
            await self._rebranch(past, helper)
            await self._plan(past, helper)
        return await self.so_far(past)

    async def so_far(self, past: Past) -> Candidate:
        """What is not settled stays pending. It calls no model."""
        envelope = self._with_effects()
        for exchange in past.unplayed[self._replayed :]:
            envelope = await self._table.replay(envelope, exchange, None)
        world = envelope.world.model_copy(update={"outcome": None})
        return Candidate(
            key=self._key,
            envelope=envelope.model_copy(update={"world": world}),
            warnings=tuple(dict.fromkeys(self._warnings)),
            diagnostics=tuple(dict.fromkeys(self._diagnostics)),
        )

    async def _advance_and_settle(self, past: Past, helper: Helper) -> None:
        """One changes the world and the other the narrative, so a look-ahead runs them together."""
        if self._table.settings.look_ahead:
            async with asyncio.TaskGroup() as both:
                both.create_task(self._advance(past, helper))
                both.create_task(self._settle(past, helper))
        else:
            await self._advance(past, helper)
            await self._settle(past, helper)
        self._envelope, self._completed = self._with_effects(), []

    def _with_effects(self) -> Envelope:
        world = with_objectives_done(self._story, self._envelope.world, self._completed)
        return self._envelope.model_copy(update={"world": world})

    async def _advance(self, past: Past, helper: Helper) -> None:
        while (world := self._envelope.world).pending:
            job = f"turn {world.pending[0].turn}"
            if job in self._tried:
                return
            evidence = self._evidence(past, [world.pending[0].turn])
            result = await advance_world(self._story, world, evidence, helper)
            if result.status == "settled":
                self._diagnostics += result.diagnostics
                self._done(job, world=result.world)
            elif self._gives_up(job, result.diagnostics):
                self._done(job, world=without_oldest_pending(world))

    async def _settle(self, past: Past, helper: Helper) -> None:
        every = self._table.settings.deal_every_turns
        self._change(narrative=self._envelope.narrative.ending_if_full(every))
        while (narrative := self._envelope.narrative).awaiting:
            event = narrative.awaiting[0]
            job = f"event {event.id}"
            if job in self._tried:
                return
            evidence = self._evidence(past, event.turns)
            result = await settle_event(self._story, narrative, event.id, evidence, helper)
            if result.status != "unknown":
                self._completed += result.completed
                self._asked += [scope for scope in result.rebranch if scope not in self._asked]
                self._done(job, narrative=result.narrative)
            elif self._gives_up(job, result.diagnostics):
                self._done(job, narrative=closed(narrative, event))

    async def _rebranch(self, past: Past, helper: Helper) -> None:
        while self._rebranches < min(len(self._asked), self._table.settings.rebranches):
            world, narrative = self._envelope.world, self._envelope.narrative
            scope, recent = self._asked[self._rebranches], self._recent(past)
            result = await rebranch(self._story, world, narrative, scope, recent, helper)
            self._rebranches += 1
            self._warnings += result.diagnostics
            self._change(narrative=result.narrative)

    async def _plan(self, past: Past, helper: Helper) -> None:
        world, narrative = self._envelope.world, self._envelope.narrative
        if plan_is_due(world, narrative) and world.turn >= self._envelope.no_plan_before:
            result = await plan_cycle(self._story, world, narrative, self._recent(past), helper)
            self._warnings += result.diagnostics
            self._change(narrative=result.narrative)
            if result.narrative.need_plan:
                self._change(no_plan_before=world.turn + _TURNS_AFTER_A_FAILED_PLAN)

    def _shorten_queues(self) -> None:
        """A helper that always misses its deadline must not make each turn cost more."""
        while len((world := self._envelope.world).pending) > _MOST_QUEUED:
            self._warnings.append(_GIVEN_UP)
            self._done(f"turn {world.pending[0].turn}", world=without_oldest_pending(world))
        while len((narrative := self._envelope.narrative).awaiting) > _MOST_QUEUED:
            self._warnings.append(_GIVEN_UP)
            oldest = narrative.awaiting[0]
            self._done(f"event {oldest.id}", narrative=closed(narrative, oldest))

    def _gives_up(self, job: str, reasons: Iterable[str]) -> bool:
        tries = self._envelope.tries.get(job, 0) + 1
        last = tries >= self._table.settings.settle_tries
        self._tried.add(job)
        self._warnings += [*reasons, *[_GIVEN_UP] * last]
        self._change(tries=self._envelope.tries | {job: tries})
        return last

    def _done(self, job: str, **parts: object) -> None:
        tries = {other: count for other, count in self._envelope.tries.items() if other != job}
        self._change(tries=tries, **parts)

    def _change(self, **parts: object) -> None:
        self._envelope = self._envelope.model_copy(update=parts)

    def _evidence(self, past: Past, turns: Iterable[int]) -> Evidence:
        sources = [own for turn in turns if (own := self._envelope.sources.get(turn))]
        said = " ".join(past.texts.get(own.said, "") for own in sources)
        replies = {
            id_: past.texts[id_] for own in sources for id_ in own.replies if id_ in past.texts
        }
        return Evidence(replies, said, sources[0].position if sources else 0)

    def _recent(self, past: Past) -> Evidence:
        latest = self._evidence(past, [self._envelope.world.turn])
        if latest.replies or past.lead_in is None:
            return latest
        return Evidence({past.lead_in.id: past.lead_in.text}, first=past.lead_in.position)
