"""Where a model is, as the user's settings give it."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator

from greenroom.models.provider import Provider


class Endpoint(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", str_strip_whitespace=True, hide_input_in_errors=True
    )

    provider: str | None = None
    """A profile's name. Where unset, it is recognised from the URL or from the server."""
    url: str | None = Field(default=None, repr=False)
    """The profile's default where unset. It may hold a key, so it is never shown whole."""
    key: SecretStr | None = None
    name: str | None = None
    """May be unset where the server has only one model."""
    context_tokens: int | None = Field(default=None, gt=0)
    """The window; asked of the server where unset."""
    reasoning: bool = False
    """Whether the model is asked to think before a reply. Helper calls never ask it to."""
    profile: dict[str, Any] = Field(default={}, repr=False)
    """Overrides of the profile's data."""

    @field_validator("provider", "url", "name")
    @classmethod
    def _blank_is_unset(cls, value: str | None) -> str | None:
        return value or None


def connect(endpoint: Endpoint) -> Provider:
    """Checks the settings, and raises `SetupError`. The server is first asked on first use."""
    from greenroom.models.remote.provider import RemoteProvider

    return RemoteProvider(endpoint)
