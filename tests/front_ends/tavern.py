"""A front end in miniature: it owns its history, and sends what fits of it."""

import difflib
import hashlib
import json

from tests.support import texts

GREETING = "Well met, Sam. Mind the step."
CARD = "Lia keeps the keys of the north tower."


def system(text, **more):
    return {"role": "system", "content": text, **more}


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def unique(seed, words=6):
    """Words that no other seed gives."""
    digest = hashlib.sha256(str(seed).encode()).hexdigest()
    return " ".join(f"w{digest[at * 5 : at * 5 + 5]}" for at in range(words))


class Replies:
    def __init__(self):
        self.count = 0

    def __call__(self, request):
        self.count += 1
        return f"{unique(self.count, 11)}. {unique(-self.count, 3)}"


def chunks(response):
    events = [line[6:] for line in response.text.split("\n\n") if line]
    assert events.pop() == "[DONE]"
    return [json.loads(event) for event in events]


async def post(http, messages, *, headers=None, model="direct", **fields):
    body = {"model": model, "messages": messages, **fields}
    return await http.post("/v1/chat/completions", json=body, headers=headers)


async def complete(http, messages, **fields):
    """Gives the reply, and the id of the chat that it went to."""
    response = await post(http, messages, **fields)
    assert response.status_code == 200, response.text
    if fields.get("stream"):
        parts = [chunk["choices"][0] for chunk in chunks(response)]
        text, ending = "".join(part["delta"].get("content", "") for part in parts), parts[-1]
    else:
        ending = response.json()["choices"][0]
        text = ending["message"]["content"]
    return text, ending.get("greenroom", {}).get("chat")


async def only_chat(room):
    [info] = await room.chats()
    return await room.chat(info.id)


class Tavern:
    def __init__(self, http, *, window=None, prefixes=False, greeting=GREETING, **fields):
        self.http, self.window, self.prefixes = http, window, prefixes
        self.fields = {"stream": True, **fields}
        self.lines = [assistant(greeting)] if greeting else []
        self.chat = None

    @property
    def texts(self):
        return [line["content"] for line in self.lines]

    def shown(self):
        names = {"user": "Sam: ", "assistant": "Lia: "}
        lines = self.lines[-self.window :] if self.window else self.lines
        return [
            {**line, "content": names[line["role"]] * self.prefixes + line["content"]}
            for line in lines
        ]

    def messages(self, *after):
        return [
            system("Write Lia's next reply in a fictional chat between Lia and Sam."),
            system(CARD),
            system("[Start a new Chat]"),
            *self.shown(),
            *after,
        ]

    async def generate(self, *after):
        text, self.chat = await complete(self.http, self.messages(*after), **self.fields)
        return text

    async def say(self, *said):
        for text in said:
            self.lines.append(user(text))
            self.lines.append(assistant(await self.generate()))
        return self.texts[-1]

    async def swipe(self):
        self.lines.pop()
        self.lines.append(assistant(await self.generate()))
        return self.texts[-1]

    async def go_on(self):
        self.lines[-1]["content"] += await self.generate(system("[Continue your last message.]"))

    def edit(self, at, text):
        self.lines[at]["content"] = text

    async def assert_in_step(self, room):
        ours = await texts(await room.chat(self.chat))
        assert ours == self.texts, "\n".join(difflib.ndiff(self.texts, ours))
