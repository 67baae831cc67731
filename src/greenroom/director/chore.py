"""The director's background work: which run is due, if any."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable

from greenroom.director import stored
from greenroom.director.allowance import Answers
from greenroom.director.repair import assess
from greenroom.director.run import DirectorRun, SummaryReader
from greenroom.director.settings import DirectorSettings
from greenroom.director.stored import Reading
from greenroom.director.waking import Wake, due, most_unread, passage
from greenroom.slots.module import Job, Quote
from greenroom.slots.play import Play
from greenroom.store.messages import END
from greenroom.store.path import KeptPath
from greenroom.transcript.messages import Message
from greenroom.transcript.records import Record

_MOST_UNFINISHED_RUNS = 16
_MOST_ANSWERS_A_CHAT = 200
_MESSAGES_A_LOOK = 4


class Directing:
    name = "director"
    priority = 2

    def __init__(self, settings: DirectorSettings, summary: SummaryReader | None) -> None:
        self._settings, self._summary = settings, summary
        self._unfinished: OrderedDict[str, Answers] = OrderedDict()

    async def next_job(self, play: Play) -> Job | None:
        if play.tip and play.tip.role == "user":
            # What the player added on that message can be rewound, and a record before it cannot.
            play = play.up_to(await play.read(_last_reply))
        if play.tip is None:
            return None
        reading = await stored.read(play, self._settings.steering_turns)
        record = reading.record
        if record and record.changes:
            return await self._repair(play, reading, record)
        if (wake := await self._due(play, reading)) is None:
            return None
        last = wake.unread[-1].position if wake.unread else play.tip.position
        return Job(
            f"{wake.reason} from {record.id if record else 'nothing'}",
            self._work(play, reading, lambda run: run.advance(wake)),
            last,
            backfill=wake.reason in ("seed", "summary"),
        )

    async def backlog(self, play: Play) -> Quote:
        wake = await self._due(play, await stored.read(play, self._settings.steering_turns))
        seeding = wake is not None and wake.reason in ("seed", "summary")
        return Quote(1, self._settings.context_tokens) if seeding else Quote()

    async def _due(self, play: Play, reading: Reading) -> Wake | None:
        settings = self._settings
        first = reading.record.last + 1 if reading.record else 0
        limit = most_unread(settings) + 1
        unread = await play.read(lambda path: path.recent(limit=limit, first=first))
        player, backlog = play.persona.name, play.chat.backlog_through
        if wake := due(settings, reading, unread, player=player, backlog_through=backlog):
            return wake
        waiting = reading.stored.awaits_summary and settings.wake_every != "never"
        if waiting and self._summary and reading.record:
            anchor = reading.record.anchor
            then = (await play.read(lambda path: path.by_ids([anchor]))).get(anchor)
            if then and await self._summary(play.up_to(then)):
                return Wake("summary")
        return None

    async def _repair(self, play: Play, reading: Reading, record: Record) -> Job:
        ids = [change.message for change in record.changes]
        edited = await play.read(lambda path: path.by_ids(ids))
        speakers = {id_: passage(message).speaker for id_, message in edited.items()}
        gone = [change for change in record.changes if change.new is None]
        hidden = await play.read(
            lambda path: {c.message for c in gone if path.count(c.position, c.position)}
        )
        state, leads, protected = reading.stored.state, stored.leads(play), reading.view.protected
        damage = await asyncio.to_thread(
            assess, state, record.changes, speakers, hidden, leads=leads, protected=protected
        )
        work = self._work(play, reading, lambda run: run.repair(damage))
        return Job(f"repair {record.id}", work, record.last, calls_model=damage.needs_model)

    def _work(
        self, play: Play, reading: Reading, do: Callable[[DirectorRun], Awaitable[None]]
    ) -> Callable[[], Awaitable[None]]:
        """A run that a player's turn pre-empts keeps its answers, and so goes on where it was."""

        async def work() -> None:
            answers = self._unfinished.pop(play.chat.id, {})
            try:
                await do(DirectorRun(play, self._settings, reading, self._summary, answers))
            except asyncio.CancelledError:
                if len(answers) <= _MOST_ANSWERS_A_CHAT:
                    self._unfinished[play.chat.id] = answers
                if len(self._unfinished) > _MOST_UNFINISHED_RUNS:
                    self._unfinished.popitem(last=False)
                raise

        return work


def _last_reply(path: KeptPath) -> Message | None:
    last = END
    while found := path.recent(limit=_MESSAGES_A_LOOK, last=last):
        if replies := [message for message in found if message.role == "assistant"]:
            return replies[-1]
        last = found[0].position - 1
    return None
