from greenroom.cards.language import detect_language
from greenroom.cards.macros import Macros
from greenroom.formats import read_file
from greenroom.samples import sample_files


def north_tower():
    return read_file(dict(sample_files())["north_tower.json"], "north_tower.json")


def test_the_north_tower_imports_cleanly_with_its_book():
    sample = north_tower()
    assert (sample.card.speaker, len(sample.card.greetings), sample.warnings) == ("Lia", 3, ())
    assert any(
        "door" in entry.keys and "midnight" in entry.content for entry in sample.book.entries
    )


def test_the_north_tower_is_small_and_tells_its_premise_without_the_book():
    card = north_tower().card
    permanent = "\n".join((card.description, card.personality, card.scenario, card.examples))
    text = Macros(card.speaker, "Sam").expand(permanent)
    assert len(text.split()) < 340
    assert "Sam borrowed" in text
    assert "{{" not in text
    assert detect_language(text) == "en"
