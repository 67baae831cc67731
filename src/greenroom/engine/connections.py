"""Choosing a model from a page, with no file to edit. A stored key is used and never shown."""

import asyncio
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import tomlkit
from pydantic import BaseModel, ConfigDict, Field, SecretStr

from greenroom.engine.connecting import Models
from greenroom.engine.prices import Price, listed_price, read_prices, write_prices
from greenroom.engine.room import Greenroom
from greenroom.engine.settings import SETTINGS_FILE, VARIABLES, Settings
from greenroom.errors import Conflict, InvalidInput, SetupError
from greenroom.models.endpoint import Endpoint, connect
from greenroom.models.probe import Report, probe
from greenroom.models.remote.address import Address
from greenroom.models.remote.connection import Connection
from greenroom.models.remote.discovery import Survey
from greenroom.models.remote.profiles import (
    GENERIC,
    Lookup,
    Profile,
    load_profile,
    profile_for_host,
    profile_names,
)
from greenroom.transcript.text import storable

BUILTIN = "builtin"

_MODEL_TABLES = ("model", "helper_model", "fallback_model")
_SERVER_FIELDS = ("provider", "url", "key", "profile")
_WHOLE_ENTRIES = Lookup(route="models", path="data/*")


class ModelChoice(BaseModel):
    """What the player picks."""

    model_config = ConfigDict(
        extra="forbid",
        str_strip_whitespace=True,
        str_max_length=4_000,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
    )

    provider: str
    """A preset's name, or "builtin"."""
    url: str = ""
    """The preset's where empty."""
    key: SecretStr | None = None
    """Where unset, the stored key, if the server is the same as before."""
    model: str = ""
    helper_model: str = ""
    context_tokens: int | None = Field(default=None, gt=0)
    prices: dict[str, Price | None] = Field(default={}, max_length=10)
    """By model. Null forgets a price."""


@dataclass(frozen=True, slots=True)
class ProviderPreset:
    name: str
    url: str
    needs_key: bool
    local: bool


@dataclass(frozen=True, slots=True)
class Connected:
    provider: str
    url: str
    """Cut short where it holds a secret. Send it back as it is to keep it."""
    has_key: bool
    model: str
    helper_model: str
    context_tokens: int | None
    overridden: list[str]
    """Environment variables that win over what is saved here."""
    presets: list[ProviderPreset]


@dataclass(frozen=True, slots=True)
class ListedModel:
    name: str
    price: Price | None


class Connections:
    def __init__(self, room: Greenroom, environment: Mapping[str, str] = os.environ) -> None:
        self._room, self._environment = room, environment

    def current(self) -> Connected:
        actor, helper = self._room.settings.model, self._room.settings.helper_model
        profiles = {name: load_profile(name) for name in profile_names()}
        return Connected(
            provider=_preset_of(actor),
            url=_shown(actor),
            has_key=bool(actor.key),
            model=actor.name or "",
            helper_model=(helper and helper.name) or "",
            context_tokens=actor.context_tokens,
            overridden=self._overridden(),
            presets=[
                ProviderPreset(name, profile.url or "", profile.needs_key, profile.local)
                for name, profile in profiles.items()
            ],
        )

    async def models(self, choice: ModelChoice) -> list[ListedModel]:
        endpoint = self._remote(choice)
        profile = _profile(endpoint)
        address = Address(_url(endpoint), endpoint.key.get_secret_value() if endpoint.key else "")
        connection = Connection(address, profile.api)
        survey = Survey(connection, address)
        try:
            await connection.open()
            names = [name for name in await survey.values(profile.names_at) if type(name) is str]
            if survey.failures:
                raise survey.failures[0]
            has_entries = profile.names_at.route == _WHOLE_ENTRIES.route
            entries = await survey.values(_WHOLE_ENTRIES) if has_entries else []
        finally:
            await connection.close()
        prices = {str(e.get("id")): listed_price(e) for e in entries if isinstance(e, dict)}
        return [ListedModel(storable(name), prices.get(name)) for name in sorted(set(names))]

    async def test(self, choice: ModelChoice) -> list[Report]:
        """The Actor's model, then the helpers' where it is another. Nothing is saved."""
        settings = self._with(choice, self._remote(choice), fallback_model=None)
        models = Models.of(settings)
        try:
            async with self._room.billed() as log:
                return [await probe(provider, log) for provider in models.providers.values()]
        finally:
            await models.close()

    async def save(self, choice: ModelChoice) -> Connected:
        """Later turns use it at once. Replies in progress end where they are."""
        before = self._room.settings
        actor = self._endpoint(choice)
        wanted = self._with(choice, actor, fallback_model=_fallback(before, actor))
        self._refuse_what_is_overridden(before, wanted)
        await Models.of(wanted).close()
        await asyncio.to_thread(self._write, wanted, choice.prices)
        if wanted != before:
            await self._room.reconnect(wanted)
        return self.current()

    def _overridden(self) -> list[str]:
        return [
            name
            for name, (table, *_) in VARIABLES.items()
            if table in _MODEL_TABLES and self._environment.get(name, "").strip()
        ]

    def _refuse_what_is_overridden(self, before: Settings, wanted: Settings) -> None:
        """It would be undone at the next start, and might send the variable's key elsewhere."""
        for name in self._overridden():
            table, field = VARIABLES[name]
            old, new = (getattr(getattr(s, table), field, None) for s in (before, wanted))
            moved = field in _SERVER_FIELDS and not _same_server(before.model, wanted.model)
            if old != new or moved:
                raise Conflict(
                    f"{name} is set in the environment, which wins over this page. Unset it and "
                    "restart Greenroom, or change it there."
                )

    def _remote(self, choice: ModelChoice) -> Endpoint:
        if choice.provider == BUILTIN:
            raise InvalidInput("The built-in model has no server to ask. Choose a provider.")
        endpoint = self._endpoint(choice)
        connect(endpoint)  # Checks the address and the key, and opens nothing.
        return endpoint

    def _endpoint(self, choice: ModelChoice) -> Endpoint:
        stored = self._room.settings.model
        chosen = {"name": choice.model or None, "context_tokens": choice.context_tokens}
        typed_key = {} if choice.key is None else {"key": _key(choice.key)}
        if choice.provider == BUILTIN:
            return stored.model_copy(update=chosen) if _url(stored) == "" else Endpoint()
        url = choice.url or load_profile(choice.provider).url
        if not url:
            raise InvalidInput("Give the server's address, such as http://127.0.0.1:8080/v1.")
        if (choice.provider, url) == (_preset_of(stored), _shown(stored)):
            return stored.model_copy(update=chosen | typed_key)
        # With no provider named, the server is recognised and gets its own profile.
        provider = None if choice.provider == GENERIC else choice.provider
        return Endpoint.model_validate({"provider": provider, "url": url, **chosen, **typed_key})

    def _with(
        self, choice: ModelChoice, actor: Endpoint, fallback_model: Endpoint | None
    ) -> Settings:
        settings = self._room.settings
        helper = settings.helper_model
        unchanged = helper is not None and (helper.name or "") == choice.helper_model
        if not (helper and unchanged and (_url(helper) or _same_server(settings.model, actor))):
            helper = Endpoint(name=choice.helper_model) if choice.helper_model else None
        models = {"model": actor, "helper_model": helper, "fallback_model": fallback_model}
        return settings.model_copy(update=models)

    def _write(self, wanted: Settings, prices: Mapping[str, Price | None]) -> None:
        """Only what changed is touched, so comments stay and no variable's value is copied."""
        before, path = self._room.settings, wanted.home / SETTINGS_FILE
        try:
            document = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "")
            for table in _MODEL_TABLES:
                _update(document, table, getattr(before, table), getattr(wanted, table))
            known = {**read_prices(wanted.home), **prices}
            _replace_privately(path, tomlkit.dumps(document))
            write_prices(wanted.home, {name: price for name, price in known.items() if price})
        except (OSError, ValueError) as error:
            raise SetupError(
                f"{path} cannot be updated: {error}. Mend it, and save again."
            ) from None


