"""What Story stores: one envelope on each of the player's messages.

An envelope outlives an older edit, so it must not carry text from the messages before it. It
points to them, and what helpers wrote from them is kept apart, in pieces that an edit removes.
"""

from pydantic import Field

from greenroom.store.path import KeptPath
from greenroom.story.content import Part, Story
from greenroom.story.narrative import Narrative, Written, opening_narrative
from greenroom.story.rules import opening_world
from greenroom.story.world import Intent, World
from greenroom.transcript.messages import Message
from greenroom.transcript.records import Record, piece, running

ENVELOPE = "story"
WORDS = "story_words"
CANDIDATE = "story_candidate"


_PLAN_WORDS = ("task", "outcome")
_REWRITE_WORDS = ("text", "bridge")


class Sources(Part):
    """The messages of one turn. Their text is always read from the store."""

    said: str
    position: int
    replies: tuple[str, ...] = ()


class Envelope(Part):
    world: World
    narrative: Narrative
    sources: dict[int, Sources] = Field(default_factory=dict)
    """By turn, for all that is not settled."""
    tries: dict[str, int] = Field(default_factory=dict)
    """The failures so far of each settlement that is still owed."""
    no_plan_before: int = 0
    anchors_from: int = 0
    """Where the reply before this turn begins. A change from there on rebuilds the turn."""
    edits: int = 0
    """The chat's count of edits when the turn was prepared."""

    @classmethod
    def opening(cls, story: Story) -> Envelope:
        return cls(world=opening_world(story), narrative=opening_narrative(story))

    def fits(self, story: Story) -> bool:
        world = self.world
        places = {world.place, *(turn.place for turn in world.pending)}
        return places <= story.places.keys() and (not world.ending or world.ending in story.endings)

    def messages(self) -> set[str]:
        """The ids of all whose text it needs."""
        told = {id_ for turn in self.sources.values() for id_ in (turn.said, *turn.replies)}
        return told | {quote.message for quote in self.world.foreground}


class Move(Part):
    intent: Intent
    rolled: bool


class Candidate(Part):
    """An envelope with its reply settled. It is a cache, and becomes state only through a turn."""

    key: str
    """Stands for the envelope and the text that it was made from."""
    envelope: Envelope
    warnings: tuple[str, ...] = ()
    diagnostics: tuple[str, ...] = ()
    moves: dict[str, Move] = Field(default_factory=dict)
    """Of the turns that it is ahead of the stored envelope, by a digest of the player's message."""

    def record(self, reply: Message) -> Record:
        starts = (written.read_from for written in self.envelope.narrative.written())
        data = self.model_dump(mode="json", exclude_defaults=True)
        return piece(CANDIDATE, reply, data, first=min(starts, default=reply.position))


def records_of(envelope: Envelope, said: Message, follows: Record | None = None) -> list[Record]:
    """The envelope without the helpers' words, and a piece with those of them that are new."""
    words: dict[str, dict[str, str]] = {}

    def blanked[W: Written](id_: str, written: W, fields: tuple[str, ...]) -> W:
        if written.kept_at is None:
            words[id_] = {field: getattr(written, field) for field in fields}
            written = written.model_copy(update={"kept_at": said.position})
        return written.model_copy(update=dict.fromkeys(fields, ""))

    narrative = envelope.narrative
    planned = {id_: blanked(id_, plan, _PLAN_WORDS) for id_, plan in narrative.planned.items()}
    rewrites = {id_: blanked(id_, new, _REWRITE_WORDS) for id_, new in narrative.rewrites.items()}
    bare = narrative.model_copy(update={"planned": planned, "rewrites": rewrites})
    stored = envelope.model_copy(update={"narrative": bare})
    data = stored.model_dump(mode="json", exclude_defaults=True)
    records = [running(ENVELOPE, said, data, replaces=follows)]
    if words:
        first = min(own.read_from for own in narrative.written() if own.kept_at is None)
        records.append(piece(WORDS, said, words, first=first))
    return records


def with_words(envelope: Envelope, path: KeptPath) -> Envelope:
    """Puts the helpers' words back. What has lost its words to an edit is forgotten."""
    narrative = envelope.narrative
    places = {written.kept_at or 0 for written in narrative.written()}
    found = {at: record.data for at in places for record in path.pieces(WORDS, at, at)}

    def worded[W: Written](id_: str, written: W) -> W | None:
        try:
            return written.model_validate(written.model_dump() | found[written.kept_at or 0][id_])
        except LookupError, TypeError, ValueError:
            return None

    planned = {id_: worded(id_, plan) for id_, plan in narrative.planned.items()}
    narrative = narrative.without([id_ for id_, plan in planned.items() if plan is None])
    rewrites = {id_: new for id_, old in narrative.rewrites.items() if (new := worded(id_, old))}
    whole = {"planned": {id_: planned[id_] for id_ in narrative.planned}, "rewrites": rewrites}
    return envelope.model_copy(update={"narrative": narrative.model_copy(update=whole)})
