"""The index's time and memory: `python -m benchmarks.recall.speed`.

Messages are 100 words of LoCoMo's text. 500 distinct ones are embedded, and then repeated.
"""

import asyncio
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from statistics import median
from time import perf_counter

from benchmarks.recall.public_sets import locomo
from greenroom.search import (
    Document,
    Embedder,
    EmbedderSettings,
    Query,
    SearchIndex,
    encode_terms,
    load_embedder,
)


def milliseconds(work: Callable[[int], object], runs: int) -> str:
    taken = []
    for run in range(runs):
        start = perf_counter()
        work(run)
        taken.append(perf_counter() - start)
    return f"{1000 * median(taken):.2f} ms"


async def measure(
    documents: list[Document], embedder: Embedder, kinds: dict[str, list[str]]
) -> None:
    load = milliseconds(lambda _: SearchIndex(documents, embedder=embedder.id), 3)
    tracemalloc.start()
    index = SearchIndex(documents, embedder=embedder.id)
    held, peak = (size / 1e6 for size in tracemalloc.get_traced_memory())
    tracemalloc.stop()
    print(f"{len(documents)} messages: load {load}, {held:.0f} MB held, {peak:.0f} MB at peak")
    for kind, texts in kinds.items():
        start = perf_counter()
        vectors = [await embedder.embed_query(Query(text)) for text in texts]
        embedding = 1000 * (perf_counter() - start) / len(texts)

        def search(run: int, texts=texts, vectors=vectors) -> None:
            index.search(Query(texts[run]), vectors[run])

        def turn(run: int, search=search) -> None:
            index.append(replace(documents[run], id=f"new {len(index)}", position=len(index)))
            search(run)

        print(
            f"  {kind}: embed {embedding:.2f} ms, search {milliseconds(search, len(texts))}, "
            f"append and search {milliseconds(turn, len(texts))}"
        )


async def main() -> None:
    embedder = load_embedder(EmbedderSettings())
    assert embedder is not None
    cases = locomo("tune")
    words = [word for case in cases for line in case.lines for word in line.text.split()]
    texts = [" ".join(words[start : start + 100]) for start in range(0, 55_000, 100)]
    blobs = await embedder.embed_documents(texts[:500])
    terms = [encode_terms(text) for text in texts[:500]]
    kinds = {"question": [p.text for p in cases[0].probes[:50]], "100 words": texts[500:]}
    for size in (10_000, 100_000):
        documents = [
            Document(str(n), n, "Mira", n * 60.0, terms[n % 500], blobs[n % 500])
            for n in range(size)
        ]
        await measure(documents, embedder, kinds)


if __name__ == "__main__":
    asyncio.run(main())
