"""A scenario's `[memory]` table."""

from collections.abc import Callable
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, HttpUrl, SecretStr, model_validator

Source = Literal["diary", "table", "search"]
Event = dict[str, Any]
OWNER_TIER = "owner"


class _Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, hide_input_in_errors=True
    )


class DiaryTier(_Settings):
    """The diary's terms for one kind of subscriber. A round is a message and its reply."""

    enabled: bool = True
    min_rounds: int = Field(default=20, ge=2)
    """No entry is written in a shorter chat."""
    first_rounds: int = Field(default=20, ge=2)
    recurring_rounds: int = Field(default=10, ge=1, le=200)
    free_rounds_per_diary: int = Field(default=10, ge=0)
    """The quota: one entry is earned for this many rounds. 0 lifts it."""
    cooldown_seconds: float = Field(default=0, ge=0)

    @property
    def opens_at(self) -> int:
        """Of `min_rounds` and `first_rounds`, one that was set wins over one that was not."""
        given = self.model_fields_set & {"min_rounds", "first_rounds"}
        return int(max((getattr(self, name) for name in given), default=self.first_rounds))


class DiarySettings(_Settings):
    wording: Literal["auto", "helper", "story"] = "auto"
    """An entry holds the helper's notes, or the story's sentences that they point at.

    "auto" quotes the story where the helper is a local model.
    """
    tiers: dict[str, DiaryTier] = {}
    """By name. A tier that is not listed has the defaults."""

    def tier(self, name: str) -> DiaryTier:
        tier = self.tiers.get(name, DiaryTier())
        if name == OWNER_TIER and "free_rounds_per_diary" not in tier.model_fields_set:
            return tier.model_copy(update={"free_rounds_per_diary": 0})
        return tier


class Sheet(_Settings):
    name: str = Field(min_length=1, max_length=60)
    columns: tuple[str, ...] = Field(min_length=1, max_length=20)


# Numbered as the community's edit syntax numbers them, so that cards written for it work.
USUAL_SHEETS = (
    Sheet(name="Time and place", columns=("date", "time", "place", "present")),
    Sheet(
        name="Characters",
        columns=("name", "looks", "nature", "job", "hobbies", "likes", "home", "other"),
    ),
    Sheet(name="Relations", columns=("name", "relation", "attitude", "affection")),
    Sheet(name="Tasks and promises", columns=("who", "task", "place", "due")),
    Sheet(name="Key events", columns=("who", "event", "date", "place", "mood")),
    Sheet(name="Key items", columns=("owner", "description", "name", "importance")),
)


class TableSettings(_Settings):
    writer: Literal["actor", "helper", "off"] = "off"
    """Who is asked for edits. Those that the Actor writes unasked are applied in every case."""
    every_rounds: int = Field(default=5, ge=1, le=50)
    """How many rounds the helper reads at a time."""
    sheets: tuple[Sheet, ...] = Field(default=USUAL_SHEETS, min_length=1, max_length=30)

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        for names in ([s.name for s in self.sheets], *(s.columns for s in self.sheets)):
            if len({name.casefold() for name in names}) < len(names):
                raise ValueError(f"{', '.join(names)} repeats a name. Give each its own.")
        return self


class Endpoint(_Settings):
    url: HttpUrl
    key: SecretStr | None = None
    """Sent as a bearer token."""

    @model_validator(mode="after")
    def _key_has_one_place(self) -> Self:
        if self.url.username or self.url.password:
            raise ValueError("The URL holds a password. Take it out, and set `key`.")
        return self


Hook = Endpoint | Callable[[Event], Any]

_BUILTIN = frozenset({"sources", "diary", "table"})
_DEADLINES = frozenset({"recall_seconds", "delivery_seconds"})
_USED_BY = {
    "builtin": _BUILTIN,
    "hooks": _DEADLINES | {"before", "after"},
    "shadow": _DEADLINES | {"before", "after", "sources", "table"},
    "external": _DEADLINES | {"service"},
}


class MemorySettings(_Settings):
    runtime: Literal["builtin", "hooks", "shadow", "external"] = "builtin"
    share: float = Field(default=0.12, ge=0.01, le=0.4)
    """The most of the prompt's budget that memory takes, beyond what the player has pinned."""
    most_tokens: int = Field(default=1_400, ge=100)
    """Caps that share: the tail is paid for in full on every turn."""
    sources: tuple[Source, ...] = ("diary", "table", "search")
    diary: DiarySettings = DiarySettings()
    table: TableSettings = TableSettings()
    before: tuple[Hook, ...] = ()
    """Hooks that are asked for variables before each reply."""
    after: tuple[Hook, ...] = ()
    """Hooks that are given each kept exchange, and told when one is dropped."""
    service: Endpoint | None = None
    recall_seconds: float = Field(default=3, gt=0, le=60)
    """The longest that a turn waits for hooks or the service."""
    delivery_seconds: float = Field(default=30, gt=0, le=600)

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        fields = type(self).model_fields
        changed = {name for name in fields if getattr(self, name) != fields[name].default}
        for name in sorted(changed - _USED_BY[self.runtime] - {"runtime", "share", "most_tokens"}):
            users = " or ".join(f'"{r}"' for r, used in _USED_BY.items() if name in used)
            raise ValueError(
                f"The {self.runtime} runtime does not use `{name}`, and a scenario has one memory "
                f"runtime. Remove `{name}`, or set runtime = {users}."
            )
        for name in sorted((changed & {"diary", "table"}) - set(self.sources)):
            raise ValueError(f'`{name}` is set but switched off. Add "{name}" to `sources`.')
        if not self.sources:
            raise ValueError("`sources` is empty. List one, or remove the memory table.")
        if self.runtime == "hooks" and not (self.before or self.after):
            raise ValueError("The hooks runtime has no hook. List some in `before` or `after`.")
        if self.runtime == "shadow" and not self.before:
            raise ValueError("The shadow runtime has nothing to compare. List a hook in `before`.")
        if self.runtime == "external" and self.service is None:
            raise ValueError("The external runtime has no service. Set `service.url`.")
        return self
