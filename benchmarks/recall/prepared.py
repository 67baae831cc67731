"""Cases as indexes and queries, with embeddings cached in the temporary folder."""

import sqlite3
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.recall.cases import Case, Probe
from greenroom.search import (
    Document,
    Embedder,
    EmbedderSettings,
    Query,
    QueryVectors,
    SearchIndex,
    encode_terms,
)
from greenroom.search.onnx_model import OnnxModel


class CachedModel(OnnxModel):
    def __init__(self) -> None:
        super().__init__(EmbedderSettings().model)
        path = Path(tempfile.gettempdir()) / "greenroom-recall-vectors.db"
        self._cache = sqlite3.connect(path, isolation_level=None)
        self._cache.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF;"
            "CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, value BLOB)"
        )

    async def embed(self, groups: Sequence[Sequence[str]], *, queries: bool) -> list[np.ndarray]:
        embedded = []
        for group in groups:
            key = repr((self.id, queries, group))
            row = self._cache.execute("SELECT value FROM vectors WHERE key = ?", [key]).fetchone()
            if row is None:
                row = [(await super().embed([group], queries=queries))[0].tobytes()]
                self._cache.execute("REPLACE INTO vectors VALUES (?, ?)", [key, row[0]])
            embedded.append(np.frombuffer(row[0], np.float32).reshape(len(group), -1))
        return embedded


@dataclass(frozen=True)
class Prepared:
    """A document's id, position and slot are all its line's index."""

    case: Case
    documents: list[Document]
    index: SearchIndex
    searches: list[tuple[Probe, Query, QueryVectors | None]]


async def prepare(case: Case, embedder: Embedder | None, *, times: bool = True) -> Prepared:
    documents = [
        Document(str(number), number, line.name, line.time * times, encode_terms(line.text))
        for number, line in enumerate(case.lines)
    ]
    if embedder:
        blobs = await embedder.embed_documents([line.text for line in case.lines])
        for document, blob in zip(documents, blobs, strict=True):
            document.vectors = blob
    index = SearchIndex(documents, embedder=embedder.id if embedder else None)
    searches = []
    for probe in case.probes:
        query = index.query(probe.text, probe.previous_reply)
        searches.append((probe, query, await embedder.embed_query(query) if embedder else None))
    return Prepared(case, documents, index, searches)
