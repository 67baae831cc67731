"""Settings: the environment, over `settings.toml` in the home folder, over defaults."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from platformdirs import user_data_path
from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator

from greenroom.engine.http_gates import GateSettings
from greenroom.engine.validation import explain
from greenroom.errors import SetupError
from greenroom.models.builtin import BuiltinSettings
from greenroom.models.endpoint import Endpoint
from greenroom.models.model import Recovery
from greenroom.prompt.budget import DEFAULT_BUDGET_TOKENS
from greenroom.search.settings import EmbedderSettings

SETTINGS_FILE = "settings.toml"
DATABASE_FILE = "greenroom.db"
USUAL_TIER = "standard"
_BESIDE_THE_ACTOR = ("helper_model", "fallback_model")

VARIABLES = {
    "GREENROOM_DATABASE_URL": ("database_url",),
    "GREENROOM_TOKEN": ("token",),
    "GREENROOM_ALLOWED_HOSTS": ("allowed_hosts",),
    "GREENROOM_ALLOWED_ORIGINS": ("allowed_origins",),
    "GREENROOM_MODEL_URL": ("model", "url"),
    "GREENROOM_MODEL_KEY": ("model", "key"),
    "GREENROOM_MODEL_PROVIDER": ("model", "provider"),
    "GREENROOM_MODEL": ("model", "name"),
    "GREENROOM_HELPER_MODEL": ("helper_model", "name"),
    "GREENROOM_CONTEXT_TOKENS": ("model", "context_tokens"),
    "GREENROOM_REPLY_TOKENS": ("reply_tokens",),
    "GREENROOM_BUDGET_TOKENS": ("budget_tokens",),
    "GREENROOM_DAILY_TOKENS": ("daily_tokens",),
    "GREENROOM_EMBEDDER": ("embedder", "model"),
    "GREENROOM_EMBEDDER_URL": ("embedder", "url"),
    "GREENROOM_EMBEDDER_KEY": ("embedder", "key"),
    "GREENROOM_SCENARIO": ("scenario",),
    "GREENROOM_CATCH_UP": ("catch_up",),
    "GREENROOM_DRAIN_SECONDS": ("drain_seconds",),
    "GREENROOM_DRAIN_NOTICE_SECONDS": ("drain_notice_seconds",),
    "GREENROOM_WORKER_TIMEOUT_SECONDS": ("worker_timeout_seconds",),
}


class Tier(BaseModel):
    """What each user of a tier may do. The server's owner has no limits."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    turns_per_minute: int | None = Field(default=60, ge=0)
    """Counted across all servers."""
    requests_per_minute: int | None = Field(default=3_000, ge=0)
    """Of any kind, counted by each server for itself."""
    daily_tokens: int | None = Field(default=None, ge=0)
    """Since midnight UTC, helpers' calls included."""


class Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", hide_input_in_errors=True, use_attribute_docstrings=True
    )

    home: Path
    """The folder for data and settings."""
    database_url: SecretStr | None = None
    """A PostgreSQL URL. SQLite in the home folder where unset."""
    token: SecretStr | None = None
    """The owner's API token. Generated and stored in the home folder where unset."""
    allowed_hosts: tuple[str, ...] = ()
    """Host names that the server answers to, beyond localhost and IP addresses."""
    allowed_origins: tuple[str, ...] = ()
    """Sites whose pages may call `/v1`, such as "https://chat.example"."""

    model: Endpoint = Endpoint()
    """The Actor's model. The built-in one where it has no `url` or `provider`."""
    helper_model: Endpoint | None = None
    """The helpers' model. With only a `name`, it is on the Actor's server."""
    fallback_model: Endpoint | None = None
    """Takes over when the Actor's model fails."""
    recovery: Recovery = Recovery()
    """Retries and deadlines."""
    builtin: BuiltinSettings = BuiltinSettings()
    """The built-in model."""
    embedder: EmbedderSettings = EmbedderSettings()
    """The model that lets search go by meaning."""

    reply_tokens: int | None = Field(default=None, gt=0)
    """The reply's allowance. Where unset, 700, or a quarter of a small window."""
    budget_tokens: int = Field(default=DEFAULT_BUDGET_TOKENS, ge=512)
    """Prompt and reply together stay within this, however large the window is."""
    daily_tokens: int | None = Field(default=None, ge=0)
    """No model is called once all users together have spent this many since midnight UTC."""
    backfill_calls: int = Field(default=16, ge=0)
    """The helper calls that an imported chat may spend on its past without confirmation."""
    settle_seconds: float = Field(default=3, ge=0)
    """How long a reply stays selected before helpers start on it."""
    scenario: str = "agentic-worldbook"
    """For new chats."""
    gates: GateSettings = GateSettings()
    """Moderation over HTTP."""
    tiers: dict[str, Tier] = {}
    """By name. New users are in "standard"."""

    catch_up: Literal["auto", "server", "workers"] = "auto"
    """Where background work runs on PostgreSQL. With "auto", in workers while any is alive."""
    worker_timeout_seconds: float = Field(default=30, ge=1)
    """A worker that has been silent this long is dead, and its jobs are taken over."""
    drain_seconds: float = Field(default=20, ge=0)
    """How long a process that is told to stop lets replies and jobs in progress go on."""
    drain_notice_seconds: float = Field(default=0, ge=0)
    """How long before that it goes on serving while `/ready` fails, for a load balancer."""

    def tier(self, name: str) -> Tier:
        """A tier that has been taken out of the settings is read as the usual one."""
        return self.tiers.get(name) or self.tiers.get(USUAL_TIER) or Tier()

    @property
    def database(self) -> Path | str:
        """The SQLite file, or PostgreSQL's URL."""
        url = self.database_url
        return url.get_secret_value() if url else self.home / DATABASE_FILE

    @field_validator("allowed_hosts", "allowed_origins", mode="before")
    @classmethod
    def _comma_separated(cls, value: Any) -> Any:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("allowed_origins")
    @classmethod
    def _as_browsers_spell_them(cls, origins: tuple[str, ...]) -> tuple[str, ...]:
        spelt = tuple(origin.strip().rstrip("/").lower() for origin in origins)
        if not all(re.fullmatch(r"[a-z][a-z0-9+.-]*://[^/*\s]+", origin) for origin in spelt):
            raise ValueError("name each site in full and with no path, as https://chat.example")
        return spelt

    @classmethod
    def load(
        cls, home: Path | str | None = None, environment: Mapping[str, str] = os.environ
    ) -> Settings:
        folder = Path(home or environment.get("GREENROOM_HOME") or _usual_home()).expanduser()
        values = _read_file(folder / SETTINGS_FILE)
        given = {name: value for name in VARIABLES if (value := environment.get(name, "").strip())}
        _forget_other_servers(values, given)
        for name, value in given.items():
            *table, key = VARIABLES[name]
            (values.setdefault(table[0], {}) if table else values)[key] = value
        try:
            return cls.model_validate({**values, "home": folder})
        except ValidationError as error:
            names = {".".join(VARIABLES[name]): name for name in given}
            raise SetupError(
                f"A setting is wrong: {explain(error, names)}. Correct it in the environment or "
                f"in {folder / SETTINGS_FILE}."
            ) from None


def _usual_home() -> Path:
    return user_data_path("greenroom", appauthor=False)


def _read_file(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise SetupError(f"{path} cannot be read: {error}. Save it as UTF-8 TOML.") from None
    for table, key in (("model", "name"), ("helper_model", "name"), ("embedder", "model")):
        if isinstance(values.get(table), str):
            values[table] = {key: values[table]}
        elif not isinstance(values.get(table, {}), dict):
            raise SetupError(f"In {path}, {table} must be a table: [{table}].")
    return values


def _forget_other_servers(values: dict[str, Any], given: Mapping[str, str]) -> None:
    """A key that the file holds for one server must not go to the one in the environment."""
    for variable, value in given.items():
        match VARIABLES[variable]:
            case (table, "url" | "provider" as field) if _names_a_server(values.get(table)):
                if values[table].get(field) == value:
                    continue
                del values[table]
                for other in _BESIDE_THE_ACTOR if table == "model" else ():
                    if isinstance(values.get(other), dict) and not _names_a_server(values[other]):
                        values[other].pop("key", None)


def _names_a_server(table: dict[str, Any] | None) -> bool:
    return bool(table and table.keys() & {"url", "provider"})
