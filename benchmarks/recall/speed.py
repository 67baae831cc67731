"""The index's CPU time and memory: `python -m benchmarks.recall.speed`.

Messages are 100 words of LoCoMo's text. 500 distinct ones are embedded, and then repeated.
"""

import asyncio
import tracemalloc
from dataclasses import replace
from time import process_time

import numpy as np

from benchmarks.recall.public_sets import locomo
from greenroom.search import (
    Document,
    Embedder,
    EmbedderSettings,
    SearchIndex,
    encode_terms,
    load_embedder,
)


async def time_recall(
    index: SearchIndex, embedder: Embedder, texts: list[str], added: list[Document]
) -> str:
    """With messages to add, each text is a turn that follows one. Without, it is a search."""
    times = []
    for number, text in enumerate(texts):
        start = process_time()
        if added:
            index.append(replace(added[number], id=f"new {len(index)}", position=len(index)))
        query = index.query(text, texts[number - 1] if added else "")
        begun = process_time()
        vectors = await embedder.embed_query(query)
        embedded = process_time()
        (index.passages_for if added else index.search)(query, vectors)
        times.append((embedded - begun, process_time() - embedded + begun - start))
    embedding, ranking = 1000 * np.median(times, axis=0)
    return f"{embedding:.1f} ms to embed, {ranking:.1f} ms to rank"


async def measure(
    documents: list[Document], embedder: Embedder, questions: list[str], prose: list[str]
) -> None:
    tracemalloc.start()
    index = SearchIndex(documents, embedder=embedder.id)
    index.search(index.query(questions[0]), await embedder.embed_query(index.query(questions[0])))
    held, peak = (size / 1e6 for size in tracemalloc.get_traced_memory())
    tracemalloc.stop()
    start = process_time()
    index = SearchIndex(documents, embedder=embedder.id)
    load = 1000 * (process_time() - start)
    print(f"{len(documents)} messages: load {load:.0f} ms, {held:.0f} MB held, {peak:.0f} at peak")
    print("  search for a question:", await time_recall(index, embedder, questions, []))
    print("  turn with a question:", await time_recall(index, embedder, questions, documents))
    print("  turn with 100 words:", await time_recall(index, embedder, prose, documents))


async def main() -> None:
    embedder = load_embedder(EmbedderSettings())
    assert embedder is not None
    cases = locomo("tune")
    words = [word for case in cases for line in case.lines for word in line.text.split()]
    texts = [" ".join(words[start : start + 100]) for start in range(0, 55_000, 100)]
    blobs = await embedder.embed_documents(texts[:500])
    terms = [encode_terms(text) for text in texts[:500]]
    for size in (10_000, 100_000):
        documents = [
            Document(str(n), n, "Mira", n * 60.0, terms[n % 500], blobs[n % 500])
            for n in range(size)
        ]
        await measure(documents, embedder, [p.text for p in cases[0].probes[:50]], texts[500:])


if __name__ == "__main__":
    asyncio.run(main())
