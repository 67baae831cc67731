"""Players go on with three chats over HTTP while the server is killed under them."""

import asyncio
import json
import random
from collections import Counter
from itertools import count
from types import SimpleNamespace

import httpx

from greenroom import Greenroom, Settings
from greenroom.engine.store_check import check_store
from greenroom.testing import ScriptedModel
from greenroom.testing.server import ScriptedServer, Streamed
from tests.crashes.answers import helper_request
from tests.crashes.served import served
from tests.simulation import checks
from tests.simulation.helpers import REPAIRS, answer_to
from tests.simulation.markers import marker, markers_in, prose
from tests.simulation.oracle import Node, Tree
from tests.simulation.stage import origins

_SCENARIOS = ("agentic-worldbook", "story", "classic")


class _Player:
    def __init__(self, server, chat, dice, numbers):
        self.server, self.id, self.dice, self.numbers = server, chat, dice, numbers
        self.tree, self.ids = Tree(), {}
        self.possible = []
        """What the chat may hold if the move under way is never answered."""
        self.unanswered = self.reply = None
        self.may_read = frozenset()
        self.acknowledged = Counter()

    async def begin(self):
        [greeting] = await self.server.messages(self.id)
        await self._agree([Tree().add(Node("greeting", None, "assistant", greeting["text"]))])

    async def play(self, moved):
        try:
            await self.recover()
            while True:
                await self._move()
                moved.release()
                await asyncio.sleep(self.dice.choice((0, 0, 0.1, 0.3)))
        except httpx.TransportError:
            pass

    async def recover(self):
        """The move is there whole or not at all, and repeating it doubles nothing."""
        await self._agree(self.possible or [self.tree])
        if self.unanswered:
            await self._send(*self.unanswered)

    async def _move(self):
        tree, number = self.tree, next(self.numbers)
        move = self.dice.choices(
            ("send", "regenerate", "edit", "delete", "rewind"), (8, 2, 2, 1, 1)
        )[0]
        text, last = prose(marker(number, 0), self.dice), tree.path[-1]
        old = self.dice.choice(tree.path[1:] or [None])
        if move == "send" or old is None:
            await self._send(f"said {number}", text)
        elif move == "regenerate":
            await self._turn(
                tree, last.parent if last.role == "assistant" else last.key, "/regenerate"
            )
        elif move == "edit":
            edited = tree.edit(old.key, text=text, status="complete")
            await self._request([edited], "PATCH", f"/messages/{self.ids[old.key]}", {"text": text})
        elif move == "delete":
            await self._request([tree.delete(old.key)], "DELETE", f"/messages/{self.ids[old.key]}")
        else:
            back = self.dice.choice(tree.path[-4:])
            await self._request(
                [tree.select(back.key)], "POST", "/select", {"message": self.ids[back.key]}
            )

    async def _send(self, key, text):
        self.unanswered, last = (key, text), self.tree.path[-1]
        if (last.parent, last.status) == (key, "complete"):
            await self._request([self.tree], "POST", "/turns", {"text": text}, key)
        else:
            await self._turn(*self.tree.saying(key, text), "/turns", {"text": text}, key)
        self.unanswered = None

    async def _turn(self, opened, tip, *request):
        number = next(self.numbers)
        self.reply = first, second = prose(marker(number, 1), self.dice), " The fire settles."
        self.history = opened.markers_on(opened.path_to(tip))
        replies = ((first, "cut"), (first + second, "cut"), (first + second, "complete"))
        trees = [opened.add(Node(f"reply {number}", tip, "assistant", *reply)) for reply in replies]
        await self._request([opened, *trees], "POST", *request)

    async def _request(self, trees, method, path, *rest):
        self.possible = [self.tree, *trees]
        self.may_read = self.may_read.union(*(tree.kept for tree in self.possible))
        await self.server.ok(method, f"/chats/{self.id}{path}", *rest)
        self.tree, self.possible = trees[-1], []
        self.acknowledged[method] += 1
        await self._agree([self.tree])

    async def _agree(self, trees):
        messages = await self.server.messages(self.id)
        seen = [(m["role"], m["text"], m["incomplete"]) for m in messages]
        for tree in trees:
            if seen == [(node.role, node.text, node.status != "complete") for node in tree.path]:
                self.tree, self.possible = tree, []
                self.ids |= {node.key: m["id"] for node, m in zip(tree.path, messages, strict=True)}
                return
        raise AssertionError(f"The chat ends {seen[-3:]}, and should end {trees[-1].path[-3:]}.")


