"""An engine between two scripted models that check every prompt, and the chats played on it."""

import asyncio
import random
from collections import Counter
from contextvars import ContextVar
from dataclasses import dataclass, field

from greenroom import Book, Card, Entry, Greenroom, Settings
from greenroom.models.tokens import estimate_tokens
from greenroom.testing import ScriptedModel
from tests.simulation import helpers
from tests.simulation.markers import SECRET, markers_in, markers_of, step_of
from tests.simulation.oracle import Node, Tree
from tests.simulation.service import MemoryService
from tests.story.stage_kit import gate_file

ACTOR_WINDOW, HELPER_WINDOW = 1_500, 6_000

_CARD = Card(name="Lia", description="{{char}} keeps the gate.", greetings=("Well met, {{user}}.",))
_BOOK = Book(
    name="Sayings",
    entries=(
        Entry(uid=1, keys=("lantern",), content="Lanterns are taxed.", sticky=3),
        Entry(uid=2, keys=("cellar",), content="Cellars flood.", cooldown=4),
    ),
)
# Short schedules, so that a few turns bring chapters, roll-ups and diary entries.
_SCENARIOS = {
    "classic": """
        [compact]
        step_ratio = 0.14
        [memory]
        share = 0.2
        runtime = "{runtime}"
        {memory}
    """,
    "noted": 'extends = "classic"\n[pre_actor]',
}
_SERVICE = '{ url = "http://memory.invalid" }'
_HOOKS = f"before = [{_SERVICE}]\nafter = [{_SERVICE}]"
_MEMORY = {
    "builtin": """
        diary.tiers.owner = { first_rounds = 3, recurring_rounds = 2 }
        table = { writer = "WRITER", every_rounds = 2 }
    """,
    "hooks": _HOOKS,
    "shadow": _HOOKS,
    "external": f"service = {_SERVICE}",
}
REMEMBERING = tuple(_SCENARIOS)
"""The scenarios that have the cast's memory runtime."""
_SETTLING = ("story_advance", "story_settle", "story_confirm", "happened")

playing = ContextVar("playing", default=None)
"""Tasks inherit it, which tells whose a helper's call is."""


class Fault(AssertionError):
    def __init__(self, rule, detail=""):
        super().__init__(f"{rule}: {detail}")
        self.rule = rule


@dataclass(eq=False)
class Seat:
    """One chat, and what is known about it."""

    id: str
    tree: Tree
    scenario: str
    in_doubt: frozenset = frozenset()
    """Markers that may be read as well, while a move is under way or its outcome unknown."""
    corrections: dict = field(default_factory=dict)
    """By collection and item, the marker that the player wrote there."""
    story_turns: dict = field(default_factory=dict)
    """By the player's message, the story's turn and roll. Emptied when anything is edited."""
    purged: frozenset = frozenset()

    def may_read(self, request):
        old = self.tree.outdated if request.purpose in helpers.REPAIRS else frozenset()
        secret = {SECRET} if request.purpose == "story_veto" else frozenset()
        return self.tree.kept | self.in_doubt | old | secret


class _Model(ScriptedModel):
    def __init__(self, answer, **info):
        super().__init__(**info)
        self._answer = answer

    def stream(self, request):
        self.requests.clear()
        self.always(request.purpose, self._answer)
        return super().stream(request)


class Stage:
    def __init__(self, cast, home, database_url):
        self.cast, self.loop = cast, asyncio.get_running_loop()
        self.settings = Settings(
            home=home,
            database_url=database_url,
            embedder={"model": "none"},
            recovery={"retries": 1},
            reply_tokens=150,
        )
        self.seats, self.ids = [], {}
        self.dice, self.mood = random.Random(cast.seed), "honest"
        self.service = self.loop.network = MemoryService(self)
        self.act = None
        """Answers the Actor's requests in the turn that is under way."""
        self.faults = []
        self.calls = []
        """When each request was made, and its purpose."""
        self.sections = Counter()
        self.billed = 0
        """The calls that the ledger need not hold, since a crash came too soon after them."""
        (home / "scenarios").mkdir(parents=True)
        memory = _MEMORY[cast.memory].replace("WRITER", cast.table)
        for name, text in _SCENARIOS.items():
            filled = text.format(runtime=cast.memory, memory=memory)
            (home / "scenarios" / f"{name}.toml").write_text(filled)

    async def open(self):
        local, size = bool(self.cast.local), "1b" if self.cast.small else "70b"
        actor = _Model(
            self._acting, window=ACTOR_WINDOW, local=local, can_prefill=self.cast.prefill
        )
        helper = _Model(self._helping, window=HELPER_WINDOW, local=local, name=f"helper-{size}")
        self.room = await Greenroom(self.settings, model=actor, helper_model=helper).__aenter__()
        token = playing.set(None)
        await self.room.resume()
        playing.reset(token)

    async def close(self):
        await self.room.__aexit__(None, None, None)

    async def begin(self):
        room, scenario = self.room, self.cast.scenario
        if scenario == "story":
            truths = [{"text": f"The gate was built by {SECRET}.", "secret": True}]
            story = await room.import_bytes(gate_file(truths=truths, endings={}), "gate.json")
            content = {"story": story.id}
        else:
            book = await room.worldbooks.create(_BOOK)
            content = {"character": (await room.characters.create(_CARD)).id}
            content["worldbooks"] = [book.id]
        chat = await room.start_chat(scenario=scenario, persona={"name": "Sam"}, **content)
        tree = Tree()
        for greeting in await chat.messages():
            tree = tree.add(Node("greeting", None, "assistant", greeting.text))
            self.ids["greeting"] = greeting.id
        self.seats.append(Seat(chat.id, tree, scenario))

    def fail(self, rule, detail=""):
        """For what is found inside the engine's own tasks, which would swallow an error."""
        self.faults.append(Fault(rule, detail))

    def _acting(self, request):
        self._receive(request, ACTOR_WINDOW)
        return self.act(request)

    async def _helping(self, request):
        read, purpose = self._receive(request, HELPER_WINDOW), request.purpose
        seats = [playing.get()] if playing.get() else self.seats
        if not any(read <= seat.may_read(request) for seat in seats):
            leaked = min((read - seat.may_read(request) for seat in seats), key=len)
            self.fail(f"text that is not kept reached {purpose}", origins(leaked))
        elif (seat := playing.get()) and not seat.in_doubt:
            self._check_reach(seat, purpose, read)
        return await helpers.answer(request, self.mood, self.dice)

    def _check_reach(self, seat, purpose, read):
        tree = seat.tree
        by_director = purpose == "happened" and seat.scenario != "story"
        if purpose in ("chapter", "diary") and (newest := read - tree.played_past):
            self.fail(f"{purpose} covered the newest group", origins(newest))
        last = tree.nodes.get(tree.leaf)
        settling = purpose in _SETTLING and not by_director
        if settling and last and last.role == "user" and read & markers_of(last.text):
            self.fail("a turn's input settled the turn before it", purpose)

    def _receive(self, request, window):
        self.calls.append((self.loop.time(), request.purpose))
        parts = [request.system, request.prefill, *(m.whole for m in request.messages)]
        if (tokens := sum(map(estimate_tokens, parts)) + request.max_tokens) > window:
            self.fail(f"the prompt of {request.purpose} overran the window", f"{tokens} tokens")
        return markers_in("\n".join(parts))


def origins(words):
    return ", ".join(
        "the story's secret" if word == SECRET else f"{word} of step {step_of(word)}"
        for word in sorted(words)
    )
