"""A provider's quirks, as data. The values are in profiles.toml."""

import re
import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from greenroom.errors import SetupError
from greenroom.models.request import Samplers

GENERIC = "generic"


class Lookup(BaseModel):
    """Where a server tells a fact."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    route: str
    """Under the base URL; with a leading slash, under the base URL less its /v1."""
    path: str
    """Steps into the JSON: a key or glob, `*` for each item, `[key]` for this model's item."""
    body: dict[str, Any] | None = None
    """Makes it a POST. The values "{name}" and "{text}" are filled in."""


class Profile(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    api: Literal["openai", "anthropic", "ollama"] = "openai"
    url: str | None = None
    hosts: tuple[str, ...] = ()
    needs_key: bool = False
    local: bool = False

    signature: Lookup | None = None
    """An unknown server that answers this gets this profile."""
    names_at: Lookup = Lookup(route="models", path="data/*/id")
    window_at: tuple[Lookup, ...] = ()
    window: int | None = Field(default=None, gt=0)
    """Used where the server does not say."""
    max_window: int | None = Field(default=None, gt=0)
    tokenizer: Lookup | None = None

    limit_field: str = "max_tokens"
    samplers: tuple[str, ...] = tuple(Samplers.model_fields)
    rename: dict[str, str] = {}
    """The provider's names for samplers, where they differ from ours."""
    max_temperature: float = 5
    max_stops: int = Field(default=4, ge=0)
    logprobs: bool = True
    system_in_chat: bool = False
    """Whether a system message may come after the first."""
    body: dict[str, Any] = {}
    """Added to every chat request."""

    structured: Literal["schema", "closed_schema", "grammar", "json_object", "none"] = "schema"
    schema_in_prompt: bool = False
    """Also describe the schema in the prompt, since the server may ignore the field."""

    prefill: bool = False
    prefill_body: dict[str, Any] = {}

    cache_mark: dict[str, Any] = {}
    """Added to the content part that ends what the next request will repeat."""
    cache_reads_at_marks: bool = False
    """The cache is read only where the request has a mark, so earlier turns keep theirs."""
    cache_key_field: str | None = None
    keeps_prompts: bool = False
    """Its cache is free to fill, and outlasts calls with other prompts."""

    reasoning_on: dict[str, Any] = {}
    reasoning_off: dict[str, Any] = {}
    thinks: bool = False
    """It thinks even when it is asked not to."""
    thinking_tokens: int = Field(default=4096, ge=0)
    """Added to the output limit while it thinks, so that something is left for the answer."""
    samplers_while_thinking: bool = True


@cache
def _tables() -> dict[str, dict[str, Any]]:
    return tomllib.loads((files(__package__) / "profiles.toml").read_text(encoding="utf-8"))


def profile_names() -> list[str]:
    return list(_tables())


def profile_for_host(host: str) -> str | None:
    return next((name for name, table in _tables().items() if host in table.get("hosts", ())), None)


def load_profile(
    provider: str, model: str = "", overrides: Mapping[str, Any] | None = None
) -> Profile:
    """The provider's table, then each pattern that the model's name matches, then `overrides`."""
    table = next((t for name, t in _tables().items() if _bare(name) == _bare(provider)), None)
    if table is None:
        raise SetupError(
            f"There is no provider called {provider!r}. Use one of {', '.join(_tables())}, or "
            "leave it unset and give the URL."
        )
    fields = dict(table)
    for variant in fields.pop("models", ()):
        if re.search(variant["pattern"], model, re.IGNORECASE):
            fields.update({key: value for key, value in variant.items() if key != "pattern"})
    try:
        return Profile.model_validate({**fields, **(overrides or {})})
    except ValidationError as error:
        problem = error.errors()[0]
        raise SetupError(
            f"The model's profile setting {'.'.join(map(str, problem['loc']))} is wrong: "
            f"{problem['msg']}. The settings are {', '.join(Profile.model_fields)}."
        ) from None


def _bare(name: str) -> str:
    """So that "LM Studio" and "llama-cpp" are understood."""
    return re.sub(r"[\W_]", "", name).lower()
