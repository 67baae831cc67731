"""The web app: a shell from the server, and ES modules that call the HTTP API."""

from fastapi import FastAPI

from greenroom.server.routes import connections
from greenroom.web import authoring, pages, portraits
from greenroom.web.phone import Phone


def mount(app: FastAPI, phone: Phone | None = None) -> None:
    """Adds the pages to an application from `greenroom.server.app.create_app`."""
    phone_routes = (phone or Phone()).routes()
    for router in (connections.router, phone_routes, portraits.router, authoring.router):
        app.include_router(router, prefix="/api")
    app.include_router(pages.router)
    app.mount("/static", pages.Assets())
