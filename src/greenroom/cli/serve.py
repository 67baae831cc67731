"""`greenroom serve`."""

from typing import TYPE_CHECKING, Annotated

import typer

from greenroom.cli.running import say, with_room
from greenroom.errors import SetupError

if TYPE_CHECKING:
    from greenroom.engine.room import Greenroom

USUAL_PORT = 8642


def serve(
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help=f"By default {USUAL_PORT}, or any if that is taken."),
    ] = None,
    host: Annotated[str, typer.Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    browser: Annotated[bool, typer.Option(help="Open the web app.")] = True,
) -> None:
    """Serve the web app and the HTTP API."""
    with_room(lambda room: _serve(room, host, port, browser))


async def _serve(room: Greenroom, host: str, port: int | None, browser: bool) -> None:
    import gc
    import threading
    import webbrowser
    from urllib.parse import quote

    from greenroom import web
    from greenroom.server.app import create_app
    from greenroom.server.serving import Server, address, listen
    from greenroom.server.tokens import OwnerToken

    try:
        listener = listen(host, USUAL_PORT if port is None else port)
    except SetupError:
        if port is not None:
            raise
        listener = listen(host, 0)
    token = OwnerToken.of(room.settings)
    link = f"{address(listener)}/?token={quote(token.value, safe='')}"

    def started() -> None:
        gc.freeze()  # What is loaded by now never becomes garbage, so spare turns the scan.
        # A token from the settings is an operator's secret, and this output may be a log.
        say(f"Greenroom is at {address(listener) if room.settings.token else link}")
        say(f"Its data is in {room.settings.home}. Press Ctrl-C to stop.", dim=True)
        if browser:
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()

    app = create_app(room, token)
    web.mount(app)
    await Server(app, started).serve([listener])
