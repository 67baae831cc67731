"""What an author writes. Play never changes it."""

from collections import Counter
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

from greenroom.cards.card import Card, Greeting, Label, Name
from greenroom.cards.language import detect_language
from greenroom.story.fields import (
    Conditions,
    Effects,
    Few,
    Id,
    Ids,
    Minutes,
    Prose,
    Table,
    TimeOfDay,
    Words,
)
from greenroom.story.mentions import Mentions

MARKER = "greenroom_story"
PLANNED = "planned--"
"""How the ids of objectives begin that a helper wrote."""
MAX_BACKGROUND = 100_000


Kind = Literal["setup", "complication", "reveal", "reward", "quiet"]
Phase = Literal["opening", "rising", "climax", "resolution"]
Scope = Literal["main", "side"]


def _exits(exits: Any) -> Any:
    if not isinstance(exits, list | tuple):
        return exits
    return [{"to": way} if isinstance(way, str) else way for way in exits]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class Result(Part):
    tell: Prose = ""
    """What the Actor is given to narrate."""
    then: Effects = ()


class Event(Result):
    """Happens once, as soon as its conditions hold."""

    when: Conditions


class Detail(Part):
    """A part of a description that is there only while its conditions hold."""

    when: Conditions
    text: Prose


class Exit(Part):
    """A way out, in one direction."""

    to: Id
    label: Label = ""
    """The choice's text, in the player's voice."""
    when: Conditions = ()
    """Until these hold, nobody is told that the way exists."""
    needs: Conditions = ()
    """The lock."""
    locked: Prose = ""
    """What stops the player while `needs` does not hold."""
    minutes: Minutes | None = None


class Place(Part):
    name: Name
    description: Prose = ""
    details: Few[Detail] = ()
    exits: Annotated[
        Few[Exit], BeforeValidator(_exits, json_schema_input_type=list[str | Exit])
    ] = ()


class Testimony(Part):
    """What one of the cast answers on one topic."""

    topic: Name
    """It completes "I ask NAME about ..."."""
    label: Label = ""
    says: Prose
    honest: bool = True
    """Only the author is told."""
    when: Conditions = ()
    """When the topic can be raised at all."""
    needs: Conditions = ()
    """What unlocks `says`."""
    evasion: Prose = ""
    """The answer until then."""
    then: Effects = ()


class Posting(Part):
    when: Conditions
    place: Id


class Member(Part):
    """One of the cast: a card, and a place in the world."""

    name: Name
    aliases: Words = ()
    description: Prose = ""
    personality: Prose = ""
    examples: Prose = ""
    """A line or two in their voice."""
    details: Few[Detail] = ()
    secret: Prose = ""
    """The author's note. It never surfaces."""
    place: Id | None = None
    follows: bool = False
    """They go wherever the player goes."""
    schedule: Few[Posting] = ()
    """The last posting whose conditions hold replaces `place`."""
    testimony: Table[Testimony] = {}


class Item(Part):
    name: Name
    aliases: Words = ()
    description: Prose = ""
    holder: Id | None = None
    """A place, one of the cast, or "player". Without one, only an effect brings it into play."""
    when: Conditions = ()
    """Until these hold it is out of sight, unless the player has it."""
    guarded: bool = False
    """It changes hands only by an effect, never because a reply says so."""
    then: Effects = ()
    """When the player first gets it."""


class Clue(Part):
    text: Prose
    when: Conditions | None = None
    """It is learned by itself once these hold, as a deduction is."""
    needs: Conditions = ()
    """A gate: nothing teaches it before these hold."""
    vital: bool = False
    """The story must not hide it behind a single roll."""


class Chime(Result):
    at: int = Field(ge=1, le=1_000)


class Clock(Result):
    """Its own `tell` and `then` fire when it is full."""

    name: Name
    size: int = Field(ge=1, le=1_000)
    every_minutes: int | None = Field(default=None, ge=1, le=100_000)
    """It ticks with story time. Without this, only effects tick it."""
    runs: Conditions = ()
    """Time counts only while these hold."""
    when: Conditions = ()
    """When the player can see it."""
    hidden: bool = False
    """The player never sees it."""
    chimes: Few[Chime] = ()


class Move(Part):
    when: Conditions
    then: Effects


class Undercurrent(Part):
    """Something that goes on off stage: hidden, then hinted, then revealed."""

    secret: Prose
    hint: Prose = ""
    hint_when: Conditions | None = None
    reveal_when: Conditions | None = None
    moves: Few[Move] = ()
    """Its steps off stage, in order. Nobody is told of them."""
    then: Effects = ()
    """When it is revealed."""


class Bonus(Part):
    when: Conditions
    add: int = Field(ge=-100, le=100)
    reason: Name


class Check(Part):
    """Passed when the dice and bonuses come to `difficulty` or more."""

    name: Name
    dice: Annotated[str, StringConstraints(pattern=r"^[1-9][0-9]?d([2-9]|[1-9][0-9]|100)$")] = "2d6"
    difficulty: int = Field(default=7, ge=-1_000, le=10_000)
    bonuses: Few[Bonus] = ()
    retry: bool = False
    """It may be tried again after a failure."""
    failure: Result = Result()


class Action(Result):
    """Something that the player can do. With a check, `tell` and `then` are its success."""

    label: Name
    """The choice's text, in the player's voice."""
    when: Conditions = ()
    """When it is on offer."""
    needs: Conditions = ()
    locked: Prose = ""
    """What stops the player while `needs` does not hold."""
    check: Check | None = None
    repeat: bool = False
    keys: Words = ()
    """Free text means this action only if it has one of these words. For fateful actions."""
    minutes: Minutes | None = None


