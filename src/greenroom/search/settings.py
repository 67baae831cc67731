"""Choosing an embedder."""

from pydantic import BaseModel, ConfigDict, Field, SecretStr

from greenroom.search.embedder import Embedder
from greenroom.search.endpoint_model import EndpointModel
from greenroom.search.onnx_model import OnnxModel


class EmbedderSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    model: str = Field(default="Xenova/all-MiniLM-L6-v2", min_length=1)
    """A Hugging Face repository or folder with ONNX weights, a model at `url`, or `none`."""
    url: str | None = None
    """An OpenAI-compatible base URL, ending in `/v1`."""
    key: SecretStr | None = None
    english_only: bool | None = None
    """Where unset, judged by the model's vocabulary, or by its name at an endpoint."""
    query_prefix: str | None = None
    document_prefix: str | None = None
    """The prefixes default to the prompts in the model's own configuration."""


def load_embedder(settings: EmbedderSettings) -> Embedder | None:
    """Returns at once. Nothing is imported, read or fetched before `Embedder.start`."""
    name = settings.model.strip()
    if name.lower() == "none":
        return None
    if settings.url:
        return Embedder(
            EndpointModel(
                settings.url,
                name,
                settings.key.get_secret_value() if settings.key else None,
                english_only=settings.english_only,
                query_prefix=settings.query_prefix,
                document_prefix=settings.document_prefix,
            ),
            endpoint=name,
        )
    return Embedder(
        OnnxModel(
            name,
            english_only=settings.english_only,
            query_prefix=settings.query_prefix,
            document_prefix=settings.document_prefix,
        )
    )
