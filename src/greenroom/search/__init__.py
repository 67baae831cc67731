"""Search over a chat's past: terms, embeddings and ranking."""

from greenroom.search.embedder import Embedder, EmbeddingModel
from greenroom.search.encoding import encode_terms, terms_are_current
from greenroom.search.index import Document, SearchIndex
from greenroom.search.query import Query
from greenroom.search.ranking import Hit, Passage, quote
from greenroom.search.settings import EmbedderSettings, load_embedder
from greenroom.search.vectors import QueryVectors

__all__ = [
    "Document",
    "Embedder",
    "EmbedderSettings",
    "EmbeddingModel",
    "Hit",
    "Passage",
    "Query",
    "QueryVectors",
    "SearchIndex",
    "encode_terms",
    "load_embedder",
    "quote",
    "terms_are_current",
]
