"""The built-in model as a provider."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from greenroom.errors import (
    ContextOverflow,
    ProviderError,
    SetupError,
    StreamBroken,
)
from greenroom.models.builtin.catalog import traits_of
from greenroom.models.builtin.progress import BuiltinStatus, Progress, terminal_bar
from greenroom.models.builtin.settings import BuiltinSettings
from greenroom.models.builtin.source import display_name
from greenroom.models.loading import in_daemon_thread
from greenroom.models.provider import Chunk, ModelInfo, Provider
from greenroom.models.request import Request

if TYPE_CHECKING:
    from greenroom.models.builtin.server import Server
    from greenroom.models.builtin.startup import Obtained


_CONNECT = "set GREENROOM_MODEL_URL, GREENROOM_MODEL_KEY and GREENROOM_MODEL"


@dataclass(frozen=True, slots=True)
class _Running:
    server: Server
    client: Provider
    info: ModelInfo


class BuiltinModel:
    """llama.cpp in this process. The first call fetches, converts and loads the model."""

    def __init__(
        self,
        settings: BuiltinSettings,
        *,
        context_tokens: int | None = None,
        show_progress: bool = True,
    ) -> None:
        self._settings = settings
        self._context_tokens = context_tokens
        self._show_progress = show_progress
        self._name = display_name(settings.source) if settings.source else "built-in"
        self._progress = Progress()
        self._starting: asyncio.Task[_Running] | None = None

    @property
    def name(self) -> str:
        """Until the hardware has chosen a model, this is "built-in"."""
        return self._name

    @property
    def status(self) -> BuiltinStatus:
        return self._progress.status

    async def info(self) -> ModelInfo:
        return (await self._running()).info

    async def stream(self, request: Request) -> AsyncGenerator[Chunk]:
        client = (await self._running()).client
        starting = self._starting
        try:
            with self._in_our_words():
                async with aclosing(client.stream(request)) as chunks:
                    async for chunk in chunks:
                        yield chunk
        except (ProviderError, RuntimeError) as error:
            if self._starting is starting:
                raise
            # Not retryable: another attempt would load the model again.
            raise StreamBroken("The built-in model was closed while it was answering.") from error

    async def count_tokens(self, text: str) -> int | None:
        client = (await self._running()).client
        with self._in_our_words():
            return await client.count_tokens(text)

    async def close(self) -> None:
        """Frees the model, or abandons its start-up. A later call starts it again."""
        starting, self._starting = self._starting, None
        self._progress = Progress()
        if starting is None:
            return
        starting.cancel()
        await asyncio.wait([starting])
        if _succeeded(starting):
            running = starting.result()
            try:
                await running.client.close()
            finally:
                await asyncio.to_thread(running.server.stop)

    async def _running(self) -> _Running:
        if self._starting is None or (self._starting.done() and not _succeeded(self._starting)):
            self._progress = Progress()
            self._starting = asyncio.create_task(self._start(self._progress))
            # `status` reports a failure that no caller is left to see.
            self._starting.add_done_callback(_succeeded)
        starting = self._starting
        if not starting.done():
            # Unlike a plain await, this leaves the start-up going when its caller is cancelled.
            await asyncio.wait([starting])
        if starting.cancelled():
            raise SetupError("The built-in model was closed while it was starting.")
        return starting.result()

    async def _start(self, progress: Progress) -> _Running:
        try:
            with terminal_bar(progress) if self._show_progress else nullcontext():
                model, server = await in_daemon_thread(lambda: self._load(progress))
            self._name = model.name
            running = await self._connect(model, server)
        except Exception as error:
            progress.status = BuiltinStatus("failed", str(error))
            raise
        finally:
            progress.stopped.set()
        progress.status = BuiltinStatus("ready", f"{model.name} is ready.")
        return running

    def _load(self, progress: Progress) -> tuple[Obtained, Server]:
        progress.begin("loading", "Starting the built-in model.")
        try:
            from greenroom.models.builtin.startup import start

            return start(self._settings, self._context_tokens, progress)
        except ImportError as error:
            raise SetupError(
                f"The built-in model cannot run here ({error}). Install it from Greenroom's folder "
                f'with: pip install ".[builtin]". Or, to use a model on a server, {_CONNECT}.'
            ) from error

    async def _connect(self, model: Obtained, server: Server) -> _Running:
        from greenroom.models.endpoint import Endpoint, connect

        client = connect(
            Endpoint(provider="llama.cpp", url=server.url, key=server.key, name=model.name)
        )
        try:
            with self._in_our_words():
                info = await client.info()
        except BaseException:
            await client.close()
            server.stop()
            raise
        traits = traits_of(model.name)
        info = replace(
            info,
            local=True,
            languages=traits.languages,
            samplers=traits.samplers,
            notice=self._notice(model),
        )
        return _Running(server, client, info)

    def _notice(self, model: Obtained) -> str | None:
        if self._settings.source and not traits_of(model.name).starter:
            return None
        notice = (
            f"{model.name} is a small starter model that runs on this computer. It will forget "
            f"and muddle things. To connect a stronger one, {_CONNECT}."
        )
        return f"{model.remark} {notice}" if model.remark else notice

    @contextmanager
    def _in_our_words(self) -> Iterator[None]:
        """The client's advice is about a URL and a key, and this model's user has set neither."""
        try:
            yield
        except ProviderError as error:
            if isinstance(error, ContextOverflow):
                fault = "has too small a window for this prompt. Shorten it, or to use a larger"
            else:
                fault = "could not answer. Try again, or to use another"
            said = "".join(str(error).partition(" It said: ")[1:])
            fix = f"{fault} model, set GREENROOM_MODEL."
            error.args = (f"The built-in model {self._name} {fix}{said}",)
            raise


def _succeeded(task: asyncio.Task[_Running]) -> bool:
    return not task.cancelled() and task.exception() is None
