"""What an operator watches: health, readiness, metrics, and a log line for each request."""

import asyncio
import logging
import time

import sqlalchemy as sa
from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, Counter, Gauge, Histogram, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from greenroom.errors import StoreError
from greenroom.server.problems import Problem
from greenroom.server.readiness import Readiness
from greenroom.store.tables import chats

router = APIRouter(tags=["server"])

_log = logging.getLogger("greenroom.requests")

_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
_REQUESTS = Counter("greenroom_http_requests", "Requests.", ["method", "route", "status"])
_SECONDS = Histogram(
    "greenroom_http_request_seconds",
    "From a request's arrival to the last byte of its response.",
    ["method", "route"],
    buckets=(0.005, 0.025, 0.1, 0.5, 2, 5, 15, 60),
)
_BEHIND = Gauge("greenroom_chats_behind", "Chats with background work due, on all servers.")
_STORE_UP = Gauge("greenroom_store_up", "1 if the database answered this scrape.")
_COUNT_BEHIND = sa.select(sa.func.count()).select_from(chats).filter_by(behind=True, started=True)
_SECONDS_FOR_THE_STORE = 2


@router.get("/health")
async def health(request: Request) -> Response:
    """200 once turns can be served. It needs no token."""
    readiness: Readiness = request.app.state.readiness
    return _verdict(readiness.obstacle())


@router.get("/ready")
async def ready(request: Request) -> Response:
    """As /health, but 503 also while shutting down or the database is silent. For a balancer."""
    readiness: Readiness = request.app.state.readiness
    if readiness.draining:
        return _verdict("Shutting down.")
    answered = await _ask_store(request, sa.select(sa.literal(1))) is not None
    return _verdict(readiness.obstacle() if answered else "The database does not answer.")


@router.get("/metrics", response_class=Response)
async def metrics(request: Request) -> Response:
    """This process's, in Prometheus's text format. It needs the owner's token."""
    behind = await _ask_store(request, _COUNT_BEHIND)
    _STORE_UP.set(behind is not None)
    if behind is not None:
        _BEHIND.set(behind)
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


class Observer:
    """It notes a route's pattern and never its address, which may hold a token or story text."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        began, status = time.perf_counter(), 500

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting_status)
        finally:
            _note(scope, status, time.perf_counter() - began)


def _note(scope: Scope, status: int, seconds: float) -> None:
    method = scope["method"] if scope["method"] in _METHODS else "other"
    route = getattr(scope.get("route"), "path", "other")
    prefix = next((p for p in ("/api", "/v1") if scope["path"].startswith(f"{p}/")), "")
    route = route if route == "other" or route.startswith(prefix) else prefix + route
    _REQUESTS.labels(method, route, status).inc()
    _SECONDS.labels(method, route).observe(seconds)
    if _log.isEnabledFor(logging.INFO) and route not in ("/health", "/ready", "/metrics"):
        fields = {"method": method, "route": route, "status": status, "ms": round(seconds * 1e3, 1)}
        if status < 400 and (chat := scope.get("path_params", {}).get("chat_id")):
            fields["chat"] = chat
        _log.info("%s %s %d", method, route, status, extra={"fields": fields})


async def _ask_store(request: Request, query: sa.Select[int]) -> int | None:
    store = request.app.state.room.setup.services.store
    try:
        async with asyncio.timeout(_SECONDS_FOR_THE_STORE):
            return int(await store.peek(lambda db: db.scalar(query)))
    except StoreError, TimeoutError:
        return None


def _verdict(obstacle: str | None) -> Response:
    if obstacle:
        return Problem.saying(503, "not_ready", obstacle).response()
    return JSONResponse({"status": "ok"})
