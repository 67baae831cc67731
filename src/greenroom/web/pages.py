"""The pages that the server renders, and signing a browser in."""

import mimetypes
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.types import Scope

from greenroom.server.tokens import OwnerToken
from greenroom.web.reference import outline

router = APIRouter(include_in_schema=False)

_COOKIE_SECONDS = 400 * 24 * 3600  # Browsers keep none for longer.
_SCREENS = ("chats", "characters", "stories", "worldbooks", "personas", "presets", "settings")
_templates = Environment(
    loader=PackageLoader("greenroom.web"), autoescape=True, undefined=StrictUndefined
)


class Assets(StaticFiles):
    def __init__(self) -> None:
        # The Windows registry often calls these plain text, which browsers refuse to run.
        mimetypes.add_type("text/javascript", ".js")
        mimetypes.add_type("text/css", ".css")
        mimetypes.add_type("image/svg+xml", ".svg")
        super().__init__(directory=Path(__file__).with_name("static"))

    async def get_response(self, path: str, scope: Scope) -> Response:
        """Always revalidated, so that an upgrade never mixes old modules with new."""
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "no-cache"
        return response


def page(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    """Language and theme come from cookies, so that the first paint is already right."""
    wanted = request.cookies.get("greenroom_language") or request.headers.get("accept-language", "")
    html = _templates.get_template(template).render(
        chinese=wanted.lower().startswith("zh"),
        theme=request.cookies.get("greenroom_theme", ""),
        size=request.cookies.get("greenroom_size", ""),
        **values,
    )
    return HTMLResponse(html, status, {"Cache-Control": "no-store"})


def let_in(request: Request, cookie_name: str, cookie_value: str) -> Response:
    """Redirects, so that the secret leaves the address bar."""
    response = RedirectResponse("/", 303, {"Cache-Control": "no-store"})
    # Lax, as a link opened from another app starts cross-site. The guard shields /api.
    response.set_cookie(
        cookie_name,
        cookie_value,
        max_age=_COOKIE_SECONDS,
        httponly=True,
        samesite="lax",
        secure=request.url.scheme == "https",
    )
    return response


@router.get("/")
async def home(request: Request, token: str | None = None) -> Response:
    return await screen(request) if token is None else await sign_in(request, token)


@router.post("/")
async def sign_in(request: Request, token: Annotated[str, Form()] = "") -> Response:
    owner: OwnerToken = request.app.state.token
    if owner.matches(token.strip()):
        return let_in(request, owner.cookie_name, owner.cookie_value)
    return page(request, "sign_in.html", 401, refused=True)


async def screen(request: Request) -> Response:
    if request.state.signed_in:
        return page(request, "app.html")
    return page(request, "sign_in.html", refused=False)


for _name in _SCREENS:
    router.add_api_route(f"/{_name}", screen)
    router.add_api_route(f"/{_name}/{{item}}", screen)


@router.get("/docs")
async def docs(request: Request) -> Response:
    return page(request, "docs.html", api=outline(request.app.openapi()))
