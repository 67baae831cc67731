from greenroom.director.draft import Draft
from greenroom.director.repair import assess
from greenroom.director.state import SUMMARY, Commitment, Evidence, Fact, Scene, State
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


def test_a_witness_goes_with_the_message_that_brought_them():
    came = Evidence(message="a", position=1, quote="Zorvath comes in.")
    said = Evidence(message="b", position=2, quote="The well is dry.")
    heard = {"text": said.quote, "evidence": said, "known_by": ("Lia", "Zorvath")}
    scene = Scene(present=("Lia", "Zorvath"), entered={"Zorvath": came})
    state = State(
        scene=scene, facts=[Fact(id="f", **heard)], commitments=[Commitment(id="c", **heard)]
    )

    repaired = assess(state, [Change("a", 1, came.quote, None)], {}).state

    assert [entry.known_by for entry in repaired.entries()] == [("Lia",), ("Lia",)]