class Truth(Part):
    """No plan may contradict it."""

    text: Prose
    secret: bool = False
    """Only the judge of plans reads it, which answers yes or no."""


class KeyTest(Part):
    """Looks for keys in the last two messages, and in the names of the place and of those there."""

    keys: Words
    found: Literal["any", "all", "none", "not_all"] = "any"
    """How many of them must be there."""

    def passes(self, text: str) -> bool:
        named = len(Mentions([[key] for key in self.keys]).find(text))
        some, every = named > 0, named == len(self.keys)
        return {"any": some, "all": every, "none": not some, "not_all": not every}[self.found]


class Lore(Part):
    """One entry of the background. A place, one of the cast or a mention brings it on stage."""

    title: Label = ""
    text: Prose
    keys: Words = ()
    places: Ids = ()
    cast: Ids = ()
    constant: bool = False
    when: Conditions = ()
    """It is hidden until these hold."""
    key_tests: Few[KeyTest] = ()
    """It stays off stage unless all of these pass."""

    @property
    def is_always_there(self) -> bool:
        return self.constant and not (self.when or self.key_tests)


class Goal(Part):
    """A line in the player's list of things to do."""

    text: Prose
    when: Conditions = ()
    done_when: Conditions | None = None
    failed_when: Conditions | None = None


class Direction(Part):
    """Where the plot is heading. The Actor reads it while its conditions hold."""

    text: Prose
    scope: Scope = "main"
    when: Conditions = ()
    locked: bool = False
    """No rebranch rewrites it."""


class Objective(Part):
    """A beat that can be dealt to the Actor."""

    task: Prose
    """What the Actor should try to bring about."""
    outcome: Prose
    """One plain statement, which the kept text must show to be true."""
    kind: Kind = "setup"
    scope: Scope = "side"
    after: Ids = ()
    """Objectives that must be done first. A reward needs its setup here."""
    when: Conditions = ()
    phases: tuple[Phase, ...] = ()
    """The phases that it may be dealt in; any, where empty."""
    weight: int = Field(default=1, ge=0, le=100)
    then: Effects = ()


class Ending(Part):
    name: Name
    when: Conditions
    text: Prose


class Phrases(Part):
    """The texts of the choices that code makes. English and Chinese are built in."""

    go: Label = ""
    """With {place} in it."""
    take: Label = ""
    """With {item} in it."""
    ask: Label = ""
    """With {name} and {topic} in it."""
    look: Label = ""
    wait: Label = ""


class Story(Part):
    """A Greenroom story."""

    greenroom_story: Literal[1]
    """Marks the file as a story, and gives the format's version."""
    name: Name
    language: Label = ""
    """An ISO 639-1 code. It is detected where unset."""
    notes: Prose = ""
    """For the player, before they begin. No model reads it."""
    premise: Prose = ""
    """What the Actor and the player both know from the start."""
    style: Prose = ""
    """How the Actor should tell it."""
    opening: Greeting = ""
    card: Card | None = None
    """Who the Actor plays. Without it, a narrator."""
    player_name: Name = "{{user}}"
    start: Id
    start_time: TimeOfDay = "09:00"
    minutes_per_turn: Minutes = 5
    improvised_difficulty: int = Field(default=7, ge=2, le=12)
    """For 2d6 on a risky deed that no action covers. With 2, none fails."""
    improvise: bool = True
    """A helper plans new objectives whenever none of the authored ones can be dealt."""
    phrases: Phrases = Phrases()
    truths: Few[Truth] = ()
    places: Table[Place]
    cast: Table[Member] = {}
    items: Table[Item] = {}
    clues: Table[Clue] = {}
    clocks: Table[Clock] = {}
    undercurrents: Table[Undercurrent] = {}
    actions: Table[Action] = {}
    events: Table[Event] = {}
    goals: Table[Goal] = {}
    directions: Table[Direction] = {}
    objectives: Table[Objective] = {}
    phases: dict[Phase, Conditions] = {}
    """When each phase begins. Without any, phases follow the objectives that are done."""
    endings: Table[Ending] = {}
    """The first whose conditions hold ends the story."""
    background: tuple[Lore, ...] = Field(default=(), max_length=MAX_BACKGROUND)

    @model_validator(mode="after")
    def _testimony_has_its_own_ids(self) -> Story:
        ids = Counter(id_ for member in self.cast.values() for id_ in member.testimony)
        for id_, count in ids.items():
            if count > 1:
                raise ValueError(f"cast: two of them have testimony {id_!r}. Rename one")
        return self

    @cached_property
    def testimony(self) -> dict[str, tuple[str, Testimony]]:
        """By id, with the id of who gives it."""
        return {
            id_: (who, testimony)
            for who, member in self.cast.items()
            for id_, testimony in member.testimony.items()
        }

    @cached_property
    def language_code(self) -> str:
        card = self.card or Card(name=self.name)
        sample = " ".join([self.opening, *card.greetings[:1], self.premise, card.description])
        return self.language.lower() or detect_language(sample) or "en"

    @cached_property
    def lore_keys(self) -> Mentions:
        return Mentions([lore.keys for lore in self.background])

    @cached_property
    def lore_by_setting(self) -> dict[str, list[int]]:
        """Indexes of the background, by the id of a place or one of the cast; "" for constants."""
        found: dict[str, list[int]] = {}
        for index, lore in enumerate(self.background):
            for id_ in (*lore.places, *lore.cast, *[""] * lore.constant):
                found.setdefault(id_, []).append(index)
        return found
