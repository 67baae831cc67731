"""The HTTP API, as an ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import APIRouter, FastAPI, Response
from fastapi.responses import JSONResponse

from greenroom.engine.room import Greenroom
from greenroom.server.guard import Guard
from greenroom.server.problems import MEDIA_TYPE, Problem, answer_errors_with_problems
from greenroom.server.readiness import Readiness
from greenroom.server.routes import backstage, chats, library, messages, status, stories, turns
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
    app.state.room, app.state.token, app.state.readiness = room, token, readiness
    app.add_middleware(
        Guard,
        token=token,
        allowed_hosts=room.settings.allowed_hosts,
        allowed_origins=room.settings.allowed_origins,
    )
    answer_errors_with_problems(app)

    problem = {
        "description": "A problem",
        "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
    api = APIRouter(prefix="/api", responses={"default": problem, 422: problem})
    for routes in (turns, messages, chats, backstage, stories, library, status):
        api.include_router(routes.router)
    app.include_router(api)

    @app.get("/health", tags=["server"])
    async def health() -> Response:
        """200 once turns can be served. It needs no token."""
        if obstacle := readiness.obstacle():
            return Problem.saying(503, "not_ready", obstacle).response()
        return JSONResponse({"status": "ok"})

    describe_api = app.openapi

    def with_bearer_token() -> dict[str, object]:
        """The guard checks the token before any route, so FastAPI does not know of it."""
        document = describe_api()
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
        document["paths"]["/health"]["get"]["security"] = []
        return document

    app.openapi = with_bearer_token  # type: ignore[method-assign]
    return app
