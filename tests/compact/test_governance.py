import pytest
from pydantic import ValidationError

from greenroom import Card
from greenroom.compact.governance import Governance, GovernanceSettings
from greenroom.models.tokens import estimate_tokens
from greenroom.prompt.sections import Section, Slot
from tests.compact.stories import RAIN, Adds, Story, acts, full_length, repeats

RECALL = Section("recall", Slot.MEMORY, "Earlier:\n" + RAIN * 100)


async def governed(room, model, mode, *sections, **shares):
    governance = Governance(GovernanceSettings(mode=mode, shares=shares))
    return await Story.begin(room, model, Adds(*sections), governance, summarise=full_length)


def tail(model):
    return acts(model)[-1].messages[-1].tail.strip().removesuffix("\n</backstage>")


async def test_observing_reports_an_overrun_and_changes_nothing(room, model):
    story = await governed(room, model, "observe", RECALL, recall=0.05)
    report = (await story.turns()).modules["governance"]["sections"]
    assert report["recall"]["over"] and report["recall"]["tokens"] > report["recall"]["budget"]
    assert not report["card"]["over"] and RECALL.text in tail(model)


@pytest.mark.parametrize(
    ("text", "ending"),
    [(RAIN * 100, "roof."), ("雨一直落在旧屋顶上。" * 200, "上。")],
    ids=["en", "zh"],
)
async def test_enforcing_trims_at_a_sentences_end_and_says_so(room, model, text, ending):
    story = await governed(
        room, model, "enforce", Section("recall", Slot.MEMORY, text), recall=0.05
    )
    receipt = await story.turns()
    [recall] = [section for section in receipt.sections if section.name == "recall"]
    assert 0.04 * receipt.budget < recall.tokens <= 0.05 * receipt.budget
    assert tail(model).endswith(ending) and "recall section was trimmed" in receipt.warnings[0]


async def test_a_slots_budget_is_shared_and_spares_its_small_sections(room, model):
    diary = Section("diary", Slot.MEMORY, "Dear diary. It rained.")
    receipt = await (await governed(room, model, "enforce", RECALL, diary, memory=0.05)).turns()
    report = receipt.modules["governance"]["sections"]["memory"]
    assert report["kept"] <= report["budget"] and diary.text in tail(model)


async def test_lore_loses_its_least_important_entries(room, model):
    entries = [f"Entry {number}. {RAIN * 3}".strip() for number in range(30)]
    lore = Section("lore", Slot.LORE, "\n".join(["True of this world:", *entries]))
    await (await governed(room, model, "enforce", lore, lore=0.05)).turns()
    heading, *kept = tail(model).strip().split("\n")[1:]
    assert heading == "True of this world:" and 1 < len(kept) < 30
    assert kept == entries[-len(kept) :]


async def test_the_card_and_the_players_notes_are_reported_but_never_trimmed(room, model):
    story = await governed(room, model, "enforce", card=0.01, note=0.01)
    card = await room.characters.create(Card(name="Lia", description=RAIN * 30 + "A quokka."))
    await story.chat.configure(character=card.id, note=RAIN * 30 + "A numbat.")
    report = (await story.turns()).modules["governance"]["sections"]
    assert report["card"]["over"] and report["note"]["over"]
    assert "A quokka." in story.prompt and "A numbat." in story.prompt


async def test_the_summary_is_held_to_its_share_without_changing_the_prefix(room, model):
    story, triggers = await governed(room, model, "enforce", summary=0.04), []
    for _ in range(45):
        receipt = await story.turns()
        triggers.append(story.report["trigger"] is not None)
    assert 0 < estimate_tokens(story.summary) <= 0.04 * receipt.budget
    assert [not same for same in repeats(model)] == triggers[1:]


@pytest.mark.parametrize("table", [{"mode": "strict"}, {"shares": {"lore": 2}}, {"lore": 0.1}])
def test_a_bad_table_is_refused(table):
    with pytest.raises(ValidationError):
        GovernanceSettings(**table)
