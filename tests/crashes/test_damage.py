"""Stored values are damaged behind the engine's back, and doctor finds and mends them."""

import asyncio
import os
import random

import pytest

from greenroom import Card, Greenroom
from greenroom.engine.store_check import check_store
from greenroom.testing import ScriptedModel
from tests.crashes.served import SHORT_SCHEDULES
from tests.serving import GREENROOM, serving
from tests.simulation.helpers import answer_to
from tests.simulation.markers import marker, prose
from tests.support import connect, on_both_databases, texts

GARBAGE = ("{cut off", "[1, [2]]", '{"text": 7, "rows": 1, "state": 2, "sticky": 3}', "null")


class Talker(ScriptedModel):
    def stream(self, request):
        dice, word = random.Random(len(self.requests)), marker(len(self.requests), 1)
        reply = f'{prose(word, dice)}<tableEdit>insertRow(4, {{1: "{word}"}})</tableEdit>'
        acting = request.purpose == "act"
        self.always(request.purpose, reply if acting else answer_to(request, dice=dice))
        return super().stream(request)


@pytest.fixture
def model():
    return Talker(window=6_000)


@pytest.fixture
def settings(settings):
    (settings.home / "scenarios").mkdir(parents=True)
    (settings.home / "scenarios" / "classic.toml").write_text(SHORT_SCHEDULES)
    return settings.model_copy(update={"budget_tokens": 1_200, "reply_tokens": 100})


async def played(room, scenario="agentic-worldbook", turns=12):
    lia = await room.characters.create(Card(name="Lia", greetings=("Well met.",)))
    chat = await room.start_chat(lia.id, scenario=scenario)
    for number in range(turns):
        await chat.send(prose(marker(number, 0), random.Random(number)))
        await chat.wait()
    return chat


def run_sql(settings, statement):
    with connect(settings) as db:
        result = db.exec_driver_sql(statement)
        rows = result.all() if result.returns_rows else result.rowcount
        db.commit()
    return rows


async def problems(room, **how):
    return {found.problem for found in (await check_store(room.setup, **how)).findings}


@pytest.mark.parametrize("scenario", ["agentic-worldbook", "story"])
async def test_play_goes_on_whatever_is_in_its_records(room, settings, scenario):
    chat = await played(room, scenario)
    kinds = {kind for (kind,) in run_sql(settings, "SELECT kind FROM records")}
    assert {"chapter", "checkpoint", "diary", "memory_table", "search", "window"} <= kinds
    path = f"/api/chats/{chat.id}"

    async with serving(room) as http:
        for garbage in GARBAGE:
            run_sql(settings, f"UPDATE records SET data = '{garbage}', blob = NULL")
            state = await http.get(f"{path}/state")
            reads = [await http.get(f"{path}/{what}") for what in ("recall?q=rain", "choices")]
            turn = await http.post(f"{path}/turns", json={"text": "I look around."})
            waited = await http.post(f"{path}/wait")

            assert {answer.status_code for answer in (state, *reads, turn, waited)} == {200}
            assert "error" not in {key for shown in state.json().values() for key in shown}
            assert any("damaged" in warning for warning in turn.json()["receipt"]["warnings"])
            assert waited.json()["failures"] == {}
    assert (await chat.state())["compact"]["summaries"]


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        ("UPDATE turns SET receipt = '{cut'", "a receipt cannot be read"),
        ("UPDATE turns SET receipt = '[1]'", "a receipt cannot be read"),
        ("UPDATE corrections SET data = '{cut'", "a correction cannot be read"),
        ("UPDATE chats SET calibration = '{cut'", "its calibration cannot be read"),
        ("UPDATE chats SET failures = '{cut'", "its failures cannot be read"),
    ],
)
async def test_other_damaged_values_never_give_a_500(room, settings, damage, problem):
    chat = await played(room, turns=1)
    await chat.derived("facts").add(text="Lia limps.")
    path = f"/api/chats/{chat.id}"
    run_sql(settings, damage)

    async with serving(room) as http:
        for what in ("", "/messages", "/state", "/receipt"):
            assert (await http.get(path + what)).status_code in (200, 404, 503), what
        assert await problems(room, rebuild=True) == {problem}
        assert (await http.post(f"{path}/turns", json={"text": "On."})).status_code == 200
    assert await problems(room) == set()


