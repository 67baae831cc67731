"""The mechanism that every module leans on, shown with a small module of the test's own."""

import asyncio
import random

import pytest

from greenroom import Greenroom, Scenario
from greenroom.errors import KeyRefused
from greenroom.models.request import PromptMessage, Request
from greenroom.prompt.sections import Section, Slot
from greenroom.slots.module import Job, Module, Quote
from greenroom.testing import ScriptedModel
from greenroom.transcript.records import piece, running
from tests.conftest import LIA
from tests.support import chat_log, everything_stored, first_text, on_both_databases, play


async def echo(play, purpose, text):
    request = Request(purpose, "", (PromptMessage("user", text),), 100)
    return (await play.helper.model.complete(request, play.helper.log)).text


class Tally:
    """A running record: the text of every reply so far, by message."""

    name, priority = "tally", 1

    async def next_job(self, play):
        record = await play.read(lambda path: path.latest("tally"))
        first = record.last + 1 if record else 0
        new = [m for m in await play.read(lambda p: p.messages(first)) if m.role == "assistant"]
        if not (new or (record and record.changes)):
            return None

        async def run():
            tally = dict(record.data) if record else {}
            for change in record.changes if record else ():
                await echo(play, "repair", f"{change.old} -> {change.new}")
                if change.message in tally:
                    tally[change.message] = change.new
            for message in new:
                tally[message.id] = await echo(play, "tally", message.text)
            anchor = new[-1] if new else await play.read(lambda p: p.by_ids([record.anchor]))
            anchor = anchor if new else anchor[record.anchor]
            await play.save(running("tally", anchor, tally, replaces=record))

        return Job(f"{play.tip.id}:{play.chat.edits}", run, play.tip.position)

    async def backlog(self, play):
        return Quote()


