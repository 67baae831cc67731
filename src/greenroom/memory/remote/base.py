"""What the runtimes that keep memory elsewhere have in common."""

import asyncio
import logging
from collections.abc import Sequence
from typing import Any

from greenroom.memory.base import Memory
from greenroom.memory.caches import MemoryCaches
from greenroom.memory.remote.calling import MemoryServiceError
from greenroom.memory.remote.courier import Courier, Describe
from greenroom.memory.settings import Hook, MemorySettings
from greenroom.prompt.budget import FRAME_TOKENS
from greenroom.prompt.fitting import clip
from greenroom.prompt.sections import Section, Slot
from greenroom.slots.play import Play
from greenroom.slots.turn import Turn
from greenroom.transcript.text import storable

_HEADING = "Remembered:\n"
_log = logging.getLogger(__name__)


class RemoteMemory(Memory):
    def __init__(
        self,
        settings: MemorySettings,
        shared: MemoryCaches,
        receivers: Sequence[Hook],
        describe: Describe,
    ) -> None:
        super().__init__(settings, shared)
        self.chores = self._couriers = tuple(
            Courier(receivers, number, describe, shared.caller, settings.delivery_seconds)
            for number in range(len(receivers))
        )

    async def read_state(self, turn: Turn) -> None:
        turn.reserved += self._allowance(turn)

    async def recall(self, turn: Turn) -> None:
        await self._recall(turn)

    async def forget(self, play: Play) -> None:
        await super().forget(play)
        for courier in self._couriers:
            try:
                await courier.forget(play, self.settings.recall_seconds)
            except MemoryServiceError as error:
                _log.warning("Chat %s may still be remembered. %s", play.chat.id, error)

    async def state(self, play: Play) -> dict[str, Any]:
        deliveries = [await courier.state(play) for courier in self._couriers]
        return {"runtime": self.settings.runtime, "deliveries": deliveries}

    async def _ask(self, turn: Turn, seconds: float) -> str:
        """The text to remember, within `seconds`."""
        raise NotImplementedError

    async def _recall(self, turn: Turn) -> str:
        """A receiver that could not be told what was dropped is not asked: it might repeat it."""
        allowance, seconds = self._allowance(turn), self.settings.recall_seconds
        turn.reserved -= allowance
        turn.reports[self.name] = {"runtime": self.settings.runtime}
        clock = asyncio.get_running_loop().time
        deadline = clock() + seconds
        for courier in self._couriers:
            await courier.retract(turn.play, max(deadline - clock(), 0), past_tip=True)
        text = storable(await self._ask(turn, max(deadline - clock(), 0))).strip()
        room = int((allowance - FRAME_TOKENS) / turn.budget.scale) - len(_HEADING)
        shown = clip(text, room)
        if shown != text:
            turn.warnings.append(
                "The recalled memory was cut to fit. Raise memory's `share` and `most_tokens`."
            )
        turn.reports[self.name]["characters"] = len(shown)
        if shown:
            covers = (0, turn.play.tip.position if turn.play.tip else 0)
            turn.sections.append(Section("memory", Slot.MEMORY, _HEADING + shown, covers, True))
        return shown
