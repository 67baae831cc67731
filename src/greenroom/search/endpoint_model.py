"""An embedding model behind an OpenAI-compatible endpoint."""

import asyncio
import json
import re
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from pydantic import BaseModel, FiniteFloat

from greenroom.errors import BadModelOutput, ModelUnreachable, ProviderError
from greenroom.models.remote.http_client import HttpClient, HttpFault
from greenroom.search.arrays import Floats

# An endpoint does not say what its model reads, so any other is taken to read English alone.
_MULTILINGUAL = re.compile(
    r"multilingual|text-embedding-(3|ada)|\bm3\b|qwen|gemini|gemma|labse|\bzh\b", re.IGNORECASE
)
_BATCH = 32
_MOST_ANSWER_BYTES = 16 * 2**20
"""A batch of 8,192 dimensions, at 64 bytes for each number."""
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
        self._client = HttpClient()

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
        await self._client.aclose()

    async def _post(self, texts: list[str], seconds: float) -> bytes:
        request = json.dumps({"model": self._model, "input": texts}).encode()
        try:
            async with asyncio.timeout(seconds):
                status, body = await self._client.post(
                    self._url, request, self._headers, most_bytes=_MOST_ANSWER_BYTES
                )
        except (HttpFault, TimeoutError) as error:
            cause = str(error) or f"no answer in {seconds} seconds"
            raise ModelUnreachable(
                f"The embeddings endpoint failed ({cause}). Check GREENROOM_EMBEDDER_URL."
            ) from None
        if status >= 400:
            raise ProviderError(
                f"The embeddings endpoint answered {status} for {self._model}. "
                "Check the model's name and GREENROOM_EMBEDDER_KEY."
            )
        if status >= 300:
            raise ProviderError(
                f"The embeddings endpoint answered {status}, and redirects are not followed. "
                "Set GREENROOM_EMBEDDER_URL to its final address."
            )
        return body

    async def _request(self, texts: list[str], seconds: float) -> Floats:
        body = await self._post(texts, seconds)
        try:
            rows = sorted(_Answer.model_validate_json(body).data, key=lambda row: row.index)
            vectors = np.array([row.embedding for row in rows], np.float32)
        except ValueError:
            vectors = np.zeros((0, 0), np.float32)
        if len(vectors) != len(texts) or not vectors.size:
            raise BadModelOutput(
                "The embeddings endpoint did not give one vector for each text. "
                f"Check that {self._model} is an embedding model."
            )
        return vectors
