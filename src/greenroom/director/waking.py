"""The wake policy: whether a run is due, and what it reads. It counts only its own turns."""

from collections.abc import Sequence
from dataclasses import dataclass

from greenroom.director.cues import likely_kinds
from greenroom.director.settings import DirectorSettings
from greenroom.director.state import MAX_NAME
from greenroom.director.stored import Reading, Reason
from greenroom.director.text import Passage
from greenroom.transcript.messages import Message

_MOST_UNREAD = 40
_URGENT = {"promise", "place", "enters", "leaves", "time"}
"""The Actor still has the rest in its history, but lore's conditions test the scene."""


@dataclass(frozen=True, slots=True)
class Wake:
    reason: Reason
    unread: Sequence[Message] = ()
    """Ends on a reply."""

    @property
    def planned(self) -> bool:
        """An early wake only updates the state, which keeps a busy scene cheap."""
        return self.reason in ("first turn", "schedule", "steering")


def most_unread(settings: DirectorSettings) -> int:
    """Past this many messages, the director starts from the summary instead of reading on."""
    every = settings.wake_every
    return _MOST_UNREAD if every == "never" else max(_MOST_UNREAD, 4 * every)


def due(
    settings: DirectorSettings,
    reading: Reading,
    unread: Sequence[Message],
    *,
    player: str,
    backlog_through: int,
) -> Wake | None:
    if settings.wake_every == "never":
        return None
    far_behind = len(unread) > most_unread(settings)
    replies = [index for index, message in enumerate(unread) if message.role == "assistant"]
    unread = unread[: replies[-1] + 1] if replies else []
    turns = count_turns(unread)
    if turns and (far_behind or unread[replies[0]].position <= backlog_through > 0):
        return Wake("seed", unread)
    if reading.record is None:
        return Wake("first turn", unread) if turns else None
    if any(s["id"] not in reading.stored.steering_seen for s in reading.view.active_steering):
        return Wake("steering", unread)
    if turns and reading.stored.stopped_short:
        return Wake("rest", unread)
    if turns and turns + reading.stored.unplanned_turns >= settings.wake_every:
        return Wake("schedule", unread)
    people = list(dict.fromkeys([player, *reading.view.scene["present"]]))
    cued = settings.wake_on_cues and likely_kinds(map(passage, unread), people) & _URGENT
    return Wake("cue", unread) if cued or (reading.damaged and unread) else None


def count_turns(messages: Sequence[Message]) -> int:
    """Replies, but for the greeting."""
    return sum(m.role == "assistant" and m.parent is not None for m in messages)


def passage(message: Message) -> Passage:
    return Passage(
        message.id, message.position, message.name[:MAX_NAME] or message.role, message.text
    )
