"""The web app: a shell from the server, and ES modules that call the HTTP API."""

from fastapi import FastAPI

from greenroom.web import pages, portraits


def mount(app: FastAPI) -> None:
    """Adds the pages to an application from `greenroom.server.app.create_app`."""
    app.include_router(portraits.router, prefix="/api")
    app.include_router(pages.router)
    app.mount("/static", pages.Assets())
