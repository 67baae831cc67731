"""Compacting while the player reads, so that a local model has read the new prompt by their turn.

A compaction changes nearly the whole prompt, and a CPU takes many seconds to read one.
"""

from dataclasses import replace

from greenroom.compact.checkpoint import NAME
from greenroom.compact.compacting import Compaction, Texts
from greenroom.compact.settings import CompactSettings
from greenroom.models.request import Request
from greenroom.prompt.layout import in_order, lay_out
from greenroom.prompt.sections import Slot
from greenroom.slots.module import Job
from greenroom.slots.play import Play
from greenroom.slots.turn import Turn

PURPOSE = "read_ahead"
_LEEWAY = 0.05
"""Of the budget: the next message and its lore may be longer than the last."""


class ReadingAhead:
    def __init__(self, settings: CompactSettings, texts: Texts) -> None:
        self._settings = settings.model_copy(update={"deadline_seconds": 0})
        self._texts = texts
        self._latest: tuple[Turn, float] | None = None

    async def follow(self, turn: Turn, share: float) -> None:
        """The turn that is being played stands in for the next."""
        if (await turn.play.actor.info()).keeps_prompts:
            self._latest = replace(turn, sections=list(turn.sections)), share

    def forget(self) -> None:
        self._latest = None

    async def next_job(self, play: Play) -> Job | None:
        reply = play.tip
        if not (self._latest and reply and reply.parent == self._latest[0].history[-1].id):
            return None
        if (turn := await self._compacted(play, *self._latest)) is None:
            return None

        async def run() -> None:
            self.forget()
            # The checkpoint hangs on the reply, so a swipe takes it back.
            if await play.save(*turn.records):
                await play.actor.complete(_request(turn), play.helper.log)

        return Job(f"{PURPOSE} {reply.id}", run, reply.position)

    async def _compacted(self, play: Play, last: Turn, share: float) -> Turn | None:
        """The next turn, if it is likely to compact and its chapter is ready."""
        budget, start = await play.budget(), last.history[0].position
        tokens = int(budget.prompt / budget.scale)
        history = await play.read(lambda path: path.recent(tokens=tokens, first=start))
        if not history:
            return None
        turn = replace(
            last,
            play=play,
            budget=budget,
            history=history,
            continuing=last.history[-1],  # It takes the room of the message to come.
            reserved=last.reserved + int(budget.prompt * _LEEWAY),
            records=[],
            reports={},
            warnings=[],
        )
        await Compaction(turn, self._settings, share, self._texts).run()
        report = turn.reports[NAME]
        moved = report["trigger"] and turn.history[0].position > history[0].position
        return turn if moved and all(end < start for _, end in report["missing"]) else None


def _request(turn: Turn) -> Request:
    sections = in_order(section for section in turn.all_sections() if section.slot < Slot.HISTORY)
    prompt = lay_out(sections, turn.history, name_speakers=turn.play.settings.name_speakers)
    return Request(PURPOSE, prompt.system, prompt.messages, max_tokens=1, exact_limit=True)
