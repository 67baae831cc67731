"""Reads a fast stream in parts that no eye can tell from tokens, at a fraction of the CPU."""

from collections.abc import Iterable, Iterator

from greenroom.models.provider import Chunk

_CHUNKS_AT_ONCE = 8
"""The first are never held: enough for a name label and the word after it."""
_SHORTEST_REST, _LONGEST_REST = 0.025, 0.1
_READS_A_SECOND = 1_000
"""Over all streams, so that a crowded server keeps time for starting turns."""


class Pace:
    def __init__(self) -> None:
        self._written = 0
        self.finished = False

    def join(self, chunks: Iterable[Chunk | None]) -> Iterator[Chunk]:
        """One read's chunks, with each run of plain text as one."""
        run: list[str] = []
        try:
            for chunk in filter(None, chunks):
                self._written += bool(chunk.content or chunk.reasoning)
                self.finished |= chunk.finish is not None
                if self._written > _CHUNKS_AT_ONCE and _is_only_text(chunk):
                    run.append(chunk.content)
                else:
                    yield from _taken(run)
                    yield chunk
        except Exception:
            yield from _taken(run)  # What came before a fault is kept.
            raise
        yield from _taken(run)

    def rest(self, streams: int) -> float:
        """The seconds until the next read, with that many streams under way."""
        if self._written <= _CHUNKS_AT_ONCE or self.finished:
            return 0
        return min(max(streams / _READS_A_SECOND, _SHORTEST_REST), _LONGEST_REST)


def _is_only_text(chunk: Chunk) -> bool:
    return not (
        chunk.reasoning
        or chunk.finish
        or chunk.usage
        or chunk.first_token_logprobs
        or chunk.tool_calls
    )


def _taken(run: list[str]) -> list[Chunk]:
    text = "".join(run)
    run.clear()
    return [Chunk(text)] if text else []