def _update(
    document: tomlkit.TOMLDocument, name: str, old: Endpoint | None, new: Endpoint | None
) -> None:
    if old == new:
        return
    if new is None:
        document.pop(name, None)
        return
    if not isinstance(document.get(name), dict):
        document[name] = tomlkit.table()
        old = old and old.model_copy(update={"name": None})
    table = document[name]
    assert isinstance(table, dict)
    # What the file holds for one server must not stay for another, even if a variable hid it.
    moved = not _same_server(old or Endpoint(), new)
    for field, default in Endpoint():
        value = getattr(new, field)
        if value == getattr(old, field, default) and not (moved and field in _SERVER_FIELDS):
            continue
        if value == default:
            table.pop(field, None)
        else:
            table[field] = value.get_secret_value() if isinstance(value, SecretStr) else value


def _replace_privately(path: Path, text: str) -> None:
    """A temporary file is readable by its owner alone, and a crash leaves the old one whole."""
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=path.name)
    with os.fdopen(handle, "w", encoding="utf-8") as file:
        file.write(text)
    Path(draft).replace(path.resolve())


def _fallback(settings: Settings, actor: Endpoint) -> Endpoint | None:
    """One that shared the Actor's server stays there when the Actor moves, with its key."""
    fallback, old = settings.fallback_model, settings.model
    if fallback is None or _url(fallback) or _same_server(old, actor):
        return fallback
    own = {name: getattr(fallback, name) for name in fallback.model_fields_set}
    return old.model_copy(update=own) if _url(old) else None


def _key(typed: SecretStr) -> SecretStr | None:
    key = typed.get_secret_value().strip()
    return SecretStr(key) if key else None


def _same_server(one: Endpoint, other: Endpoint) -> bool:
    return (one.provider, one.url) == (other.provider, other.url)


def _url(endpoint: Endpoint) -> str:
    """Empty for the built-in model."""
    usual = load_profile(endpoint.provider, "", endpoint.profile).url if endpoint.provider else None
    return endpoint.url or usual or ""


def _profile(endpoint: Endpoint) -> Profile:
    return load_profile(_preset_of(endpoint), "", endpoint.profile)


def _preset_of(endpoint: Endpoint) -> str:
    if endpoint.provider:
        profile = load_profile(endpoint.provider)
        return next(name for name in profile_names() if load_profile(name) == profile)
    return (profile_for_host(Address(endpoint.url).host) or GENERIC) if endpoint.url else BUILTIN


def _shown(endpoint: Endpoint) -> str:
    if not (url := _url(endpoint)):
        return ""
    address = Address(url, endpoint.key.get_secret_value().strip() if endpoint.key else "")
    hides = address.url_holds_secrets or "@" in urlsplit(url).netloc
    return f"{address.origin}/…" if hides else url
