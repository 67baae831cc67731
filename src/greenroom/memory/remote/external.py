"""The external runtime: a service prepares memory for a reply, and the reply is committed to it."""

from pydantic import BaseModel, Field

from greenroom.memory.caches import MemoryCaches
from greenroom.memory.remote.base import RemoteMemory
from greenroom.memory.remote.courier import envelope, on_the_wire
from greenroom.memory.settings import Event, MemorySettings
from greenroom.prompt.layout import in_order, lay_out
from greenroom.slots.play import Play
from greenroom.slots.turn import Turn
from greenroom.store.path import KeptPath
from greenroom.transcript.messages import Message

CLAIM = "memory_claim"


class Prepared(BaseModel):
    memory: str | None
    claim: str | None = Field(default=None, max_length=2_000)


class ExternalMemory(RemoteMemory):
    def __init__(self, settings: MemorySettings, shared: MemoryCaches) -> None:
        assert settings.service  # The settings refuse this runtime without one.
        self._service = settings.service
        super().__init__(settings, shared, [self._service], _commit)

    async def _ask(self, turn: Turn, seconds: float) -> str:
        base = lay_out(in_order(turn.all_sections()), ())
        event = {
            **envelope("prepare", turn.play),
            "turn": turn.id,
            "kind": turn.kind,
            "system": base.system,
            "dialogue": on_the_wire(turn.history),
        }
        prepared = await self._shared.caller.ask(self._service, event, seconds, Prepared)
        if prepared.claim is not None and turn.kind != "impersonate":
            claim = {"chat": turn.play.chat.id, "turn": turn.id, "claim": prepared.claim}
            turn.reply_records[CLAIM] = claim
            # Editing the reply drops what hangs on it, so its message holds a copy.
            turn.remember(f"{CLAIM}_copy", claim)
        return prepared.memory or ""


def _commit(path: KeptPath, play: Play, messages: list[Message]) -> Event:
    def said_by(role: str) -> str:
        return "\n\n".join(message.text for message in messages if message.role == role)

    return {
        **envelope("commit", play),
        "claim": _claim(path, play, messages[-1]),
        "user": said_by("user"),
        "assistant": said_by("assistant"),
    }


def _claim(path: KeptPath, play: Play, reply: Message) -> str | None:
    """None for a reply that the service did not prepare in this chat, as in a fork or an import."""
    [details] = path.details([reply])
    for kind, position in ((CLAIM, reply.position), (f"{CLAIM}_copy", reply.position - 1)):
        for record in path.pieces(kind, position, position):
            match record.data:
                case {"chat": play.chat.id, "turn": details.turn, "claim": str(claim)}:
                    return claim
    return None