@on_both_databases
async def test_a_rebuild_mends_the_tree_the_kept_path_and_the_counts(room, settings):
    chat = await played(room, turns=4)
    await chat.regenerate()
    await chat.derived("facts").add(text="Lia limps.")
    await chat.wait()
    before, state = await texts(chat), await chat.state()
    assert await problems(room) == set()

    for damage, problem in {
        "DELETE FROM kept WHERE position = 3": "its kept path does not follow its messages",
        "UPDATE chats SET leaf_id = 'gone'": "its last message is missing",
        "UPDATE chats SET length = 2": "its count `length` is wrong",
        "UPDATE chats SET numbered = 2": "its count `numbered` is wrong",
        "UPDATE messages SET parent_id = id WHERE position = 4": (
            "a message has lost the one before it"
        ),
        "UPDATE corrections SET anchor_id = 'gone'": "a correction hangs on a missing message",
        "UPDATE records SET anchor_id = 'gone' WHERE kind = 'window'": (
            "a window record hangs on a missing message"
        ),
    }.items():
        assert run_sql(settings, damage)
        assert await problems(room) == {problem}
        assert await problems(room, rebuild=True) == {problem}
        assert await problems(room) == set()
        assert (await texts(chat), await chat.state()) == (before, state)


async def test_a_rebuild_calls_no_model_and_only_what_was_damaged_is_paid_for_again(
    room, settings, model
):
    chat = await played(room)
    first = (await chat.derived("diary").items())[0]
    await chat.derived("diary").correct(first["id"], text="Sam owes Lia a key.")
    await chat.wait()
    run_sql(
        settings, f"UPDATE records SET data = '' WHERE kind = 'diary' AND last = {first['last']}"
    )
    made = len(model.requests)

    assert await problems(room, rebuild=True) == {"a diary record is damaged"}
    assert len(model.requests) == made
    await chat.wait()

    assert [request.purpose for request in model.requests[made:]] == ["diary"]
    assert (await chat.derived("diary").items())[0]["text"] == "Sam owes Lia a key."


async def test_a_large_rebuild_is_quoted_instead_of_billed(settings, model):
    async with Greenroom(settings.model_copy(update={"backfill_calls": 2}), model=model) as room:
        chat = await played(room, "classic", turns=20)
        run_sql(settings, "UPDATE records SET data = '' WHERE kind IN ('diary', 'chapter')")
        made = len(model.requests)

        assert (await check_store(room.setup, rebuild=True)).awaiting_consent == [chat.id]
        await chat.wait()

        assert len(model.requests) - made <= 2
        assert (await chat.backfill()).calls > 2


@pytest.mark.parametrize("damaged", ["last = 3", "last = 11", "last > 0"])
async def test_a_rebuild_keeps_a_storys_progress(room, settings, damaged):
    chat = await played(room, "story", turns=6)
    assert run_sql(settings, f"UPDATE records SET data = '' WHERE kind = 'story' AND {damaged}")

    assert await problems(room, rebuild=True)
    result = await chat.send("I go on.")

    assert result.receipt.modules["story"]["turn"] == 7
    await problems(room, rebuild=True)
    assert await problems(room) == set()


async def doctor(settings, *options):
    nowhere = {"GREENROOM_MODEL_URL": "http://127.0.0.1:1/v1", "GREENROOM_EMBEDDER": "none"}
    process = await asyncio.create_subprocess_exec(
        *GREENROOM, "doctor", *options,
        env=os.environ | nowhere | {"GREENROOM_HOME": str(settings.home)},
        stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.STDOUT,
    )  # fmt: skip
    output, _ = await process.communicate()
    return process.returncode, output.decode()


async def test_doctor_checks_and_mends_a_store_with_no_model(room, settings):
    await played(room, turns=1)
    run_sql(settings, "UPDATE records SET data = '' WHERE kind = 'director'")

    status, report = await doctor(settings, "--store-only")
    assert status == 1 and "a director record is damaged" in report and "--rebuild" in report
    status, report = await doctor(settings, "--rebuild")
    assert status == 0 and "mended" in report
    assert await problems(room) == set()


async def test_doctor_reports_a_damaged_file(settings, model):
    async with Greenroom(settings, model=model) as room:
        await played(room, turns=1)
    [(page,)] = run_sql(settings, "SELECT rootpage FROM sqlite_master WHERE name = 'calls_by_turn'")
    [(size,)] = run_sql(settings, "PRAGMA page_size")
    with (settings.home / "greenroom.db").open("r+b") as file:
        file.seek((page - 1) * size + size // 2)
        file.write(b"\xff" * (size // 2))

    status, report = await doctor(settings, "--rebuild")

    assert status == 1 and "greenroom restore" in report and "Traceback" not in report
