"""One turn: what the Actor does, and what the chat must then hold."""

import asyncio
from dataclasses import replace
from itertools import zip_longest

from greenroom.errors import (
    ChatBusy,
    Conflict,
    ContextOverflow,
    ModelError,
    ModelUnreachable,
    StoreError,
    StreamBroken,
)
from greenroom.models.provider import Chunk
from tests.simulation import checks
from tests.simulation.markers import marker, markers_in, markers_of, prose
from tests.simulation.oracle import Node
from tests.simulation.stage import Fault, origins

_STATUSES = {"stopped": "stopped", "breaks": "cut", "fails": None, "empty": None}
_OVERFLOW = ContextOverflow("It is too long.", prompt_tokens=1_200, window=1_300)


class Turn:
    def __init__(self, player, step, attempt=0):
        self.player, self.step, self.attempt = player, step, attempt
        self.stage, self.seat, self.dice = player.stage, player.seat, player.dice
        self.before = self.opened = self.seat.tree
        self.tip = self.continuing = self.request = None
        self.key = f"reply {step.number}.{attempt}"
        words = [marker(step.number, 4 * attempt + part) for part in (1, 2, 3)]
        self.first = prose(words[0], self.dice)
        self.second = f" Then {words[1]} looks up."
        self.hidden = f'<tableEdit>insertRow(4, {{1: "{words[0]}"}})</tableEdit>'
        self.thought = words[2] if self.dice.random() < 0.2 else ""
        self.prompted, self.released = asyncio.Event(), asyncio.Event()
        self.start = None

    async def plan(self):
        """False where the chat offers no such move now."""
        step, tree, chat = self.step, self.before, self.player.chat
        last = tree.nodes.get(tree.leaf)
        text, said = prose(marker(step.number, 0), self.dice), f"said {step.number}"
        replied = last is not None and last.role == "assistant"
        if step.move == "choose" and (choices := await chat.choices()):
            choice = self.dice.choice(choices)
            self.opened, self.tip = tree.saying(said, choice.text)
            self.start = lambda: chat.choose(choice.id)
        elif step.move in ("send", "choose"):
            self.step, self.text = replace(step, move="send"), text
            self.opened, self.tip = tree.saying(said, text)
            self.start = lambda: chat.send(text, key=said)
        elif step.move == "reword" and (own := [n for n in tree.path if n.role == "user"]):
            old = self.dice.choice(own[-2:])
            self.opened, self.tip = tree.add(Node(said, old.parent, "user", text)), said
            self.start = lambda: chat.edit_and_regenerate(self.stage.ids[old.key], text)
        elif step.move == "continue" and replied and not last.hidden and len(last.text) < 600:
            self.tip, self.continuing, self.start = last.parent, last, chat.continue_reply
        elif step.move == "regenerate":
            self.tip, self.start = last.parent if replied else tree.leaf, chat.regenerate
        elif step.move == "impersonate":
            self.tip, self.start = tree.leaf, chat.impersonate
        return self.start is not None

    async def play(self):
        seat, step = self.seat, self.step
        doubt = seat.in_doubt
        seat.tree, seat.in_doubt = self.opened, doubt | self.before.kept
        self.stage.act = self._act
        run = self.start()
        try:
            await run.until_accepted()
            seat.in_doubt = doubt
            if step.during:
                await self._interrupt(run)
            elif step.actor == "stopped":
                await anext(parts := aiter(run))
                await asyncio.sleep(self.dice.choice((0, 1.5)))
                await self.player.chat.stop()
                await parts.aclose()
            result, error = await run, None
        except (ModelError, StoreError, Conflict) as caught:
            result, error = None, caught
        self.stage.loop.disk.heal()
        await self._judge(result, error)
        if not isinstance(error, StoreError):
            seat.in_doubt = doubt
        repeatable = step.move == "send" and not (step.during or self.attempt)
        if repeatable and self.dice.random() < (0.6 if error else 0.05):
            await self._repeat()

    async def _act(self, request):
        is_long = len(request.messages) > 12
        overflows = self.step.actor == "overflows" and self.request is None and is_long
        self.request = request
        self._check_prompt(request)
        self.prompted.set()
        first = [f"<think>{self.thought}</think>"] * bool(self.thought) + [" " + self.first]
        rest = [self.second, *[self.hidden] * (self.stage.cast.table == "actor")]
        if self.step.during:
            held = self.step.at == "saved"
            return [*first, self.released, *rest] if held else [self.released, *first, *rest]
        if self.step.actor == "slow":
            self.stage.loop.call_later(self.dice.choice((1.5, 2.5)), self.released.set)
        match self.step.actor:
            case "slow" | "stopped":
                return [*first, self.released, *rest]
            case "breaks":
                return [*first, StreamBroken("It broke.")]
            case "fails":
                return ModelUnreachable("It is down.")
            case "empty":
                return Chunk(finish="stop")
        return _OVERFLOW if overflows else [*first, *rest]

    def _check_prompt(self, request):
        path = self.opened.path_to(self.tip) + [self.continuing] * bool(self.continuing)
        allowed = self.opened.markers_on(path)
        history = [message.text for message in request.messages] + [request.prefill]
        whole = "\n".join([request.system, *history, request.messages[-1].tail])
        if self.step.during and self.step.at == "preparing":
            allowed |= self.seat.tree.kept
        else:
            sent = [text.replace(" ", "") for text in history if text[:1] not in ("", "(")]
            kept = [node.text.replace(" ", "") for node in path if not node.hidden]
            if sent != kept[len(kept) - len(sent) :] or (kept and not sent):
                self.stage.fail("the history is not the end of the kept path")
        if leaked := markers_in(whole) - allowed:
            self.stage.fail("text that is not kept reached the Actor", origins(leaked))

    async def _interrupt(self, run):
        seat, step = self.seat, self.step
        if step.at == "preparing":
            seat.in_doubt |= seat.tree.kept  # The turn goes on with the text that it began on.
            await asyncio.sleep(self.dice.uniform(0, 0.02))
        else:
            await self.prompted.wait()
        if step.at == "saved":
            await asyncio.sleep(1.2)
            saved = self._with_reply(seat.tree, self.first, "cut")
            await checks.transcript(self.stage, seat, self.player.chat, saved)
        self.written = seat.tree.nodes.get(self.continuing.key if self.continuing else self.key)
        if step.during == "intrude":
            try:
                self.player.chat.send("Let me in.")
            except ChatBusy:
                pass
            else:
                raise Fault("two turns ran at once")
        else:
            await self.player.move(step.during)
        self.released.set()

    def _with_reply(self, tree, text, status):
        ever = frozenset(filter(None, [self.thought]))
        if self.continuing:
            text = self.continuing.text + text
            return tree.edit(self.continuing.key, text=text, status=status, ever=ever)
        if self.key in tree.nodes:
            reply = tree.nodes[self.key]._replace(text=text, status=status)
            return replace(tree, nodes={**tree.nodes, self.key: reply})
        reply = Node(self.key, self.tip, "assistant", text, status, ever=ever)
        return tree.add(reply, keep=tree.moves == self.opened.moves)

    def _expected(self):
        """The tree after the turn, and whether the turn ends well."""
        step, tree = self.step, self.seat.tree
        status = _STATUSES.get(step.actor, "complete")
        fine = status in ("complete", "stopped") or (
            step.actor == "empty" and bool(self.continuing)
        )
        if step.during in ("restart", "crash"):
            return tree, None
        if step.during and self.written:
            now = tree.nodes.get(self.written.key)
            if now is None or now.text != self.written.text:
                return tree, False
        elif step.during and self.tip and self.tip not in tree.nodes:
            return tree, False
        if status is None or step.move == "impersonate":
            return tree, fine
        text = self.first + self.second * (status == "complete")
        return self._with_reply(tree, text, status), fine

    async def _judge(self, result, error):
        stage, seat, step = self.stage, self.seat, self.step
        tree, fine = self._expected()
        possible = [tree]
        if isinstance(error, StoreError) and step.write:
            partly = self._with_reply(self.opened, self.first, "cut")
            possible = [self.before, self.opened, partly, tree]
        elif isinstance(error, Conflict) and step.at == "preparing" and self.request is None:
            possible = [seat.tree]
        elif fine is not None and fine != (error is None):
            raise Fault("the turn ended wrongly", repr(error))
        await checks.transcript(stage, seat, self.player.chat, *possible)
        is_new = self.tip == f"said {step.number}" and not step.during
        if isinstance(error, ModelError) and is_new and self.tip in seat.tree.nodes:
            checks.no_story_on(stage, seat, stage.ids[self.tip])
        if result and result.message and self.key in seat.tree.nodes:
            stage.ids[self.key] = result.message.id
        if result and fine and step.actor != "stopped":
            await self._check_receipt(result.receipt)
        if self.continuing:
            seat.story_turns.clear()

    async def _check_receipt(self, receipt):
        self.stage.sections.update(section.name for section in receipt.sections)
        if self.step.during:
            return
        if "story" in receipt.modules and self.step.move != "impersonate":
            self._check_story(receipt)
        if self.dice.random() < 0.1:
            prompt = (await self.player.chat.receipt(receipt.turn, text=True)).prompt
            sent = self.request
            pairs = zip_longest((prompt.system, *prompt.messages), (sent.system, *sent.messages))
            if differing := [pair for pair in pairs if pair[0] != pair[1]]:
                raise Fault("the receipt does not hold the prompt that was sent", str(differing))

    def _check_story(self, receipt):
        report, known = receipt.modules["story"], self.seat.story_turns
        now = (report["turn"], report["roll"])
        if self.tip in known and known[self.tip] != now:
            raise Fault("a swipe moved the story or rolled again", f"{known[self.tip]}, then {now}")
        if self.step.move not in ("send", "choose") or not report["waiting_for_acceptance"]:
            return
        earlier = self.opened.path_to(self.tip)[-3:-1]
        if earlier and earlier[0].key in known and earlier[-1].role == "assistant":
            if not earlier[-1].hidden and known[earlier[0].key][0] + 1 != report["turn"]:
                raise Fault("a turn did not move the story by one", str(now))
            purposes = [call.purpose for call in receipt.calls]
            if self.step.move == "choose" and "story_intent" in purposes:
                raise Fault("a choice cost an intent call")
        known[self.tip] = now

    async def _repeat(self):
        """The same request again, as a client sends it that does not know what became of it."""
        reply, tree = self.seat.tree.nodes.get(self.key), self.seat.tree
        if reply and reply.status != "cut":
            self.stage.act = lambda request: self.stage.fail("a repeated request cost a call") or ""
            if markers_of((await self.start()).text) != markers_of(reply.text):
                raise Fault("a repeated request got another answer")
            await checks.transcript(self.stage, self.seat, self.player.chat, tree)
            return
        again = Turn(self.player, replace(self.step, actor="", write=""), attempt=1)
        again.opened, again.tip = tree.saying(f"said {self.step.number}", self.text)
        again.start = self.start
        await again.play()
