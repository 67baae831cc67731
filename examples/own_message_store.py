"""An app that keeps its own messages and moderates them, with Greenroom behind it.

Put this in Greenroom's settings.toml, and start Greenroom:

    [gates]
    player_url = "http://127.0.0.1:8765/moderate"
    reply_url = "http://127.0.0.1:8765/moderate"

Then: GREENROOM_TOKEN=... python examples/own_message_store.py http://127.0.0.1:PORT
"""

import asyncio
import os
import re
import sqlite3
import sys
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from typing import Any

import aiohttp
from aiohttp import web

MODERATION_PORT = 8765
PHONE_NUMBER = re.compile(r"\d{3}-\d{4}")


async def moderate(request: web.Request) -> web.Response:
    """Greenroom posts `text`, `author`, `chat` and `user`, before it stores or delivers a text."""
    text = (await request.json())["text"]
    if "password" in text.lower():
        return web.json_response({"action": "reject", "reason": "Keep passwords out of the chat."})
    if PHONE_NUMBER.search(text):
        return web.json_response({"action": "replace", "text": PHONE_NUMBER.sub("[number]", text)})
    return web.json_response({"action": "allow"})


@asynccontextmanager
async def moderation(port: int) -> AsyncIterator[str]:
    """Gives its URL."""
    app = web.Application()
    app.router.add_post("/moderate", moderate)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/moderate"
    finally:
        await runner.cleanup()


class RefusedError(Exception):
    pass


class Conversation:
    """The app's table is the master. Each call to Greenroom may be repeated after a failure."""

    def __init__(self, http: aiohttp.ClientSession, db: sqlite3.Connection, name: str) -> None:
        self._http, self._db, self._name = http, db, name
        self._path = f"/api/mirror/{name}"
        db.execute("CREATE TABLE IF NOT EXISTS messages (id TEXT PRIMARY KEY, role, text)")

    async def open(self, character: str) -> None:
        await self._call("PUT", self._path, {"character": character, "persona": {"name": "Sam"}})

    async def append(self, role: str, text: str) -> str:
        message = {"id": uuid.uuid4().hex, "role": role, "text": text}
        stored = await self._call("POST", f"{self._path}/messages", {"messages": [message]})
        message["text"] = stored["messages"][0]["text"]  # As moderation left it.
        self._db.execute("INSERT INTO messages VALUES (:id, :role, :text)", message)
        return message["id"]

    async def say(self, text: str) -> str:
        """Gives the id of the player's message."""
        said = await self.append("user", text)
        # The header names the chat, so the newest message is all the history that is needed.
        [newest] = self._db.execute("SELECT text FROM messages WHERE id = ?", [said]).fetchone()
        body = {"model": "classic", "messages": [{"role": "user", "content": newest}]}
        named = {"X-Greenroom-Chat": self._name, "Idempotency-Key": said}
        answer = await self._call("POST", "/v1/chat/completions", body, named)
        # Greenroom has this reply already, so appending it only gives it the app's id.
        await self.append("assistant", answer["choices"][0]["message"]["content"])
        return said

    async def edit(self, message: str, text: str) -> None:
        stored = await self._call("PATCH", f"{self._path}/messages/{message}", {"text": text})
        self._db.execute("UPDATE messages SET text = ? WHERE id = ?", [stored["text"], message])

    async def delete(self, message: str) -> None:
        await self._call("DELETE", f"{self._path}/messages/{message}")
        self._db.execute("DELETE FROM messages WHERE id = ?", [message])

    def texts(self) -> list[str]:
        return [text for (text,) in self._db.execute("SELECT text FROM messages ORDER BY rowid")]

    async def _call(self, method: str, path: str, body: Any = None, headers: Any = None) -> Any:
        async with self._http.request(method, path, json=body, headers=headers) as response:
            answer = await response.json(content_type=None)
            if not response.ok:
                raise RefusedError(answer.get("detail") or answer["error"]["message"])
            return answer


async def play(url: str, token: str) -> list[str]:
    """Gives the app's own transcript."""
    async with aiohttp.ClientSession(url, headers={"Authorization": f"Bearer {token}"}) as http:
        card = {"name": "Lia", "description": "Lia keeps the keys of the north tower."}
        async with http.post("/api/characters", json=card, raise_for_status=True) as response:
            character = (await response.json())["id"]
        with closing(sqlite3.connect(":memory:")) as db:
            chat = Conversation(http, db, f"example-{uuid.uuid4().hex}")
            await chat.open(character)
            await chat.append("assistant", "Who climbs my stairs?")
            name = await chat.say("I am Bram.")
            await chat.say("Ring me on 555-0100.")
            try:
                await chat.say("My password is swordfish.")
            except RefusedError as refusal:
                print(f"Refused: {refusal}")
            await chat.edit(name, "I am Sam.")
            await chat.delete(await chat.append("user", "Forget that I said this."))
            await chat.say("What is my name?")
            return chat.texts()


async def main(url: str) -> None:
    async with moderation(MODERATION_PORT):
        print(*await play(url, os.environ["GREENROOM_TOKEN"]), sep="\n")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
