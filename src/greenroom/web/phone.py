"""A second listener, on the local network, for devices that have been paired.

The network is plain HTTP, so the owner's token and cookie never cross it. A paired device holds a
secret of its own, which ends with the listener.
"""

import asyncio
import ipaddress
import secrets
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

import ifaddr
import segno
from fastapi import APIRouter, FastAPI, Request
from starlette.datastructures import MutableHeaders
from starlette.types import Receive, Scope, Send

from greenroom.errors import InvalidInput, SetupError
from greenroom.server.dependencies import Body
from greenroom.server.problems import Problem
from greenroom.server.serving import Server, address, listen
from greenroom.server.tokens import OwnerToken
from greenroom.web.pages import let_in, page

USUAL_PORT = 8643
PAIRING_SECONDS = 300

_PRIVATE = [ipaddress.ip_network(n) for n in ("192.168.0.0/16", "10.0.0.0/8", "172.16.0.0/12")]


def local_addresses() -> list[str]:
    """Never a public one. The likeliest to be the home network comes first."""
    own = [ip.ip for adapter in ifaddr.get_adapters() for ip in adapter.ips]
    return [
        ip
        for network in _PRIVATE
        for ip in own
        if isinstance(ip, str) and ipaddress.ip_address(ip) in network
    ]


@dataclass(frozen=True, slots=True)
class Pairing:
    link: str
    seconds_left: int
    qr: list[str]
    """Its rows, with "1" for a dark square."""


@dataclass(frozen=True, slots=True)
class PhoneAccess:
    addresses: list[str]
    url: str | None
    """Null while it is off."""
    paired: int
    pairing: Pairing | None


class AddressChoice(Body):
    address: str | None = None
    """One of `addresses`; the first where unset."""


class _Doorway:
    """Stands before the application, and vouches for paired devices."""

    def __init__(self, app: FastAPI, clock: Callable[[], float]) -> None:
        self._app, self._clock = app, clock
        self._device = OwnerToken(secrets.token_urlsafe(32))
        self._code: OwnerToken | None = None
        self._expires = 0.0
        self.paired = 0

    def renew_code(self) -> None:
        self._code = OwnerToken(secrets.token_urlsafe(16))
        self._expires = self._clock() + PAIRING_SECONDS

    def pairing(self, url: str) -> Pairing | None:
        if self._code is None or (left := self._expires - self._clock()) <= 0:
            return None
        link = f"{url}/?pair={self._code.value}"
        rows = segno.make_qr(link, error="m").matrix_iter(border=4)
        return Pairing(link, round(left), ["".join(map(str, row)) for row in rows])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        if self._redeem(request.query_params.get("pair", "")):
            cookie = self._device.cookie_name, self._device.cookie_value
            await let_in(request, *cookie)(scope, receive, send)
        elif self._device.matches_cookie(request.cookies.get(self._device.cookie_name, "")):
            owner: OwnerToken = self._app.state.token
            cookies = f"{owner.cookie_name}={owner.cookie_value}; {request.headers['cookie']}"
            MutableHeaders(scope=scope)["cookie"] = cookies
            await self._app(scope, receive, send)
        elif scope["path"].startswith("/static/"):
            await self._app(scope, receive, send)
        elif scope["path"].startswith("/api"):
            detail = "This device is not paired. Scan a new code from Settings on the computer."
            await Problem.saying(401, "unauthorized", detail).response()(scope, receive, send)
        else:
            await page(request, "unpaired.html", 401)(scope, receive, send)

    def _redeem(self, offered: str) -> bool:
        if not (self._code and self._clock() < self._expires and self._code.matches(offered)):
            return False
        self._code = None
        self.paired += 1
        return True


class _SecondServer(Server):
    """Signals and the application's start and end belong to the first."""

    def __init__(self, app: FastAPI, doorway: _Doorway) -> None:
        super().__init__(app)
        self.config.app, self.config.lifespan = doorway, "off"
        self.config.timeout_graceful_shutdown = 1

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


@dataclass(frozen=True, slots=True)
class _Listening:
    host: str
    url: str
    doorway: _Doorway
    server: Server
    task: asyncio.Task[None]


class Phone:
    def __init__(
        self,
        addresses: Callable[[], Sequence[str]] = local_addresses,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._addresses, self._clock = addresses, clock
        self._on: _Listening | None = None
        self._closing: set[asyncio.Task[None]] = set()

    def status(self) -> PhoneAccess:
        addresses, on = list(self._addresses()), self._on
        if on is None:
            return PhoneAccess(addresses, None, 0, None)
        return PhoneAccess(addresses, on.url, on.doorway.paired, on.doorway.pairing(on.url))

    def turn_on(self, app: FastAPI, wanted: str | None) -> None:
        """Where it is on already, this only makes a new code."""
        known = self._addresses()
        if not known:
            raise SetupError("This computer is on no local network. Join the phone's Wi-Fi.")
        host = wanted or known[0]
        if host not in known:
            raise InvalidInput(f"This computer's local addresses are {', '.join(known)}. Pick one.")
        if self._on is None or self._on.host != host:
            self.turn_off()
            self._on = self._listen(app, host)
        self._on.doorway.renew_code()

    def turn_off(self) -> None:
        """It does not wait, since the request may have come through this very listener."""
        on, self._on = self._on, None
        if on:
            on.server.should_exit = True
            self._closing.add(on.task)
            on.task.add_done_callback(self._closing.discard)

    def _listen(self, app: FastAPI, host: str) -> _Listening:
        try:
            listener = listen(host, USUAL_PORT)
        except SetupError:
            listener = listen(host, 0)
        doorway = _Doorway(app, self._clock)
        server = _SecondServer(app, doorway)
        task = asyncio.create_task(server.serve([listener]))
        return _Listening(host, address(listener), doorway, server, task)

    def routes(self) -> APIRouter:
        @asynccontextmanager
        async def lifespan(_: FastAPI) -> AsyncIterator[None]:
            yield
            self.turn_off()
            await asyncio.gather(*self._closing)

        router = APIRouter(prefix="/phone", tags=["server"], lifespan=lifespan)

        @router.get("")
        async def phone_access() -> PhoneAccess:
            """Whether devices on the local network can pair. It is off at every start."""
            return self.status()

        @router.post("")
        async def open_to_phone(request: Request, body: AddressChoice) -> PhoneAccess:
            """Turns it on, and makes a code that pairs one device within five minutes."""
            self.turn_on(request.app, body.address)
            return self.status()

        @router.delete("", status_code=204)
        async def close_to_phone() -> None:
            """Turns it off, which signs every paired device out."""
            self.turn_off()

        return router
