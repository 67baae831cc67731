import pytest

from greenroom.director.draft import Draft
from greenroom.director.repair import assess
from greenroom.director.state import (
    SUMMARY,
    CommitmentFields,
    Evidence,
    Fact,
    FactFields,
    Scene,
    State,
)
from greenroom.director.view import View
from greenroom.transcript.records import Change


def test_a_note_from_the_summary_goes_with_a_name_that_shares_its_stem_with_the_new_one():
    old = "Christopher hid the kettle."
    fact = Fact(id="a", text=old, evidence=Evidence(message=SUMMARY, position=-1, quote=old))
    renamed = Change("m", 1, old, old.replace("Christopher", "Christine"))

    assert assess(State(facts=(fact,)), [renamed], {"m": "Lia"}).state.facts == ()


def test_someone_who_has_left_goes_with_the_message_that_brought_them():
    draft = Draft(View(State()))
    draft.enter("Zorvath", Evidence(message="a", position=1, quote="Zorvath comes in."))
    draft.leave("Zorvath", Evidence(message="b", position=2, quote="We go down alone."))
    deleted = Change("a", 1, "Zorvath comes in.", None)

    assert "Zorvath" in draft.state.scene.left
    assert "Zorvath" not in assess(draft.state, [deleted], {}).state.model_dump_json()


def at(position, quote):
    return Evidence(message=str(position), position=position, quote=quote)


@pytest.mark.parametrize("then", ["he stays", "a crowd passes", "he returns"])
def test_a_witness_goes_with_the_message_that_brought_them(then):
    draft = Draft(View(State(scene=Scene(present=("Lia",)))))
    entrances = [at(1, "Zorvath comes in.")]
    draft.enter("Zorvath", entrances[0])
    heard = {"text": "The well is dry.", "known_by": ("Lia", "Zorvath")}
    draft.add_fact(FactFields(**heard), at(2, heard["text"]))
    draft.owe(CommitmentFields(**heard), at(2, heard["text"]))
    if then != "he stays":
        draft.leave("Zorvath", at(3, "He goes."))
    if then == "he returns":
        entrances.append(at(4, "Zorvath is back."))
        draft.enter("Zorvath", entrances[1])
    for number in range(30 * (then == "a crowd passes")):
        draft.enter(f"Guest {number}", at(4, "They come."))
        draft.leave(f"Guest {number}", at(5, "They go."))
    deleted = [Change(came.message, came.position, came.quote, None) for came in entrances]

    repaired = assess(draft.state, deleted, {}).state

    assert [entry.known_by for entry in repaired.entries()] == [("Lia",), ("Lia",)]
    assert "Zorvath" not in repaired.model_dump_json()
