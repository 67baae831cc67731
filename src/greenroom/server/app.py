"""The HTTP API, as an ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import APIRouter, FastAPI

from greenroom.engine.limits import RequestCounts
from greenroom.engine.room import Greenroom
from greenroom.server import monitoring, openai
from greenroom.server.guard import Guard
from greenroom.server.json_bodies import JsonBodies
from greenroom.server.problems import MEDIA_TYPE, Problem, answer_errors_with_problems
from greenroom.server.readiness import Readiness
from greenroom.server.routes import (
    backstage,
    chats,
    library,
    messages,
    mirror,
    status,
    stories,
    turns,
    users,
)
from greenroom.server.tokens import OwnerToken


def create_app(room: Greenroom, token: OwnerToken) -> FastAPI:
    """`room` is open, and its caller closes it."""
    readiness = Readiness(room)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        await readiness.warm_up()
        await room.resume()
        yield
        readiness.close()

    # The stock documentation pages load their scripts from elsewhere, so the web app has its own.
    app = FastAPI(
        title="Greenroom",
        version=version("greenroom"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
    )
    _guard_and_monitor(app, room, token, readiness)

    problem = {
        "description": "A problem",
        "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
    api = APIRouter(prefix="/api", responses={"default": problem, 422: problem})
    for routes in (turns, messages, chats, backstage, stories, library, mirror, users, status):
        api.include_router(routes.router)
    app.include_router(api)
    app.include_router(openai.router)

    describe_api = app.openapi

    def with_bearer_token() -> dict[str, object]:
        """The guard checks the token before any route, so FastAPI does not know of it."""
        document = describe_api()
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
        for path in ("/health", "/ready"):
            document["paths"][path]["get"]["security"] = []
        return document

    app.openapi = with_bearer_token  # type: ignore[method-assign]
    return app


def create_monitor(room: Greenroom, token: OwnerToken) -> FastAPI:
    """Only /health, /ready and /metrics, for a worker."""
    app = FastAPI(openapi_url=None)
    _guard_and_monitor(app, room, token, Readiness(room))
    return app


def _guard_and_monitor(
    app: FastAPI, room: Greenroom, token: OwnerToken, readiness: Readiness
) -> None:
    app.state.room, app.state.token, app.state.readiness = room, token, readiness
    app.state.request_counts = RequestCounts()
    app.add_middleware(JsonBodies)
    app.add_middleware(Guard, room=room, token=token)
    app.add_middleware(monitoring.Observer)
    answer_errors_with_problems(app)
    app.include_router(monitoring.router)
