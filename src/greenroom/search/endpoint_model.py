"""An embedding model behind an OpenAI-compatible endpoint."""

import json
import re
from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np
from pydantic import BaseModel, FiniteFloat

from greenroom.errors import BadModelOutput, ModelUnreachable, ProviderError
from greenroom.search.arrays import Floats

if TYPE_CHECKING:
    from aiohttp import ClientSession

# An endpoint does not say what its model reads, so any other is taken to read English alone.
_MULTILINGUAL = re.compile(
    r"multilingual|text-embedding-(3|ada)|\bm3\b|qwen|gemini|gemma|labse|\bzh\b", re.IGNORECASE
)
_BATCH = 32
_QUERY_SECONDS = 3
_DOCUMENT_SECONDS = 120


class _Row(BaseModel):
    index: int = 0
    embedding: list[FiniteFloat]


class _Answer(BaseModel):
    data: list[_Row]


class EndpointModel:
    def __init__(
        self,
        url: str,
        model: str,
        key: str | None = None,
        *,
        english_only: bool | None = None,
        query_prefix: str | None = None,
        document_prefix: str | None = None,
    ) -> None:
        self.english_only = (
            not _MULTILINGUAL.search(model) if english_only is None else english_only
        )
        self.id = json.dumps(["endpoint", url, model, self.english_only, document_prefix])
        self._url, self._model = f"{url.rstrip('/')}/embeddings", model
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._query_prefix, self._document_prefix = query_prefix or "", document_prefix or ""
        self._session: ClientSession | None = None

    async def load(self) -> None:
        """A local server loads its model at the first request, which no turn should wait for."""
        await self._request(["Hello."], _DOCUMENT_SECONDS)

    async def embed(self, groups: Sequence[Sequence[str]], *, queries: bool) -> list[Floats]:
        prefix = self._query_prefix if queries else self._document_prefix
        texts = [prefix + text for group in groups for text in group]
        if not texts:
            return []
        seconds = _QUERY_SECONDS if queries else _DOCUMENT_SECONDS
        batches = [
            await self._request(texts[start : start + _BATCH], seconds)
            for start in range(0, len(texts), _BATCH)
        ]
        return np.split(np.vstack(batches), list(accumulate(map(len, groups)))[:-1])

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()
            self._session = None

    async def _request(self, texts: list[str], seconds: float) -> Floats:
        import aiohttp

        self._session = self._session or aiohttp.ClientSession(headers=self._headers)
        request = {"model": self._model, "input": texts}
        try:
            timeout = aiohttp.ClientTimeout(seconds)
            async with self._session.post(self._url, json=request, timeout=timeout) as response:
                body = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ModelUnreachable(
                f"The embeddings endpoint did not answer ({type(error).__name__}). "
                "Check GREENROOM_EMBEDDER_URL."
            ) from error
        if not response.ok:
            raise ProviderError(
                f"The embeddings endpoint answered {response.status} for {self._model}. "
                "Check the model's name and GREENROOM_EMBEDDER_KEY."
            )
        try:
            rows = sorted(_Answer.model_validate_json(body).data, key=lambda row: row.index)
            vectors = np.array([row.embedding for row in rows], np.float32)
        except ValueError:
            vectors = np.zeros(0, np.float32)
        if len(vectors) != len(texts) or not vectors.size:
            raise BadModelOutput(
                "The embeddings endpoint did not give one vector for each text. "
                f"Check that {self._model} is an embedding model."
            )
        return vectors