class _Model:
    def __init__(self, dice):
        self.dice, self.players, self.leaks = dice, [], []

    def answer(self, body):
        read, pause = markers_in(json.dumps(body["messages"])), asyncio.Event()
        slow = self.dice.random() < 0.15
        asyncio.get_running_loop().call_later(
            self.dice.uniform(0, 2.5 if slow else 0.05), pause.set
        )
        if body["model"] == "actor":
            player = next(p for p in self.players if p.name in body["messages"][0]["content"])
            self._note("the Actor", read - player.history)
            return Streamed([player.reply[0], pause, player.reply[1]])
        request = helper_request(body)
        old = [p.tree.outdated if request.purpose in REPAIRS else set() for p in self.players]
        extra = (read - p.may_read - more for p, more in zip(self.players, old, strict=True))
        self._note(request.purpose, min(extra, key=len))
        return Streamed([pause, answer_to(request, dice=self.dice)])

    def _note(self, reader, leaked):
        if leaked:
            self.leaks.append(f"{reader} read {origins(leaked)}")


async def survive(kills, home, seed, database_url=None):
    """Gives counts of what happened. It raises at the first loss or leak."""
    dice, numbers, counts = random.Random(seed), count(1), Counter()
    model = _Model(dice)
    settings = Settings(home=home, database_url=database_url, embedder={"model": "none"})
    async with ScriptedServer() as provider, served(home, provider.url, database_url) as server:
        provider.always(model.answer)
        for scenario in _SCENARIOS:
            player = _Player(server, await server.start_chat(scenario), dice, numbers)
            player.name = f"Player-of-{scenario}"
            await server.ok("PATCH", f"/chats/{player.id}", {"persona": {"name": player.name}})
            await player.begin()
            model.players.append(player)
        for _ in range(kills):
            await _one_life(server, model.players, dice)
            counts["kills"] += 1
            counts["moves cut short"] += sum(bool(player.possible) for player in model.players)
            for player in model.players:
                # The old process is gone, so no request for text that was dropped is on its way.
                trees = player.possible or [player.tree]
                player.may_read = frozenset().union(*(tree.kept for tree in trees))
            if dice.random() < 0.1:
                server.launch()
                await asyncio.sleep(dice.uniform(0, 0.5))
                await server.kill()
                counts["kills while starting"] += 1
            await server.start()
            assert not model.leaks
        await _audit(server, model.players, settings)
        assert not model.leaks
    counts["moves acknowledged"] = sum(player.acknowledged.total() for player in model.players)
    return counts + Counter({"model calls": len(provider.requests)})


async def _one_life(server, players, dice):
    moved = asyncio.Semaphore(0)

    async def kill():
        for _ in range(dice.randint(1, 8)):
            await moved.acquire()
        await asyncio.sleep(dice.uniform(0, dice.choice((0.02, 0.3, 1.5))))
        await server.kill()

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(kill())
        for player in players:
            tasks.create_task(player.play(moved))


async def _audit(server, players, settings):
    stage = SimpleNamespace(settings=settings)
    await asyncio.gather(*(player.recover() for player in players))
    for player in players:
        for _ in range(3):
            if not (await server.ok("POST", f"/chats/{player.id}/wait"))["failures"]:
                break
        state = await server.ok("GET", f"/chats/{player.id}/state")
        assert markers_in(json.dumps(state)) <= player.tree.kept
        checks.store(stage, player)
        checks.purged(stage, player.id, player.tree.deleted)
    async with Greenroom(settings, model=ScriptedModel()) as room:
        assert (await check_store(room.setup)).findings == []
