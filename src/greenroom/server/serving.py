"""Running the application on a port."""

import asyncio
import logging
import socket
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI

from greenroom.errors import SetupError

_log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
_SECONDS_FOR_REQUESTS_TO_END = 5
_POLL_SECONDS = 0.1


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise SetupError(
            f"Cannot listen on {host}:{port}: {error.strerror}. If Greenroom is running already, "
            "use that one; otherwise choose another with --port."
        ) from None


def address(listener: socket.socket) -> str:
    """Where a browser on this machine finds it."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI, started: Callable[[], None] = lambda: None) -> None:
        # No access log: the link that signs a browser in holds the token.
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="none",
            timeout_graceful_shutdown=_SECONDS_FOR_REQUESTS_TO_END,
            timeout_keep_alive=65,
        )
        super().__init__(config)
        self._started, self._state = started, app.state
        self._told_to_stop = False
        self.ready = asyncio.Event()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self.ready.set()
        self._started()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """The port stays open while replies end, so that their players can still stop them."""
        if self._told_to_stop:
            draining = asyncio.create_task(self._drain())
            while not (draining.done() or self.force_exit):
                await asyncio.wait([draining], timeout=_POLL_SECONDS)
            draining.cancel()
        await super().shutdown(sockets)

    async def _drain(self) -> None:
        room = self._state.room
        self._state.readiness.draining = True
        await asyncio.sleep(room.settings.drain_notice_seconds)
        if room.door.busy:
            _log.info("Letting the replies in progress end. Press Ctrl-C again to cut them.")
        await room.door.drain(room.settings.drain_seconds)

    def handle_exit(self, sig: int, frame: object) -> None:
        """Unlike uvicorn's, it does not raise the signal again, so the engine gets to close."""
        self.force_exit, self.should_exit = self.should_exit, True
        self._told_to_stop = True
