from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greenroom.errors import InvalidInput
from greenroom.search import Document, Query, SearchIndex, encode_terms

FILLER = [f"We walk along the road and talk about milestone {number}." for number in range(60)]


def document(position, text, speaker="Mira", time=0.0, id=None):
    return Document(id or f"m{position}", position, speaker, time, encode_terms(text))


def index_with(*texts):
    """The given texts follow the filler, from position 60."""
    return SearchIndex(document(number, text) for number, text in enumerate([*FILLER, *texts]))


def found(index, text, context="", **options):
    return [hit.id for hit in index.search(Query(text, context), **options) if hit.relevant]


@pytest.mark.parametrize(
    ("said", "asked"),
    [
        ("She was burying the lanterns.", "bury a lantern"),
        ("He swore an oath.", "Did he swear?"),
        ("Meet me at the CAFÉ.", "ｃａｆｅ"),
        ("我把钥匙藏在北塔里。", "那把钥匙还在吗"),
        ("鍵は北の塔に隠した。", "鍵はどこ"),
        ("Она спрятала ключи в башне.", "где башня"),
        ("Ella cantaba en la torre con su hermano.", "¿Por qué no cantamos en el patio?"),
    ],
)
def test_a_word_is_found_in_another_form(said, asked):
    assert found(index_with(said), asked) == ["m60"]


def test_small_talk_finds_nothing_relevant():
    index = index_with("The key is under the anvil.")
    assert found(index, "We walk along the road.") == []
    assert found(index, "And what of it?") == []


def test_the_previous_reply_counts_for_less_than_the_players_words():
    index = index_with("The anvil is cracked.", *FILLER, "The chalice is cracked.")
    ranked = [
        hit.id for hit in index.search(Query("The chalice.", "She eyes the anvil."), limit=99)
    ]
    assert ranked[0] == "m121"
    assert "m60" in ranked
    assert "m60" not in [hit.id for hit in index.search(Query("The chalice."), limit=99)]


def test_a_named_speaker_and_a_named_date_pick_among_equals():
    def day(month):
        return datetime(2024, month, 3, 12, tzinfo=UTC).timestamp()

    index = SearchIndex(
        document(month, "I baked a pie.", ["Mira", "Corin"][month % 2], day(month))
        for month in range(1, 9)
    )
    for date in ("on 3 May, 2024", "May 3rd", "in May", "2024-05-03", "2024年5月3日"):
        assert index.search(Query(f"What was baked {date}?"))[0].id == "m5"
    assert {hit.position % 2 for hit in index.search(Query("What did Mira bake?"), limit=4)} == {0}


def test_swiped_edited_and_deleted_text_is_not_found():
    index = index_with("A ruby.", "An opal.", "A pearl.")
    index.truncate(62)
    index.append(document(62, "A garnet.", id="swipe"))
    index.replace(document(60, "A topaz."))
    index.remove("m61")
    assert index.search(Query("ruby opal pearl")) == []
    assert set(found(index, "topaz garnet")) == {"m60", "swipe"}
    assert len(index) == 62


def test_what_is_still_in_the_window_is_left_out():
    index = index_with("A ruby.", "Another ruby.")
    index.append(document(30, "Mira won a ruby.", speaker="", id="diary"))
    assert set(found(index, "ruby", before_position=61)) == {"m60", "diary"}
    assert index.search(Query("ruby"), before_position=0) == []


def test_an_index_grown_through_swipes_ranks_as_one_loaded_at_once():
    texts = [" ".join(f"w{n * k % 997}" for k in range(1, 60)) for n in range(500)]
    documents = [document(number, text) for number, text in enumerate(texts)]
    grown = SearchIndex()
    for kept in documents:
        grown.append(document(kept.position, "w5 w77 dropped", id="dropped"))
        grown.search(Query("w5"))
        grown.truncate(kept.position)
        grown.append(kept)
    query = Query("w5 w77 w300 dropped")
    expected = SearchIndex(documents).search(query)
    assert len(expected) == 10
    assert [hit.id for hit in grown.search(query)] == [hit.id for hit in expected]


def test_a_long_hit_is_cut_to_the_passage_that_matters():
    text = " ".join([*FILLER[:20], "The key is under the anvil.", *FILLER[20:40]])
    hit = index_with(text).search(Query("Which road leads to the anvil?"))[0]
    passage = hit.best_passage(text, tokens=40)
    assert "The key is under the anvil." in passage
    assert passage[0] == passage[-1] == "…"
    assert len(passage) < 160
    assert hit.best_passage("Short.") == "Short."


def test_terms_in_another_format_are_refused():
    with pytest.raises(InvalidInput, match="encode the text again"):
        SearchIndex([Document("m", 0, "", 0, b"T000" + encode_terms("key")[4:])])


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text(st.characters()) | st.sampled_from(['"a" OR (b*', "31 February 2024", "\ud800"]))
def test_any_text_is_safe_to_index_and_to_search_for(text):
    index = SearchIndex([document(0, text, speaker=text), document(1, "An anvil.")])
    assert "m1" in [hit.id for hit in index.search(Query(f"{text} anvil", text))]
    for hit in index.search(Query(text)):
        assert hit.best_passage(text, tokens=5).strip("…") in text
