"""The hooks runtime: hooks give variables before a reply, and are given the exchange after it."""

import asyncio

from pydantic import BaseModel

from greenroom.memory.caches import MemoryCaches
from greenroom.memory.remote.base import RemoteMemory
from greenroom.memory.remote.calling import MemoryServiceError
from greenroom.memory.remote.courier import envelope, on_the_wire
from greenroom.memory.settings import Event, Hook, MemorySettings
from greenroom.memory.table.reading import raw_is_current
from greenroom.slots.play import Play
from greenroom.slots.turn import Turn
from greenroom.store.path import KeptPath
from greenroom.transcript.messages import Message

_CONTEXT_MESSAGES = 10


class Recalled(BaseModel):
    model_config = {"coerce_numbers_to_str": True, "extra": "forbid"}

    variables: dict[str, str | None] = {}


class HooksMemory(RemoteMemory):
    def __init__(self, settings: MemorySettings, shared: MemoryCaches) -> None:
        super().__init__(settings, shared, settings.after, _ingest)

    async def _ask(self, turn: Turn, seconds: float) -> str:
        async def ask(hook: Hook) -> Recalled:
            event = {
                **envelope("recall", turn.play),
                "turn": turn.id,
                "kind": turn.kind,
                "messages": on_the_wire(turn.history[-_CONTEXT_MESSAGES:]),
                "window_start": turn.history[0].id if turn.history else None,
            }
            try:
                return await self._shared.caller.ask(hook, event, seconds, Recalled)
            except MemoryServiceError as error:
                turn.warnings.append(str(error))
                return Recalled()

        answers = await asyncio.gather(*map(ask, self.settings.before))
        variables = {name: text for a in answers for name, text in a.variables.items() if text}
        return "\n".join(f"{name}: {text}" for name, text in variables.items())


def _ingest(path: KeptPath, play: Play, messages: list[Message]) -> Event:
    reply = messages[-1] if messages[-1].role == "assistant" else None
    asked = messages[:-1] if reply else messages
    raw = reasoning = ""
    if reply:
        [details] = path.details([reply])
        # After an edit, these would bring back the text that the player took out.
        if not details.raw or raw_is_current(reply.text, details.raw):
            raw, reasoning = details.raw, details.reasoning
    return {
        **envelope("ingest", play),
        "context": on_the_wire(asked),
        "output": reply.text if reply else "",
        "raw_output": raw or (reply.text if reply else ""),
        "reasoning": reasoning,
    }
