"""Asks a server what it is, which model it has, and how large that model's window is."""

import asyncio
import json
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import quote

from greenroom.errors import KeyRefused, ModelUnreachable, ProviderError, SetupError
from greenroom.models.endpoint import Endpoint
from greenroom.models.remote.address import Address
from greenroom.models.remote.connection import Connection
from greenroom.models.remote.profiles import GENERIC, Lookup, Profile, load_profile, profile_names
from greenroom.transcript.text import storable

_SECONDS_FOR_A_LOOKUP = 4
_NAMES_SHOWN = 8


@dataclass(frozen=True, slots=True)
class Discovered:
    name: str
    window: int | None
    profile: Profile
    settled: bool
    """False where the server could not say yet, so that it is worth asking again."""


class Survey:
    """One round of lookups. It asks each route once, and a failure gives no values."""

    def __init__(self, connection: Connection, address: Address) -> None:
        self._connection = connection
        self._address = address
        self._answers: dict[str, Any] = {}
        self.failures: list[ProviderError] = []

    @property
    def server_is_down(self) -> bool:
        refused = [error for error in self.failures if type(error) is ModelUnreachable]
        return len(refused) >= len(self._answers) > 0

    async def values(self, lookup: Lookup, name: str = "", text: str = "") -> list[Any]:
        route = lookup.route.replace("{name}", quote(name, safe=""))
        fill = {"{name}": name, "{text}": text}
        body = lookup.body and {
            key: fill.get(value, value) if isinstance(value, str) else value
            for key, value in lookup.body.items()
        }
        asked = json.dumps([route, body])
        if asked not in self._answers:
            self._answers[asked] = await self._fetch(route, body)
        return list(_follow(self._answers[asked], lookup.path.split("/"), name))

    async def _fetch(self, route: str, body: Any) -> Any:
        try:
            async with asyncio.timeout(_SECONDS_FOR_A_LOOKUP):
                return await self._connection.fetch(route, body)
        except TimeoutError:
            message = (
                f"The model server at {self._address.origin} did not answer in "
                f"{_SECONDS_FOR_A_LOOKUP} seconds. Check that it is running, and check "
                "GREENROOM_MODEL_URL."
            )
            self.failures.append(_NoAnswer(message))
        except ProviderError as error:
            self.failures.append(error)
        return None


class _NoAnswer(ModelUnreachable):
    """A server that ignores a lookup may still answer a chat request."""


async def discover(survey: Survey, endpoint: Endpoint, provider: str | None) -> Discovered:
    """`provider` is the profile's name, where the settings or the host tell it."""
    known = provider or await _recognise(survey)
    provider = known or GENERIC
    name = endpoint.name or await _only_name(survey, load_profile(provider, "", endpoint.profile))
    profile = load_profile(provider, name, endpoint.profile)
    window = endpoint.context_tokens or await _window(survey, profile, name)
    if window is None and survey.server_is_down:
        raise survey.failures[0]
    told = window is not None or not profile.window_at
    busy = any(e.retryable or isinstance(e, ModelUnreachable) for e in survey.failures)
    # A local server may not know the window until it has loaded the model.
    settled = bool(known and told) or not (busy or profile.local)
    return Discovered(name, window or profile.window, profile, settled)


async def _recognise(survey: Survey) -> str | None:
    signatures = {name: s for name in profile_names() if (s := load_profile(name).signature)}
    answers = await asyncio.gather(*map(survey.values, signatures.values()))
    return next((name for name, found in zip(signatures, answers, strict=True) if found), None)


async def _only_name(survey: Survey, profile: Profile) -> str:
    names = [
        storable(name) for name in await survey.values(profile.names_at) if isinstance(name, str)
    ]
    if len(names) == 1:
        return names[0]
    if names:
        more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
        raise SetupError(
            f"The model server has {len(names)} models. Set GREENROOM_MODEL to one of them: "
            f"{', '.join(names[:_NAMES_SHOWN])}{more}."
        )
    for error in survey.failures:
        if error.retryable or isinstance(error, KeyRefused | ModelUnreachable):
            raise error
    raise SetupError(
        "The model server lists no model. Load one there, or set GREENROOM_MODEL to its name, and "
        "check that GREENROOM_MODEL_URL is the API's base URL."
    )


async def _window(survey: Survey, profile: Profile, name: str) -> int | None:
    for lookup in profile.window_at:
        for value in await survey.values(lookup, name):
            if type(value) is int and value > 0:
                return min(value, profile.max_window or value)
    return None


def _follow(value: Any, steps: list[str], name: str) -> Iterator[Any]:
    if not steps:
        if value is not None:
            yield value
        return
    step, inner = steps[0], []
    if isinstance(value, dict):
        inner = [item for key, item in value.items() if fnmatchcase(key, step)]
    elif isinstance(value, list) and step == "*":
        inner = value
    elif isinstance(value, list) and step.startswith("["):
        inner = [item for item in value if isinstance(item, dict) and item.get(step[1:-1]) == name]
    for item in inner:
        yield from _follow(item, steps[1:], name)
