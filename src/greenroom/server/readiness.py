"""Starting the Actor's model before the first turn needs it."""

import asyncio
import logging

from pydantic import BaseModel

from greenroom.engine.failures import reason_for
from greenroom.engine.room import Greenroom
from greenroom.models.builtin import BuiltinModel, BuiltinStatus
from greenroom.models.model import Model
from greenroom.models.provider import ModelInfo

_log = logging.getLogger(__name__)

_SECONDS_TO_ASK_A_SERVER = 5


class ModelStatus(BaseModel):
    ready: bool
    model: str
    helper_model: str
    window: int | None = None
    notice: str | None = None
    problem: str | None = None
    builtin: BuiltinStatus | None = None
    """Only where the built-in model is in use."""


class Readiness:
    def __init__(self, room: Greenroom) -> None:
        self._room = room
        self.draining = False
        self._asked: tuple[Model, asyncio.Task[ModelInfo | str]] | None = None

    async def warm_up(self) -> None:
        """Waits a little for a server, and not at all for the built-in model, which is slow."""
        asking = self._asking()
        if embedder := self._room.scenarios.mounts.embedder:
            embedder.start()
        if self._builtin() is None:
            await asyncio.wait([asking], timeout=_SECONDS_TO_ASK_A_SERVER)

    def obstacle(self) -> str | None:
        """Why no turn can be served. A provider that is down is that turn's error, not ours."""
        builtin = self._builtin()
        if builtin is None or builtin.status.phase == "ready":
            return None
        return "The built-in model failed." if builtin.status.phase == "failed" else "Starting."

    async def status(self) -> ModelStatus:
        """After a server's failure, asking tries it again."""
        builtin, models, asking = self._builtin(), self._room.models, self._asking()
        failed = asking.done() and isinstance(asking.result(), str)
        if failed and (builtin is None or builtin.status.phase != "failed"):
            self._asked = None
            asking = self._asking()
        await self.warm_up()
        found = asking.result() if asking.done() else None
        info = found if isinstance(found, ModelInfo) else None
        return ModelStatus(
            ready=info is not None,
            model=models.actor.name,
            helper_model=models.helper.name,
            window=info.window if info else None,
            notice=info.notice if info else None,
            problem=found if isinstance(found, str) else None,
            builtin=builtin.status if builtin else None,
        )

    def close(self) -> None:
        if self._asked:
            self._asked[1].cancel()

    def _builtin(self) -> BuiltinModel | None:
        provider = self._room.models.providers["actor"]
        return provider if isinstance(provider, BuiltinModel) else None

    def _asking(self) -> asyncio.Task[ModelInfo | str]:
        actor = self._room.models.actor
        if self._asked is None or self._asked[0] is not actor:
            self._asked = actor, asyncio.create_task(_ask(actor))
        return self._asked[1]


async def _ask(actor: Model) -> ModelInfo | str:
    try:
        info = await actor.info()
    except Exception as error:  # noqa: BLE001 (the server stays up, to say what is wrong)
        problem = reason_for(error)
        _log.warning(problem)
        return problem
    if info.notice:
        _log.info(info.notice)
    return info
