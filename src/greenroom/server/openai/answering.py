"""OpenAI's chat response, whole or streamed. Nothing is sent until the first token has come."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic_core import to_json
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from greenroom.engine.front_ends.asking import Answer, Listener
from greenroom.models.response import Delta
from greenroom.server.problems import Problem
from greenroom.transcript.ids import new_id

Answering = Callable[[Listener], Awaitable[list[Answer]]]

_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),
]
_FINISHES = ("length", "content_filter")
# What was streamed cannot be taken back, but it can be closed as reasoning.
_WAS_REASONING = "\n</think>\n\n"


class _Completion(Response):
    """The work is done while the response is sent, so that it stops when the caller hangs up."""

    def __init__(self, model: str, answering: Answering) -> None:
        super().__init__()
        self._answering = answering
        self._head = {"id": f"chatcmpl-{new_id()}", "created": int(time.time()), "model": model}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        work = asyncio.create_task(self._respond(scope, receive, send))
        watch = asyncio.create_task(_hang_up(receive))
        try:
            await asyncio.wait([work, watch], return_when=asyncio.FIRST_COMPLETED)
        finally:
            watch.cancel()
            work.cancel()
            await asyncio.wait([work])
        if not work.cancelled():
            work.result()

    async def _respond(self, scope: Scope, receive: Receive, send: Send) -> None:
        raise NotImplementedError


class WholeCompletion(_Completion):
    async def _respond(self, scope: Scope, receive: Receive, send: Send) -> None:
        answers = await self._answering(_ignore)
        choices = [
            {"index": number, "message": _message(answer), "logprobs": None, **_ending(answer)}
            for number, answer in enumerate(answers)
        ]
        body = {"object": "chat.completion", "choices": choices, "usage": _usage(answers)}
        response = Response(to_json(self._head | body), media_type="application/json")
        await response(scope, receive, send)


class StreamedCompletion(_Completion):
    def __init__(self, model: str, answering: Answering, *, with_usage: bool) -> None:
        super().__init__(model, answering)
        self._with_usage = with_usage
        self._head["object"] = "chat.completion.chunk"
        self._opening = b"data: " + to_json(self._head)[:-1] + b',"choices":[{"index":'
        self._introduced: set[int] = set()
        self._begun = False

    async def _respond(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(body: bytes, more: bool = True) -> None:
            if not self._begun:
                self._begun = True
                start = {"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS}
                await send(start)
            await send({"type": "http.response.body", "body": body, "more_body": more})

        async def listen(number: int, delta: Delta) -> None:
            if delta.text or delta.reasoning or delta.restart:
                await write(self._chunk(number, delta))

        try:
            ending = self._last_events(await self._answering(listen))
        except Exception as error:
            if not self._begun:
                raise
            ending = _event(Problem.of(error).for_openai())
        await write(ending + b"data: [DONE]\n\n", more=False)

    def _chunk(self, number: int, delta: Delta) -> bytes:
        """By hand, since this runs for every token."""
        fields = b'"content":' + to_json(_WAS_REASONING * delta.restart + delta.text)
        if delta.reasoning:
            fields += b',"reasoning_content":' + to_json(delta.reasoning)
        if number not in self._introduced:
            self._introduced.add(number)
            fields = b'"role":"assistant",' + fields
        return b'%b%d,"delta":{%b},"finish_reason":null}]}\n\n' % (self._opening, number, fields)

    def _last_events(self, answers: list[Answer]) -> bytes:
        events = [
            _event(self._head | {"choices": [{"index": number, "delta": {}, **_ending(answer)}]})
            for number, answer in enumerate(answers)
        ]
        if self._with_usage:
            events.append(_event(self._head | {"choices": [], "usage": _usage(answers)}))
        return b"".join(events)


async def _hang_up(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def _ignore(number: int, delta: Delta) -> None:
    pass


def _event(data: object) -> bytes:
    return b"data: %b\n\n" % to_json(data)


def _message(answer: Answer) -> dict[str, str]:
    reasoning = {"reasoning_content": answer.reasoning} if answer.reasoning else {}
    return {"role": "assistant", "content": answer.text, **reasoning}


def _ending(answer: Answer) -> dict[str, Any]:
    ending: dict[str, Any] = {
        "finish_reason": answer.finish if answer.finish in _FINISHES else "stop"
    }
    if answer.chat:
        ours = {"chat": answer.chat, "message": answer.message, "choices": answer.choices}
        ending["greenroom"] = ours
    return ending


def _usage(answers: list[Answer]) -> dict[str, Any]:
    prompt = sum(answer.usage.input_tokens for answer in answers)
    completion = sum(answer.usage.output_tokens for answer in answers)
    return {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": prompt + completion,
        "prompt_tokens_details": {"cached_tokens": sum(a.usage.cached_tokens for a in answers)},
    }
