import json
import re

import numpy as np

from greenroom import Scenario
from greenroom.memory.module import Memory, MemorySettings, mount_memory
from greenroom.search import Embedder
from tests.conftest import LIA
from tests.support import chat_log, play

MARKER = re.compile(r"zq[a-z]+")
FILLER = "The wind moves over the grey hills and the road goes on between them. "


def mount(room, caches, **settings):
    memory = mount_memory(MemorySettings(**settings), caches)
    room.scenarios.add(Scenario("remembering", [memory]))
    return memory


async def start(room, caches, **settings):
    mount(room, caches, **settings)
    card = await room.characters.create(LIA.model_copy(update={"greetings": ("Hello.",)}))
    return await room.start_chat(card.id, scenario="remembering", persona={"name": "Sam"})


async def imported(room, caches, lines, **settings):
    mount(room, caches, **settings)
    chat = await room.chat((await room.import_bytes(chat_log(lines), "log.jsonl")).id)
    await chat.configure(scenario="remembering")
    return chat


def long_past(*planted, length=301):
    """A log that overflows the scripted model's window, with `planted` near its start."""
    lines = [FILLER * 3 for _ in range(length)]
    for number, line in enumerate(planted):
        lines[10 + 6 * number] = line
    return lines


async def rounds(chat, model, count, first=0):
    for number in range(first, first + count):
        await play(chat, model, f"I walk to stone {number}.", f"Lia counts stone {number}.")


async def remembered(chat):
    return (await chat.state())["memory"]


async def search(room, chat, query, limit=10):
    memory = room.scenarios.get("remembering").module(Memory)
    return [hit.text for hit in await memory.search(await chat.play(), query, limit)]


def tail(model):
    """The part of the Actor's last prompt that is not card or history."""
    return [r for r in model.requests if r.purpose == "act"][-1].messages[-1].tail


def echo_notes(request):
    """A diarist who notes the marker words that it read, or else the first line."""
    story = request.messages[0].text.partition("<story>\n")[2]
    return notes(*[f"{word}." for word in MARKER.findall(story)] or [story.partition("\n")[0]])


def notes(*sentences):
    return json.dumps({"promised": " ".join(sentences), "revealed": "", "changed": ""})


class Synonyms:
    """An embedding model that knows two meanings."""

    english_only = False

    def __init__(self, id="synonyms", loaded=None, fault=None):
        self.id, self._loaded, self._fault = id, loaded, fault
        self.documents = []

    async def load(self):
        if self._fault:
            raise self._fault
        if self._loaded:
            await self._loaded.wait()

    async def embed(self, groups, *, queries):
        self.documents += [] if queries else [" ".join(group) for group in groups]
        return [np.array([self._vector(text) for text in group], np.float32) for group in groups]

    async def close(self):
        pass

    def embedder(self, local=True):
        return Embedder(self, endpoint=None if local else self.id)

    def _vector(self, text):
        about_birds = "falcon" in text or "bird" in text
        return [1, -1] * 32 if about_birds else [1, 1] * 32
