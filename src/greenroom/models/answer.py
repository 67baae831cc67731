"""Gathers one attempt's chunks into deltas, a completion and a token count."""

from collections.abc import Mapping
from dataclasses import replace

from greenroom.models.provider import Chunk
from greenroom.models.request import Request
from greenroom.models.response import Completion, Delta, Usage
from greenroom.models.splitter import Splitter
from greenroom.models.tokens import estimate_tokens
from greenroom.transcript.messages import MAX_MESSAGE_CHARACTERS
from greenroom.transcript.text import storable

_TOKENS_AROUND_A_MESSAGE = 4


class _Channel:
    """Cleans one stream of text, and cuts it at a length."""

    def __init__(self, room: int) -> None:
        self.room = room
        self._half_pair = ""

    def take(self, text: str) -> str:
        if not text:
            return ""
        text = self._half_pair + text
        # Servers written in JavaScript can cut an emoji in two.
        self._half_pair = text[-1] if "\ud800" <= text[-1] <= "\udbff" else ""
        text = storable(text.removesuffix(self._half_pair))[: self.room]
        self.room -= len(text)
        return text


class Answer:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._splitter = Splitter(
            request.hidden_tags, request.stop, continues=bool(request.prefill)
        )
        self._content = _Channel(max(MAX_MESSAGE_CHARACTERS - len(request.prefill), 0))
        self._reasoning = _Channel(MAX_MESSAGE_CHARACTERS)
        self._raw: list[str] = []
        self._given_reasoning: list[str] = []
        self._usage: Usage | None = None
        self._logprobs: Mapping[str, float] = {}
        self._tool_calls: tuple[str, ...] = ()
        self.finish: str | None = None
        self.ended_here = False
        """A stop string or the length limit ended it, while the provider was still writing."""

    def add(self, chunk: Chunk) -> Delta | None:
        self.finish = chunk.finish or self.finish
        self._usage = chunk.usage or self._usage
        self._logprobs = self._logprobs or chunk.first_token_logprobs or self._logprobs
        self._tool_calls += chunk.tool_calls
        content = self._content.take(chunk.content)
        reasoning = self._reasoning.take(chunk.reasoning)
        delta = None
        if content or reasoning:
            self._raw.append(content)
            self._given_reasoning.append(reasoning)
            delta = self._splitter.feed(content, reasoning)
        if self._splitter.stopped:
            self.finish, self.ended_here = "stop", True
        elif not (self._content.room and self._reasoning.room):
            self.finish, self.ended_here = "length", True
        return delta

    def flush(self) -> Delta | None:
        delta = self._splitter.flush()
        return delta if delta.text or delta.reasoning else None

    def usage(self) -> Usage:
        """The provider's count, with an estimate for whatever it left out."""
        given = self._usage or Usage(estimated=True)
        if given.input_tokens and not given.estimated:
            return given
        request = self._request
        prompt = [request.system, request.prefill, *(m.text + m.tail for m in request.messages)]
        framing = _TOKENS_AROUND_A_MESSAGE * (len(request.messages) + 1)
        written = estimate_tokens("".join(self._raw + self._given_reasoning))
        return replace(
            given,
            input_tokens=given.input_tokens or estimate_tokens("".join(prompt)) + framing,
            output_tokens=max(given.output_tokens, written),
            estimated=True,
        )

    def completion(self, model: str, finish: str) -> Completion:
        return Completion(
            text=self._splitter.text,
            reasoning=self._splitter.reasoning,
            raw="".join(self._raw),
            finish=finish,
            usage=self.usage(),
            model=model,
            first_token_logprobs=self._logprobs,
            tool_calls=self._tool_calls,
        )
