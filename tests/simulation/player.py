"""Makes a script's moves through the library, and checks the chat after each."""

import asyncio
import random
from dataclasses import replace

from greenroom.errors import NotFound, StoreError
from tests.simulation import checks
from tests.simulation.markers import marker, markers_of, prose
from tests.simulation.script import SCENARIOS, Step
from tests.simulation.stage import Fault, Seat, playing
from tests.simulation.turns import Turn

_MOST_CHATS = 4
_MOST_WAITS = 6
_IDLE_SECONDS = 600
_CORRECTED = ("facts", "commitments", "summaries", "diary", "table", "story_journal", "story_plans")
_ADDED = ("facts", "steering", "memories", "table", "story_journal")
_MUST_REPORT = {"chapter", "roll_up", "diary", "update_director_state", "director_question"}


class Player:
    def __init__(self, stage):
        self.stage, self.state = stage, {}

    async def sit(self, seat):
        self.seat, self.chat = seat, await self.stage.room.chat(seat.id)
        playing.set(seat)

    async def take(self, step):
        stage, seed = self.stage, f"{self.stage.cast.seed} {step.number}"
        self.step, self.dice = step, random.Random(seed)
        stage.dice.seed(seed)
        stage.loop.random.seed(seed)
        stage.mood = step.helper
        await asyncio.sleep(step.pause)
        if step.write:
            stage.loop.disk.arm(step.write, step.after)
        seat, before = self.seat, self.seat.tree
        if hasattr(self, f"_{step.move}"):
            await self.move(step.move)
        elif await (turn := Turn(self, step)).plan():
            await turn.play()
        stage.loop.disk.heal()
        earlier, self.state = self.state, await checks.derived(self.seat, self.chat, self.dice)
        if seat is self.seat and "story" in earlier and "story" in self.state:
            self._check_progress(before, earlier["story"]["turn"], self.state["story"]["turn"])

    async def move(self, name):
        await getattr(self, f"_{name}")()

    async def finish(self):
        self.stage.mood = "honest"
        await self._restart()
        await self._idle(self.stage.seats)
        for seat in self.stage.seats:
            await self.sit(seat)
            await self._catch_up()
            checks.store(self.stage, seat)
            checks.purged(self.stage, seat.id, seat.tree.deleted)
        await self._restart()

    async def _idle(self, seats):
        """A purge needs nobody to play or to wait."""
        await asyncio.sleep(_IDLE_SECONDS)
        for seat in seats:
            checks.purged(self.stage, seat.id, seat.tree.deleted)

    def _check_progress(self, before, earlier, now):
        step, tree = self.step, self.seat.tree
        unanswered = step.move == "send" and tree.path[:-1] == before.path and not step.during
        # Even a turn that fails has played on from an incomplete reply, whose turn then counts.
        plays_on = before.path and before.path[-1].status != "complete"
        if unanswered and (now < earlier if plays_on else now != earlier):
            raise Fault("a failed turn moved the story", f"from turn {earlier} to {now}")
        if step.move in ("edit", "rename") and _anchors(before) == _anchors(tree) and now < earlier:
            raise Fault("an old edit cost story progress", f"from turn {earlier} to {now}")

    async def _change(self, tree, call):
        """A change is made whole or not at all, and whole if it is acknowledged."""
        seat, before, doubt = self.seat, self.seat.tree, self.seat.in_doubt
        seat.in_doubt = doubt | before.kept | tree.kept
        seat.tree = tree
        try:
            await call
            seat.in_doubt, possible = doubt, [tree]
        except StoreError:
            if not self.stage.loop.disk.struck:
                raise
            possible = [before, tree]
        if tree.edits != before.edits:
            seat.story_turns.clear()
        if len(possible) > 1 and before.path == tree.path:
            possible = possible[-1:] if self._is_stored(tree) else possible[:1]
        await checks.transcript(self.stage, seat, self.chat, *possible)

    def _is_stored(self, tree):
        try:
            checks.store(self.stage, replace(self.seat, tree=tree))
        except Fault:
            return False
        return True

    def _target(self):
        """The newest messages most often, any kept one next, and sometimes one off the path."""
        tree = self.seat.tree
        nodes = self.dice.choice((tree.path[-2:], tree.path, tree.path, tree.nodes.values()))
        known = [node for node in nodes if node.key in self.stage.ids]
        node = self.dice.choice(known) if known else None
        return node, node and self.stage.ids[node.key]

    async def _select(self):
        tree, follow = self.seat.tree, self.dice.random() < 0.7
        recent = [key for key in tree.nodes if key in self.stage.ids][-self.dice.choice((4, 30)) :]
        if recent:
            key = self.dice.choice(recent)
            leaf = tree.newest_after(key) if follow else key
            selecting = self.chat.select(self.stage.ids[key], follow=follow)
            await self._change(tree.select(leaf), selecting)

    async def _rewind(self):
        said = [node for node in self.seat.tree.path if node.role == "user"]
        if turns := min(self.dice.choice((1, 1, 2, 7)), len(said)):
            await self._change(self.seat.tree.select(said[-turns].parent), self.chat.rewind(turns))

    async def _edit(self):
        await self._write(lambda old, word: prose(word, self.dice))

    async def _rename(self):
        """One word changes, as when a name is corrected."""
        await self._write(lambda old, word: old.replace(min(markers_of(old), default="Sam"), word))

    async def _write(self, reword):
        node, message = self._target()
        if node and (text := reword(node.text, marker(self.step.number, 12))) != node.text:
            edited = self.seat.tree.edit(node.key, text=text, status="complete")
            await self._change(edited, self.chat.edit(message, text))

    async def _hide(self):
        node, message = self._target()
        hidden = [other for other in self.seat.tree.path if other.hidden]
        if hidden and self.dice.random() < 0.4:
            node = self.dice.choice(hidden)
            message = self.stage.ids[node.key]
        if node:
            toggled = self.seat.tree.edit(node.key, hidden=not node.hidden)
            await self._change(toggled, self.chat.edit(message, hidden=not node.hidden))

    async def _delete(self):
        node, message = self._target()
        if node:
            await self._change(self.seat.tree.delete(node.key), self.chat.delete_message(message))

    async def _correct(self):
        seat, word, added = self.seat, marker(self.step.number, 13), self.dice.random() < 0.4
        offered = {collection.name for collection in await self.chat.collections()}
        if not (names := [name for name in (_ADDED if added else _CORRECTED) if name in offered]):
            return
        name = self.dice.choice(names)
        derived, fields = self.chat.derived(name), {"text": f"The player notes {word}."}
        if name == "table":
            fields = {"table": "Key events", "cells": {"event": word}}
        items = [] if added else await derived.items()
        items = [item["id"] for item in items if (name, item["id"]) not in seat.corrections]
        before, seat.tree = seat.tree, seat.tree.noting(word, added=added)
        try:
            if added:
                seat.corrections[name, (await derived.add(**fields))["id"]] = word, True
            elif items:
                pinned, item = self.dice.random() < 0.3, self.dice.choice(items)
                await derived.correct(item, pinned=pinned, **fields)
                seat.corrections[name, item] = word, False
            else:
                seat.tree = before
        except StoreError, NotFound:
            if added and not self.stage.loop.disk.struck:
                raise

    async def _scenario(self):
        self.seat.scenario = self.dice.choice(SCENARIOS[:-1] * 2 + SCENARIOS[-1:])
        self.seat.story_turns.clear()
        await self.chat.configure(scenario=self.seat.scenario)
        if self.dice.random() < 0.5:
            await self.chat.allow_backfill()

    async def _fork(self):
        seat, (node, message) = self.seat, self._target()
        if seat.tree.leaf in self.stage.ids and self.dice.random() < 0.6:
            node, message = seat.tree.path[-1], self.stage.ids[seat.tree.leaf]
        if node and len(self.stage.seats) < _MOST_CHATS:
            tree = seat.tree.fork(node.key)
            new = Seat("", tree, seat.scenario, corrections=dict(seat.corrections))
            token = playing.set(new)
            fork = await self.chat.fork(message)
            playing.reset(token)
            new.id = fork.id
            self.stage.seats.append(new)
            await checks.transcript(self.stage, new, fork, tree)
            if not self.step.during:
                if (
                    tree.deleted != seat.purged
                    and self.step.helper == "honest"
                    and self.step.number % 2
                ):
                    await self._idle([new])
                await self.sit(new)

    async def _switch(self):
        await self.sit(self.dice.choice(self.stage.seats))
        await checks.transcript(self.stage, self.seat, self.chat, self.seat.tree)

    async def _discard(self):
        seat = self.seat
        if len(self.stage.seats) > 1:
            await self.chat.delete()
            self.stage.seats.remove(seat)
            every = seat.tree.markers_on(list(seat.tree.nodes.values())) | seat.tree.outdated
            checks.purged(self.stage, seat.id, every)
            await self._switch()

    async def _restart(self, *, owed_before=None):
        await self.stage.close()
        self.stage.loop.disk.heal()
        await self.stage.open()
        await checks.ledger(self.stage, owed_before=owed_before)
        await self.sit(self.seat)
        checks.store(self.stage, self.seat)
        self.state = {}

    async def _crash(self):
        """Nothing more reaches the disk."""
        loop = self.stage.loop
        loop.disk.arm("full", 0)
        await self._restart(owed_before=loop.disk.owes_before(loop.time()))

    async def _wait(self):
        if self.step.helper == "honest" and not self.step.write:
            await self._catch_up()
            return
        since = len(self.stage.calls)
        try:
            failures = (await self.chat.wait()).failures
        except StoreError:
            return
        asked = {purpose for _, purpose in self.stage.calls[since:]} & _MUST_REPORT
        alone = len(self.stage.seats) == 1 and not self.step.write
        if self.step.helper == "failing" and alone and asked and not failures:
            raise Fault("a helper failed silently", str(asked))

    async def _catch_up(self):
        stage, seat = self.stage, self.seat
        stage.mood = "honest"
        for _ in range(_MOST_WAITS):
            if not (failures := (await self.chat.wait()).failures):
                break
        else:
            raise Fault("background work keeps failing with an honest helper", str(failures))
        seat.in_doubt = frozenset()
        await checks.delivered(stage, seat, self.chat)
        if seat.tree.deleted != seat.purged:
            checks.purged(stage, seat.id, seat.tree.deleted)
            seat.purged = seat.tree.deleted

    async def _revisit(self):
        """Makes a swipe, and goes back to the reply before it."""
        tree, stage = self.seat.tree, self.stage
        last = tree.nodes.get(tree.leaf)
        if not (last and last.role == "assistant" and last.status == "complete"):
            return
        await self._catch_up()
        state = _running(await self.chat.state())
        await (turn := Turn(self, Step(self.step.number, "regenerate"))).plan()
        await turn.play()
        await self._catch_up()
        spent = await self.chat.spent()
        await self._change(self.seat.tree.select(last.key), self.chat.select(stage.ids[last.key]))
        await self._catch_up()
        if paid := set(await self.chat.spent()) - set(spent):
            raise Fault("going back to a swipe cost a call", str([line.purpose for line in paid]))
        if _running(await self.chat.state()) != state:
            raise Fault("going back to a swipe did not bring its state back")

    async def _tidy(self):
        """Edits or deletes a message on a branch that was given up."""
        tree, ids = self.seat.tree, self.stage.ids
        dropped = [
            node for node in tree.nodes.values() if node not in tree.path and node.key in ids
        ]
        if not dropped:
            return
        await self._catch_up()
        node, state = self.dice.choice(dropped), _running(await self.chat.state())
        if self.dice.random() < 0.3:
            text = prose(marker(self.step.number, 12), self.dice)
            edited = tree.edit(node.key, text=text, status="complete")
            await self._change(edited, self.chat.edit(ids[node.key], text))
        else:
            await self._change(tree.delete(node.key), self.chat.delete_message(ids[node.key]))
        await self._catch_up()
        if _running(await self.chat.state()) != state:
            raise Fault("a change on another branch changed the state")


def _anchors(tree):
    """The newest turns, where an edit makes Story rebuild."""
    shown = [node for node in tree.path if not node.hidden]
    turns = [at for at in range(len(shown) - 1) if shown[at].role == "user" != shown[at + 1].role]
    return shown[turns[-3] :] if len(turns) > 2 else shown


def _running(state):
    return state.get("director"), state.get("story"), state.get("memory", {}).get("table")