class Pairs:
    """Pieces: one for every four positions, newest first."""

    name, priority = "pairs", 2

    async def missing(self, play):
        have = {record.first for record in await play.read(lambda path: path.pieces("pair"))}
        spans = {}
        for message in await play.read(lambda path: path.messages()):
            spans.setdefault(message.position // 4 * 4, []).append(message)
        return [(at, span) for at, span in list(spans.items())[:-1] if at not in have][::-1]

    async def next_job(self, play):
        for first, span in await self.missing(play):
            backfill = first <= play.chat.backlog_through
            if play.may_backfill or not backfill:

                async def run(first=first, span=span):
                    text = await echo(play, "pair", " ".join(message.text for message in span))
                    await play.save(piece("pair", span[-1], text, first=first))

                return Job(span[-1].id, run, span[-1].position, backfill=backfill)
        return None

    async def backlog(self, play):
        return Quote(len(await self.missing(play)))


class Notes(Module):
    name = "notes"

    def __init__(self, *chores):
        self.chores = chores

    async def read_state(self, turn):
        turn.sections.append(Section("notes", Slot.STATE, str(await self.state(turn.play))))
        turn.remember("turns", turn.id)

    async def state(self, play):
        tally, pairs, turns = await play.read(
            lambda path: (path.latest("tally"), path.pieces("pair"), path.pieces("turns"))
        )
        fresh = tally and not tally.changes
        return {
            "tally": [text for text in tally.data.values() if text] if fresh else None,
            "pairs": [pair.data for pair in pairs],
            "turns": len(turns),
        }


def mount(room, model, *chores):
    for purpose in ("tally", "pair", "repair"):
        model.always(purpose, lambda request: request.messages[0].text)
    room.scenarios.add(Scenario("notes", [Notes(*chores)]))


async def notes(chat):
    return (await chat.state())["notes"]


async def chat_for(room, model, *chores):
    mount(room, model, *chores)
    card = await room.characters.create(LIA.model_copy(update={"greetings": ("hi",)}))
    return await room.start_chat(card.id, scenario="notes")


@on_both_databases
async def test_a_swipe_hides_what_was_derived_and_going_back_restores_it_for_free(room, model):
    chat = await chat_for(room, model, Tally())
    await chat.wait()
    first = await play(chat, model, "Go.", "quokka")
    await chat.wait()
    model.expect("act", "numbat")
    await chat.regenerate()
    assert "quokka" not in model.prompts("act")[-1]
    await chat.wait()
    assert (await notes(chat))["tally"] == ["hi", "numbat"]
    calls = len(model.requests)

    await chat.select(first.message.id)
    await chat.wait()

    assert (await notes(chat))["tally"] == ["hi", "quokka"]
    assert len(model.requests) == calls


@on_both_databases
async def test_an_old_edit_redoes_its_piece_and_repairs_the_running_record_once(room, model):
    chat = await chat_for(room, model, Tally(), Pairs())
    for number in range(8):
        await play(chat, model, f"u{number}", f"a{number}")
    await chat.wait()
    calls = len(model.requests)
    old = (await chat.messages())[2]

    await chat.edit(old.id, "typo")
    await chat.edit(old.id, "fixed")
    withheld = await notes(chat)
    await chat.wait()

    assert withheld["tally"] is None and len(withheld["pairs"]) == 3
    assert sorted(model.prompts()[calls:]) == ["a0 -> fixed", "hi u0 fixed u1"]
    assert (await notes(chat))["tally"][:3] == ["hi", "fixed", "a1"]


@on_both_databases
async def test_editing_the_latest_reply_needs_no_repair(room, model):
    chat = await chat_for(room, model, Tally())
    await chat.wait()
    result = await play(chat, model, "Go.", "quokka")
    await chat.wait()

    await chat.edit(result.message.id, "numbat")
    await chat.wait()

    assert (await notes(chat))["tally"] == ["hi", "numbat"]
    assert model.prompts("repair") == []


@on_both_databases
async def test_deleted_text_is_held_only_until_it_has_been_repaired_away(room, model, settings):
    chat = await chat_for(room, model, Pairs(), Tally())
    await play(chat, model, "quokka", "a0", "u1", "a1", "u2", "a2")
    await chat.wait()

    await chat.delete_message((await chat.messages())[1].id)
    await chat.wait()

    assert model.prompts("repair") == ["quokka -> None"]
    assert "quokka" not in everything_stored(settings)


async def test_a_swipe_cancels_the_work_on_the_dropped_reply(room, model):
    chat = await chat_for(room, model, Tally())
    await chat.wait()
    await play(chat, model, "Go.", "quokka")
    asked = asyncio.Event()
    model.expect("tally", lambda _: asked.set() or [asyncio.Event()])
    waiting = asyncio.ensure_future(chat.wait())
    await asked.wait()

    model.expect("act", "numbat")
    await chat.regenerate()
    await asyncio.gather(chat.wait(), waiting)

    assert (await notes(chat))["tally"] == ["hi", "numbat"]
    assert "cancelled" in [line.error for line in await room.ledger()]


@on_both_databases
async def test_a_late_result_from_another_process_is_not_used_for_edited_text(
    settings, room, model
):
    chat = await chat_for(room, model, Tally())
    await chat.wait()
    result = await play(chat, model, "Go.", "quokka")
    asked, answer = asyncio.Event(), asyncio.Event()
    model.expect("tally", lambda _: asked.set() or [answer, "quokka"])
    waiting = asyncio.ensure_future(chat.wait())
    await asked.wait()

    async with Greenroom(settings, model=model) as other:
        await (await other.chat(chat.id)).edit(result.message.id, "numbat")
    answer.set()
    await waiting

    assert (await notes(chat))["tally"] == ["hi", "numbat"]


@on_both_databases
async def test_work_that_two_processes_both_do_applies_once(settings, room, model):
    chat = await chat_for(room, model, Tally(), Pairs())
    await play(chat, model, "u0", "a0", "u1", "a1", "u2", "a2")
    async with Greenroom(settings, model=model) as other:
        mount(other, model, Tally(), Pairs())
        await asyncio.gather(chat.wait(), (await other.chat(chat.id)).wait())

    state = await notes(chat)
    assert (state["tally"], state["pairs"]) == (["hi", "a0", "a1", "a2"], ["hi u0 a0 u1"])


async def test_a_failed_or_stopped_turn_changes_nothing_derived(room, model):
    chat = await chat_for(room, model, Tally())
    await chat.wait()
    before = await notes(chat)
    model.expect("act", KeyRefused("Wrong key."), ["half", asyncio.Event()])

    with pytest.raises(KeyRefused):
        await chat.send("Go.")
    await first_text(chat.regenerate())
    await chat.stop()
    await chat.wait()
    assert await notes(chat) == before

    await play(chat, model, "On.", "whole")
    await chat.wait()
    assert (await notes(chat))["tally"] == ["hi", "half", "whole"]


async def test_a_failing_helper_is_reported_and_tried_again_later(room, model):
    chat = await chat_for(room, model, Tally())
    await chat.wait()
    first = await play(chat, model, "One.", "a0")
    model.expect("tally", KeyRefused("Wrong key."))

    assert (await chat.wait()).failures == {"tally": "Wrong key."}

    assert (await notes(chat))["tally"] == ["hi"]
    assert "tally: Wrong key." in (await chat.receipt(first.receipt.turn)).warnings
    assert "tally: Wrong key." in (await play(chat, model, "Two.", "a1")).receipt.warnings
    assert (await chat.wait()).failures == {}
    assert (await notes(chat))["tally"] == ["hi", "a0", "a1"]


async def test_a_module_that_raises_costs_a_warning_and_not_the_reply(room, lia, model):
    class Broken(Module):
        name = "oracle"

        async def recall(self, turn):
            raise KeyError("secret story text")

    room.scenarios.add(Scenario("broken", [Broken()]))
    result = await play(await room.start_chat(lia, scenario="broken"), model, "Go.", "Yes.")

    [warning] = result.receipt.warnings
    assert "oracle" in warning and "secret" not in warning


async def test_work_starts_by_itself_and_resumes_after_a_restart(settings, model):
    async with Greenroom(settings, model=model) as room:
        chat = await chat_for(room, model, Tally())
        await play(chat, model, "Go.", "a0")
    assert model.prompts("tally") == []
    asked = asyncio.Event()
    model.expect("tally", "hi", lambda _: asked.set() or "a0")

    async with Greenroom(settings.model_copy(update={"settle_seconds": 0}), model=model) as room:
        mount(room, model, Tally())
        await room.resume()
        await asked.wait()


async def test_an_import_spends_only_its_allowance_until_the_quote_is_confirmed(room, model):
    mount(room, model, Pairs())
    log = chat_log([f"m{number}" for number in range(201)])
    chat = await room.chat((await room.import_bytes(log, "log.jsonl")).id)
    await chat.configure(scenario="notes")
    assert (await chat.backfill()).calls == 50 and model.requests == []

    await chat.wait()
    assert len(model.requests) == 16 and "m199" in model.prompts()[0]
    assert (await chat.backfill()).calls == 34

    async def pause(request):
        await chat.allow_backfill(False)
        return "paused"

    model.expect("pair", "first", pause)
    await chat.allow_backfill()
    await chat.wait()
    assert len(model.requests) == 18

    await chat.allow_backfill()
    await chat.wait()
    assert (len(model.requests), (await chat.backfill()).calls) == (50, 0)


async def test_on_a_shared_local_model_a_job_gives_way_twice_and_then_finishes(settings):
    model = ScriptedModel(local=True)
    async with Greenroom(settings, model=model) as room:
        chat = await chat_for(room, model, Tally())
        asked, finish, waits, warnings = asyncio.Queue(), asyncio.Event(), [], []
        model.always("tally", lambda _: asked.put_nowait(None) or [finish, "done"])
        for number in range(3):
            waits.append(asyncio.ensure_future(chat.wait()))
            await asked.get()
            warnings.append((await play(chat, model, f"u{number}", "a")).receipt.warnings)
        finish.set()
        await asyncio.gather(chat.wait(), *waits)

        errors = [line.error for line in await room.ledger() if line.purpose == "tally"]
    assert errors.count("cancelled") == 2
    assert warnings[:2] == [[], []] and "waited for tally" in warnings[2][0]


@on_both_databases
@pytest.mark.parametrize("seed", range(3))
async def test_after_any_moves_what_is_derived_matches_the_kept_text(room, model, seed):
    chat = await chat_for(room, model, Tally(), Pairs())
    rng, fresh, known = random.Random(seed), (f"w{n}x" for n in range(10_000)), []
    model.always("act", lambda _: next(fresh))
    for _ in range(60):
        path = await chat.messages(limit=1000)
        known += [message.id for message in path if message.id not in known]
        move = rng.choice(["send"] * 4 + ["swipe", "edit", "delete", "select", "fork", "wait"])
        if move == "send" or not known:
            await chat.send(next(fresh))
        elif move == "swipe":
            await chat.regenerate()
        elif move == "edit":
            await chat.edit(rng.choice(known), next(fresh))
        elif move == "delete":
            await chat.delete_message(known.pop(rng.randrange(len(known))))
        elif move == "select":
            await chat.select(rng.choice(known), follow=rng.random() < 0.5)
        elif move == "fork":
            chat, known = await chat.fork(), []
        else:
            await chat.wait()

        path, state = await chat.messages(limit=1000), await notes(chat)
        derived = {*(state["tally"] or ()), *" ".join(state["pairs"]).split()}
        assert derived <= {message.text for message in path}
        assert (await chat.info()).length == len(path)
        assert [message.parent for message in path] == [None, *(m.id for m in path)][:-1]
    await chat.wait()
    replies = [m.text for m in await chat.messages(limit=1000) if m.role == "assistant"]
    assert ((await notes(chat))["tally"] or []) == replies
