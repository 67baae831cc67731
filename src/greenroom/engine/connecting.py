"""From settings to the Actor's and the helpers' models."""

from dataclasses import dataclass

from greenroom.engine.settings import Settings
from greenroom.errors import SetupError
from greenroom.models.builtin import BuiltinModel
from greenroom.models.endpoint import Endpoint, connect
from greenroom.models.model import Model
from greenroom.models.provider import Provider


@dataclass(frozen=True, slots=True)
class Models:
    providers: dict[str, Provider]
    """By job: "actor", and "helper" and "fallback" where they differ from it."""
    actor: Model
    helper: Model

    @classmethod
    def of(
        cls, settings: Settings, actor: Provider | None = None, helper: Provider | None = None
    ) -> Models:
        providers = {"actor": actor or _provider(settings, settings.model)}
        if helper:
            providers["helper"] = helper
        elif settings.helper_model and not actor:
            endpoint = _beside(settings.model, settings.helper_model)
            if (endpoint.url, endpoint.provider, endpoint.name) != _identity(settings.model):
                providers["helper"] = _provider(settings, endpoint)
        if settings.fallback_model and not actor:
            endpoint = _beside(settings.model, settings.fallback_model)
            providers["fallback"] = _provider(settings, endpoint)
        main = Model(
            providers["actor"], fallback=providers.get("fallback"), recovery=settings.recovery
        )
        if "helper" not in providers:
            return cls(providers, main, main)
        return cls(providers, main, Model(providers["helper"], recovery=settings.recovery))

    async def close(self) -> None:
        for provider in self.providers.values():
            await provider.close()


def _identity(endpoint: Endpoint) -> tuple[str | None, ...]:
    return endpoint.url, endpoint.provider, endpoint.name


def _beside(actor: Endpoint, other: Endpoint) -> Endpoint:
    """A model that names no server is on the Actor's."""
    if other.url or other.provider:
        return other
    return actor.model_copy(update={name: getattr(other, name) for name in other.model_fields_set})


def _provider(settings: Settings, endpoint: Endpoint) -> Provider:
    if endpoint.url or endpoint.provider:
        return connect(endpoint)
    if endpoint.key:
        raise SetupError(
            "A model key is set, but no server to use it with. Set GREENROOM_MODEL_URL too, or "
            "unset GREENROOM_MODEL_KEY to use the built-in model."
        )
    builtin = settings.builtin.model_copy(
        update={"source": endpoint.name or settings.builtin.source}
    )
    return BuiltinModel(builtin, context_tokens=endpoint.context_tokens)
