"""Takes a repeated prefill off an answer. Some llama.cpp builds send it back, and others don't."""

from dataclasses import replace

from greenroom.models.provider import Chunk


class EchoFilter:
    def __init__(self, prefill: str) -> None:
        self._sent = prefill.strip()
        self._unsent_space = prefill[len(prefill.rstrip()) :]
        self._held: str | None = ""

    def take(self, chunk: Chunk) -> Chunk:
        if self._held is None:
            return chunk
        text = self._held + chunk.content
        start = text.lstrip()
        if not chunk.finish and (self._sent + self._unsent_space).startswith(start):
            self._held = text
            return replace(chunk, content="")
        self._held = None
        if self._sent and start.startswith(self._sent):
            text = start[len(self._sent) :]
        for space in self._unsent_space:
            text = text.removeprefix(space)
        return replace(chunk, content=text)
