"""Long chats whose every message has a marker word, and a summariser that keeps the markers."""

import itertools
import re

from greenroom import Scenario
from greenroom.compact.module import Compact, CompactSettings
from greenroom.prompt.sections import Section, Slot
from greenroom.slots.module import Module
from tests.conftest import LIA
from tests.support import chat_log

RAIN = "The rain keeps falling on the old slate roof. "
MARKER = re.compile(r"\bw\d+x\b")
HELPER_TASKS = ("chapter", "roll_up")


def markers(text):
    return set(MARKER.findall(text))


def line(number, sentences=12):
    return f"w{number}x {RAIN * sentences}".strip()


def keep_markers(request):
    return "- " + " ".join(MARKER.findall(request.messages[0].text)) + "."


def full_length(request):
    """As long as the prompt allows, with the first and last marker of the source."""
    words = int(re.search(r"(\d+) words", request.messages[0].text)[1])
    found = MARKER.findall(request.messages[0].text) or ["nothing"]
    notes = [f"- Note {n} says that the rain fell on the roof." for n in range(words // 10)]
    return "\n".join([f"- From {found[0]} to {found[-1]}.", *notes])


def cacheable(request):
    return request.system + "".join(f"\n{m.role}\n{m.text}" for m in request.messages)


def acts(model):
    return [request for request in model.requests if request.purpose == "act"]


def helper_calls(model):
    return [request for request in model.requests if request.purpose in HELPER_TASKS]


def repeats(model):
    pairs = itertools.pairwise(map(cacheable, acts(model)))
    return [new.startswith(old) for old, new in pairs]


class Adds(Module):
    name = "adds"

    def __init__(self, *sections):
        self.sections = sections

    async def set_stage(self, turn):
        turn.sections += self.sections


def lore(sentences):
    return Adds(Section("lore", Slot.LORE, RAIN * sentences, optional=True))


def mount(room, model, *others, summarise=keep_markers, **settings):
    compact = Compact(CompactSettings(**settings))
    room.scenarios.add(Scenario("long", [compact, *others]))
    for task in HELPER_TASKS:
        model.always(task, summarise)
    return compact


class Story:
    def __init__(self, chat, model, start=0, sentences=12):
        self.chat, self.model = chat, model
        self.lines = (line(number, sentences) for number in itertools.count(start))
        model.always("act", lambda _: next(self.lines))

    @classmethod
    async def begin(cls, room, model, *others, sentences=12, **settings):
        mount(room, model, *others, **settings)
        card = await room.characters.create(LIA)
        chat = await room.start_chat(card.id, scenario="long", persona={"name": "Sam"})
        return cls(chat, model, sentences=sentences)

    @classmethod
    async def imported(cls, room, model, messages, *others, **settings):
        mount(room, model, *others, **settings)
        log = chat_log([line(number) for number in range(messages + 1)])
        chat = await room.chat((await room.import_bytes(log, "log.jsonl")).id)
        await chat.configure(scenario="long")
        return cls(chat, model, start=messages + 1)

    async def turns(self, count=1, *, wait=True):
        for _ in range(count):
            self.receipt = (await self.chat.send(next(self.lines))).receipt
            if wait:
                await self.chat.wait()
        return self.receipt

    async def until(self, condition, *, wait=True):
        for _ in range(400):
            await self.turns(wait=wait)
            if condition():
                return self.receipt
        raise AssertionError("It never happened.")

    async def until_compacted(self, *, wait=True):
        before = self.report["boundary"] if hasattr(self, "receipt") else 0
        return await self.until(lambda: self.report["boundary"] > before, wait=wait)

    @property
    def report(self):
        return self.receipt.modules["compact"]

    @property
    def prompt(self):
        return self.model.prompts("act")[-1]

    @property
    def summary(self):
        first = acts(self.model)[-1].messages[0].text
        return first if "The story so far" in first else ""

    async def kept_markers(self):
        return markers(" ".join(m.text for m in await self.chat.messages(limit=1000)))

    async def forgotten(self):
        """What the last prompt should have had, in the summary or in the history."""
        messages = (await self.chat.messages(limit=1000))[:-1]
        return markers(" ".join(m.text for m in messages if not m.hidden)) - markers(self.prompt)

    async def summaries(self, level=None):
        items = await self.chat.derived("summaries").items()
        return [item for item in items if level in (None, item["level"])]
