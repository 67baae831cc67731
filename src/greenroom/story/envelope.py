"""What Story stores: one envelope on each of the player's messages."""

from pydantic import Field

from greenroom.story.content import Part, Story
from greenroom.story.narrative import Narrative, opening_narrative
from greenroom.story.rules import opening_world
from greenroom.story.world import World

ENVELOPE = "story"
CANDIDATE = "story_candidate"


class Sources(Part):
    """The messages of one turn. Their text is always read from the store."""

    said: str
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
    def opening(cls, story: Story) -> "Envelope":
        return cls(world=opening_world(story), narrative=opening_narrative(story))

    def fits(self, story: Story) -> bool:
        world = self.world
        return world.place in story.places and (not world.ending or world.ending in story.endings)

    def messages(self) -> set[str]:
        """The ids of all whose text it needs."""
        told = {id_ for turn in self.sources.values() for id_ in (turn.said, *turn.replies)}
        return told | {quote.message for quote in self.world.foreground}


class Candidate(Part):
    """An envelope with its reply settled. It is a cache, and becomes state only through a turn."""

    key: str
    """Stands for the envelope and the text that it was made from."""
    envelope: Envelope
    warnings: tuple[str, ...] = ()
    diagnostics: tuple[str, ...] = ()
