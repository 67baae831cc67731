"""Search over a chat's past: terms, embeddings and ranking."""

from greenroom.search.embedder import Embedder, EmbeddingModel
from greenroom.search.index import Document, SearchIndex
from greenroom.search.query import Query
from greenroom.search.ranking import Hit
from greenroom.search.settings import EmbedderSettings, load_embedder
from greenroom.search.terms import encode_terms, terms_are_current
from greenroom.search.vectors import QueryVectors

__all__ = [
    "Document",
    "Embedder",
    "EmbedderSettings",
    "EmbeddingModel",
    "Hit",
    "Query",
    "QueryVectors",
    "SearchIndex",
    "encode_terms",
    "load_embedder",
    "terms_are_current",
]
