"""Users with one of everything, each text marked so that a leak shows."""

import io
import zipfile

from PIL import Image

from greenroom.models.provider import Chunk
from greenroom.server.guard import USER_HEADER
from greenroom.testing import ScriptedModel
from tests.serving import TOKEN

OWNER = {"Authorization": f"Bearer {TOKEN}"}


class Parrot(ScriptedModel):
    """It recites its whole prompt as reasoning, and has nothing to say as a helper."""

    async def stream(self, request):
        self.requests.append(request)
        if request.purpose in ("act", "impersonate"):
            yield Chunk(f"<think>{self.prompts()[-1]}</think>")
        yield Chunk("{}" if request.schema else "The lamp burns on.")
        yield Chunk(finish="stop")


def picture():
    file = io.BytesIO()
    Image.new("RGB", (4, 4)).save(file, "PNG")
    return {"file": ("picture.png", file.getvalue())}


def text_of(response):
    if not response.content.startswith(b"PK"):
        return response.text
    return unzipped(response.content)


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = [archive.read(name) for name in archive.namelist()]
    return "\n".join(unzipped(p) if p[:2] == b"PK" else p.decode("latin-1") for p in parts)


class Caller:
    def __init__(self, http, headers, user_id="owner"):
        self.http, self.headers, self.id = http, headers, user_id

    async def request(self, method, path, body=None, **options):
        path = path if path.startswith("/") else f"/api/{path}"
        return await self.http.request(method, path, json=body, headers=self.headers, **options)

    async def __call__(self, method, path, body=None, **options):
        response = await self.request(method, path, body, **options)
        assert response.is_success, f"{method} {path}: {response.text}"
        return response.json() if response.content else None

    async def status(self, method, path, body=None, **options):
        return (await self.request(method, path, body, **options)).status_code

    async def start(self, **chat):
        return (await self("POST", "chats", chat))["id"]

    def acting_for(self, name):
        return Caller(self.http, self.headers | {USER_HEADER: name.encode()}, f"{self.id}:{name}")

    def at(self, http):
        return Caller(http, self.headers, self.id)


async def new_user(http, name, **more):
    owner = Caller(http, OWNER)
    await owner("POST", "users", {"name": name, **more})
    key = await owner("POST", "keys", {"user": name})
    return Caller(http, {"Authorization": f"Bearer {key['secret']}"}, name)


def story(mark, name="A story"):
    return {
        "greenroom_story": 1,
        "name": name,
        "notes": f"Notes {mark}",
        "style": f"Style {mark}",
        "opening": "You stand in a hall.",
        "start": "hall",
        "places": {"hall": {"name": "Hall"}},
        "cast": {"ada": {"name": "Ada", "place": "hall", "secret": f"Secret {mark}"}},
    }


async def publish(user, mark, name="Lia"):
    """A character with its book, another book, and a story. Only their insides are marked."""

    async def book(kind):
        entries = [
            {"uid": 0, "title": f"Title {mark}", "constant": True, "content": f"{kind} {mark}"},
            {"uid": 1, "title": f"Keyed {mark}", "keys": ["lamp", mark], "content": mark},
        ]
        return (await user("POST", "worldbooks", {"name": name, "entries": entries}))["id"]

    card = {
        "name": name,
        "description": f"Description {mark} {{{{setvar::hidden::{mark}}}}}",
        "greetings": ["Well met, {{user}}. {{persona}}"],
    }
    ids = {"character": (await user("POST", "characters", card))["id"]}
    ids |= {"own_book": await book("Inner"), "book": await book("Outer")}
    await user("PUT", f"characters/{ids['character']}/book", {"book": ids["own_book"]})
    await user("PUT", f"characters/{ids['character']}/avatar", files=picture())
    return ids | {"story": (await user("POST", "stories", story(mark, name)))["id"]}


async def share(user, ids, shared=True):
    for shelf, kind in (("characters", "character"), ("worldbooks", "book"), ("stories", "story")):
        await user("PUT", f"{shelf}/{ids[kind]}/sharing", {"shared": shared})


async def play(user, words, **chat):
    """The ids of a new chat, of its turn and reply, and of a fact that the player added."""
    chat_id = await user.start(**chat)
    turn = await user("POST", f"chats/{chat_id}/turns", {"text": f"I light the lamp. {words}"})
    ids = {"chat": chat_id, "turn": turn["receipt"]["turn"], "message": turn["message"]["id"]}
    if "character" in chat:
        fact = await user("POST", f"chats/{chat_id}/state/steering", {"text": f"Steer {words}"})
        ids["item"] = fact["id"]
    return ids


async def furnish(user, mark):
    ids = await publish(user, mark, name=f"Name {mark}")
    for kind in ("persona", "preset"):
        ids[kind] = (await user("POST", f"{kind}s", {"name": f"Name {mark}"}))["id"]
    await user("PUT", f"personas/{ids['persona']}/avatar", files=picture())
    chat = {"character": ids["character"], "worldbooks": [ids["book"]]}
    ids |= await play(user, mark, **chat, scenario="agentic-worldbook")
    await user("PUT", "mirror/our-chat", {"character": ids["character"]})
    messages = [{"id": "our-message", "role": "user", "text": f"Mirrored {mark}"}]
    await user("POST", "mirror/our-chat/messages", {"messages": messages})
    history = [{"role": "system", "content": f"Card {mark}"}, {"role": "user", "content": "Hello."}]
    await user("POST", "/v1/chat/completions", {"model": "direct", "messages": history})
    return ids
