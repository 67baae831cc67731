"""A worldbook as its author wrote it. Play never changes it."""

from collections import Counter
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from greenroom.cards import card

MAX_ENTRIES = 100_000
MAX_ENTRY_CHARACTERS = 500_000
MAX_KEYS = 2_000
MAX_SCAN_DEPTH = 1_000
MAX_UID = 2**53 - 1
"""The largest integer that JavaScript, and so every other lorebook tool, holds exactly."""

Logic = Literal["and_any", "not_all", "not_any", "and_all"]
Position = Literal[
    "before_char",
    "after_char",
    "note_top",
    "note_bottom",
    "depth",
    "before_examples",
    "after_examples",
    "outlet",
]
Role = Literal["system", "user", "assistant"]
Trigger = Literal["normal", "continue", "impersonate", "swipe", "regenerate", "quiet"]
CardText = Literal[
    "persona", "description", "personality", "depth_prompt", "scenario", "creator_notes"
]

Label = Annotated[str, Field(max_length=1_000)]
Labels = Annotated[tuple[Label, ...], Field(max_length=1_000)]
Keys = Annotated[tuple[Annotated[str, Field(max_length=10_000)], ...], Field(max_length=MAX_KEYS)]
Text = Annotated[str, Field(max_length=MAX_ENTRY_CHARACTERS)]
Count = Annotated[int, Field(ge=0, le=1_000_000_000)]
ScanDepth = Annotated[int, Field(ge=0, le=MAX_SCAN_DEPTH)]
Rank = Annotated[int | float, Field(ge=-MAX_UID, le=MAX_UID)]
Extra = Annotated[card.Extra, Field(max_length=1_000)]


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class When(_Value):
    """Conditions on the scene. Each one given must hold, and none holds while it is unknown."""

    places: Labels = ()
    """The scene is at one of these."""
    present: Labels = ()
    """All of these are there."""
    absent: Labels = ()
    """None of these is there."""
    facts: Annotated[dict[Label, Label], Field(max_length=100)] = Field(default_factory=dict)
    """Each named fact has this value."""


class CharacterFilter(_Value):
    """Keeps an entry to some characters or, with `exclude`, from them."""

    names: Labels = ()
    tags: Labels = ()
    exclude: bool = False


class Entry(_Value):
    """One piece of lore. A setting left at None follows the book, then `LoreSettings`."""

    uid: Annotated[int, Field(ge=0, le=MAX_UID)]
    title: Text = ""
    content: Text = ""
    enabled: bool = True

    constant: bool = False
    keys: Keys = ()
    """Plain text, or a JavaScript regular expression written `/like this/i`."""
    secondary_keys: Keys = ()
    use_secondary_keys: bool = True
    logic: Logic = "and_any"
    semantic: bool = False
    """May also fire when the chat is close to it in meaning."""
    when: When | None = None
    """With no keys, the entry fires whenever these conditions hold."""
    triggers: Annotated[tuple[Trigger, ...], Field(max_length=20)] = ()
    """The kinds of turn that it may fire on. Empty means all."""
    character_filter: CharacterFilter | None = None
    probability: Annotated[int | float, Field(ge=0, le=100)] = 100
    use_probability: bool = True

    scan_depth: ScanDepth | None = None
    case_sensitive: bool | None = None
    whole_words: bool | None = None
    also_scan: Annotated[tuple[CardText, ...], Field(max_length=20)] = ()

    exclude_recursion: bool = False
    """Other entries' text cannot fire it."""
    prevent_recursion: bool = False
    """Its text fires no other entry."""
    delay_until_recursion: Count = 0
    """Above 0, it fires only during recursion, once lower levels have run dry."""

    groups: Labels = ()
    """One entry of each inclusion group fires."""
    group_override: bool = False
    group_weight: Annotated[int | float, Field(ge=0, le=MAX_UID)] = 100
    group_scoring: bool | None = None

    sticky: Count = 0
    """Messages for which it stays after firing."""
    cooldown: Count = 0
    """Messages for which it then cannot fire."""
    delay: Count = 0
    """Messages that the chat needs before it can fire."""

    order: Rank = 100
    """Higher comes later in the prompt, and is dropped last."""
    priority: Rank | None = None
    """Stands in for `order` when the budget drops entries."""
    ignore_budget: bool = False
    position: Position = "before_char"
    depth: Count = 4
    role: Role = "system"
    outlet: Label = ""

    extra: Extra = Field(default_factory=dict)
    """Fields of an imported file that mean nothing here. An export puts them back."""


class Book(_Value):
    name: Label = ""
    description: Text = ""
    entries: Annotated[tuple[Entry, ...], Field(max_length=MAX_ENTRIES)] = ()
    scan_depth: ScanDepth | None = None
    recursive: bool | None = None
    """Whether other entries' text can fire this book's entries."""
    v3_decorators: bool = True
    """Off, only `@@activate` and `@@dont_activate` are run, as in SillyTavern."""
    extra: Extra = Field(default_factory=dict)

    @field_validator("entries")
    @classmethod
    def _uids_are_unique(cls, entries: tuple[Entry, ...]) -> tuple[Entry, ...]:
        for uid, uses in Counter(entry.uid for entry in entries).most_common(1):
            if uses > 1:
                raise ValueError(f"{uses} entries have the uid {uid}: give each its own")
        return entries


class LoreSettings(_Value):
    """How every book of a chat is scanned. The scan's defaults are SillyTavern's."""

    scan_depth: ScanDepth = 2
    include_names: bool = True
    case_sensitive: bool = False
    whole_words: bool = True
    recursive: bool = True
    max_recursion_steps: Count = 0
    """Counts the first scan too. 0 is no limit."""
    min_activations: Count = 0
    """Scan older messages, one at a time, until this many entries have fired."""
    min_activations_max_depth: ScanDepth = 0
    """0 stands for 100 messages."""
    group_scoring: bool = False
    budget_share: Annotated[float, Field(ge=0, le=1)] = 0.25
    budget_cap: Count = 0
    """In tokens. 0 is no cap."""
    semantic_threshold: Annotated[float, Field(ge=0, le=1)] = 0.4
    """The least cosine between the newest message and an entry that opted in."""
    semantic_hits: Annotated[int, Field(ge=0, le=20)] = 3
    """The most entries that fire by meaning in one turn."""
    placement: Literal["tail", "authored"] = "tail"

    def budget(self, prompt_tokens: int) -> int:
        """The tokens that lore may take of a prompt of this size."""
        share = round(prompt_tokens * self.budget_share)
        return min(share, self.budget_cap) if self.budget_cap else share
