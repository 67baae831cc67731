"""Turning documents and queries into vectors, whichever model does it."""

import asyncio
import logging
import time
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from greenroom.errors import CapReached, GreenroomError, SetupError
from greenroom.models.response import Call, Meter, Usage
from greenroom.models.tokens import estimate_tokens
from greenroom.search.arrays import Floats, unit
from greenroom.search.languages import is_english
from greenroom.search.passages import passages
from greenroom.search.query import Query
from greenroom.search.vectors import QueryVectors, encode_vectors
from greenroom.transcript.text import storable

_RETRY_SECONDS = 60

logger = logging.getLogger(__name__)


class EmbeddingModel(Protocol):
    id: str
    """Known before loading, and different for any setting that changes the vectors."""
    english_only: bool
    """Read only after loading."""

    async def load(self) -> None: ...

    async def embed(self, groups: Sequence[Sequence[str]], *, queries: bool) -> list[Floats]:
        """For each group of texts, none empty, a row for each text. Raises a GreenroomError."""

    async def close(self) -> None: ...


class Embedder:
    def __init__(self, model: EmbeddingModel, *, endpoint: str | None = None) -> None:
        """`endpoint` is the name in the ledger of a model that is reached over the network."""
        self._model, self._endpoint = model, endpoint
        self._loading: asyncio.Task[None] | None = None
        self._retry_at = 0.0
        self.id = model.id
        self.local = endpoint is None
        """False where texts are sent to an endpoint, which may charge for them."""
        self.ready = False
        self.problem: str | None = None
        """Why the last load or query failed, for a receipt's warning."""

    def start(self) -> None:
        """Loads in the background. Cheap to call often: a failed load is retried once a minute."""
        idle = self._loading is None or self._loading.done()
        if idle and not self.ready and time.monotonic() >= self._retry_at:
            self._loading = asyncio.create_task(self._load())

    async def wait_ready(self) -> bool:
        """Waits for the load to end. Where it failed, `problem` says why."""
        self.start()
        if self._loading is not None:
            await asyncio.shield(self._loading)
        return self.ready

    def reads(self, text: str) -> bool:
        return is_english(text) if self._model.english_only else bool(text.strip())

    async def embed_query(self, query: Query, meter: Meter | None = None) -> QueryVectors | None:
        """Never waits for a load, and never raises: with None, a search goes by words alone."""
        self.start()
        parts = self._readable(query.spoken_parts) if self.ready else {}
        if not parts:
            return None
        try:
            [vectors] = await self._embed([list(parts.values())], meter, queries=True)
        except CapReached:
            return None  # The cap may be one user's, and the embedder serves them all.
        except GreenroomError as error:
            self._fail(error)
            return None
        return QueryVectors(self.id, unit(vectors), list(parts))

    async def embed_documents(
        self, texts: Sequence[str], meter: Meter | None = None
    ) -> list[bytes]:
        """Gives the bytes to store for each text. Waits for the load.

        Each passage gets a vector, so that one sentence in a long text can be found.
        """
        if not await self.wait_ready():
            raise SetupError(self.problem)
        cut = await asyncio.to_thread(lambda: [self._passages(text) for text in texts])
        groups = [list(readable.values()) for _, readable in cut if readable]
        embedded = iter(await self._embed(groups, meter, queries=False))
        blobs = []
        for count, readable in cut:
            vectors = unit(next(embedded)) if readable else np.zeros((0, 0))
            rows = np.zeros((count, vectors.shape[1]), np.float32)
            rows[list(readable)] = vectors
            blobs.append(encode_vectors(self.id, rows))
        return blobs

    async def close(self) -> None:
        if self._loading is not None:
            self._loading.cancel()
        await self._model.close()

    async def _embed(
        self, groups: list[list[str]], meter: Meter | None, *, queries: bool
    ) -> list[Floats]:
        if not (self._endpoint and meter and groups):
            return await self._model.embed(groups, queries=queries)
        tokens = sum(estimate_tokens(text) for group in groups for text in group)
        async with meter() as log:
            started, usage = time.time(), Usage(tokens, estimated=True)
            error: str | None = "cancelled"
            try:
                vectors = await self._model.embed(groups, queries=queries)
            except GreenroomError as refusal:
                usage, error = Usage(), refusal.code
                raise
            else:
                error = None
                return vectors
            finally:
                log(
                    Call(
                        "embed", self._endpoint, usage, started, time.time() - started, error=error
                    )
                )

    def _passages(self, text: str) -> tuple[int, dict[int, str]]:
        cut = dict(enumerate(passages(text)))
        return len(cut), self._readable(cut)

    def _readable(self, texts: dict[int, str]) -> dict[int, str]:
        return {number: storable(text) for number, text in texts.items() if self.reads(text)}

    async def _load(self) -> None:
        try:
            await self._model.load()
        except Exception as error:  # noqa: BLE001 - a background job's boundary
            self._fail(error)
        else:
            self.ready, self.problem = True, None

    def _fail(self, error: Exception) -> None:
        self.ready = False
        self._retry_at = time.monotonic() + _RETRY_SECONDS
        self.problem = (
            f"The embedder is unavailable, so memory is searched by words alone: {error} "
            "(Set GREENROOM_EMBEDDER to another model, or to none.)"
        )
        logger.warning(self.problem)
