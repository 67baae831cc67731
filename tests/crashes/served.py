"""The real `greenroom serve`, in a process that can be killed, and started again quickly."""

import asyncio
import multiprocessing
import os
import sys
from contextlib import asynccontextmanager, suppress

import httpx

from tests.postgres import free_port
from tests.serving import TOKEN, client_for

_FORKS = "forkserver" in multiprocessing.get_all_start_methods() and sys.platform == "linux"
_PROCESSES = multiprocessing.get_context("forkserver" if _FORKS else "spawn")
if _FORKS:  # Importing takes longer than all that a server does between two kills.
    _PROCESSES.set_forkserver_preload(["tests.crashes.preloaded"])

SHORT_SCHEDULES = """
[compact]
[memory]
diary.tiers.owner = { first_rounds = 3, recurring_rounds = 2 }
"""


class Served:
    def __init__(self, home, model_url, database_url=None):
        self.home, self._port = home, free_port()
        self._variables = {
            "home": home,
            "token": TOKEN,
            "model_url": model_url,
            "model": "actor",
            "helper_model": "helper",
            "context_tokens": 2_000,
            "reply_tokens": 200,
            "embedder": "none",
            "database_url": database_url or "",
        }
        (home / "scenarios").mkdir(parents=True, exist_ok=True)
        (home / "scenarios" / "classic.toml").write_text(SHORT_SCHEDULES)
        (home / "settings.toml").write_text("settle_seconds = 0.05\nrecovery.retries = 0\n")
        self.http = client_for(f"http://127.0.0.1:{self._port}")
        self.process = None

    def launch(self):
        self.process = _PROCESSES.Process(target=_serve, args=(self._variables, self._port))
        self.process.start()

    async def start(self):
        self.launch()
        while self.process.is_alive():
            with suppress(httpx.TransportError):
                if (await self.http.get("/health")).is_success:
                    return
            await asyncio.sleep(0.05)
        raise AssertionError("The server did not start.")

    async def kill(self):
        """SIGKILL, or on Windows TerminateProcess: nothing is flushed and no handler runs."""
        self.process.kill()
        await asyncio.to_thread(self.process.join)

    async def call(self, method, path, body=None, key=None):
        headers = {"Idempotency-Key": key} if key else {}
        return await self.http.request(method, f"/api{path}", json=body, headers=headers)

    async def ok(self, method, path, body=None, key=None):
        response = await self.call(method, path, body, key)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    async def start_chat(self, scenario):
        card = b'{"name": "Lia", "description": "She keeps the gate.", "first_mes": "Well met."}'
        imported = await self.http.post("/api/import", files={"file": ("lia.json", card)})
        body = {"character": imported.json()["id"], "scenario": scenario}
        return (await self.ok("POST", "/chats", body))["id"]

    async def messages(self, chat):
        return (await self.ok("GET", f"/chats/{chat}/messages?limit=1000"))["messages"]


@asynccontextmanager
async def served(home, model_url, database_url=None):
    server = Served(home, model_url, database_url)
    try:
        await server.start()
        yield server
    finally:
        await server.kill()
        await server.http.aclose()


def _serve(variables, port):
    from greenroom.cli.main import main

    for name in [name for name in os.environ if name.startswith("GREENROOM_")]:
        del os.environ[name]
    os.environ.update({f"GREENROOM_{name.upper()}": str(it) for name, it in variables.items()})
    sys.argv = ["greenroom", "serve", "--port", str(port), "--no-browser"]
    with open(os.devnull, "w") as sys.stdout:  # noqa: PTH123
        main()
