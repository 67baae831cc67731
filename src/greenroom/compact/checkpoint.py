"""What a turn has settled about the summary, so that the next one repeats it byte for byte."""

from pydantic import BaseModel, ConfigDict, NonNegativeInt, ValidationError

from greenroom.compact.shelf import Place, Shelf, Span
from greenroom.store.chats import ChatRow
from greenroom.store.path import KeptPath

NAME = "compact"
KIND = "checkpoint"


class Checkpoint(BaseModel):
    """It hangs on the turn's message and holds no text, so an edit leaves nothing in it."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    boundary: NonNegativeInt
    """History starts here, and the summary tells what came before."""
    next_boundary: NonNegativeInt = 0
    """Where the coming compaction will put it. Chapters up to there are made ahead."""
    told: tuple[Place, ...] = ()
    holes: tuple[Span, ...] = ()
    tokens: NonNegativeInt = 0
    """The room that the summary was fitted to."""
    edits: NonNegativeInt = 0
    corrections: str = ""
    stalled: bool = False
    """A turn has waited in vain. None waits again until a chapter has been ready in time."""
    backlog_through: int = -1
    played_from: NonNegativeInt = 0
    """Where history started on the first turn after that backlog came."""

    def stands(self, shelf: Shelf, chat: ChatRow) -> bool:
        """False once its text has been edited, or one of its summaries corrected."""
        edited = shelf.path.edited_since(self.edits) if chat.edits != self.edits else ()
        return self.corrections == shelf.digest_before(self.boundary) and all(
            position >= self.boundary for position in edited
        )

    def backfill_before(self, chat: ChatRow) -> int:
        """Summarising what is older is backfill. What the Actor has read is ordinary play."""
        played = self.backlog_through >= chat.backlog_through
        return (
            min(self.played_from, chat.backlog_through + 1) if played else chat.backlog_through + 1
        )


def read_checkpoint(path: KeptPath) -> tuple[Checkpoint | None, bool]:
    """The newest on the path, and whether it had to be given up as damaged."""
    record = path.latest(KIND)
    if record is None:
        return None, False
    try:
        checkpoint = Checkpoint.model_validate(record.data)
    except ValidationError:
        return None, True
    return (checkpoint, False) if checkpoint.boundary <= record.last else (None, True)
