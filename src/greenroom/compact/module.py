"""Compact, as a scenario mounts it."""

from typing import Any

from greenroom.compact.checkpoint import NAME, read_checkpoint
from greenroom.compact.chore import Summarising
from greenroom.compact.compacting import Compaction, Texts
from greenroom.compact.governance import summary_share
from greenroom.compact.reading_ahead import ReadingAhead
from greenroom.compact.settings import CompactSettings
from greenroom.compact.shelf import Shelf
from greenroom.compact.summaries import Summaries
from greenroom.compact.telling import choose, tell
from greenroom.slots.module import Module
from greenroom.slots.play import Play
from greenroom.slots.turn import Turn
from greenroom.store.path import KeptPath

__all__ = ["Compact", "CompactSettings"]


class Compact(Module):
    name = NAME

    def __init__(self, settings: CompactSettings) -> None:
        self._settings = settings
        self._texts = Texts()
        self._summaries = Summaries()
        self._ahead = ReadingAhead(settings, self._texts)
        self.chores = (Summarising(settings, self._ahead),)
        self.collections = (self._summaries,)

    async def compact(self, turn: Turn) -> None:
        if turn.history:
            share = min(self._settings.summary_ratio, summary_share(turn))
            await Compaction(turn, self._settings, share, self._texts).run()
            await self._ahead.follow(turn, share)

    async def forget(self, play: Play) -> None:
        self._ahead.forget()

    async def summary(self, play: Play) -> str:
        """The story so far, as far as chapters tell it. It calls no model, and may be empty."""

        def read(path: KeptPath) -> str:
            checkpoint, _ = read_checkpoint(path)
            tokens = checkpoint.tokens if checkpoint else 0
            tokens = tokens or int(play.budget_tokens * self._settings.summary_ratio)
            end = play.tip.position + 1 if play.tip else 0
            return tell(choose(Shelf(path), end, tokens).summaries, tokens)

        return await play.read(read)

    async def state(self, play: Play) -> dict[str, Any]:
        checkpoint, _ = await play.read(read_checkpoint)
        return {
            "summaries": await self._summaries.items(play),
            "boundary": checkpoint.boundary if checkpoint else 0,
            "in_prompt": [place.id for place in checkpoint.told] if checkpoint else [],
        }
