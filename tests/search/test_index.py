from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greenroom.errors import InvalidInput
from greenroom.search import Document, Query, SearchIndex, encode_terms, quote

FILLER = [f"We walk along the road and talk about milestone {number}." for number in range(60)]


def document(position, text, speaker="Mira", time=0.0, id=None):
    return Document(id or f"m{position}", position, speaker, time, encode_terms(text))


def index_with(*texts):
    """The given texts follow the filler, from position 60."""
    return SearchIndex(document(number, text) for number, text in enumerate([*FILLER, *texts]))


def found(index, text, context="", **options):
    return [hit.id for hit in index.passages_for(Query(text, context), **options)]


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


@pytest.mark.parametrize(
    "text", ["We walk along the road.", "And what of it?", "I nod and smile, Mira.", "我点点头。"]
)
def test_small_talk_recalls_nothing(text):
    index = index_with("The key is under the anvil.", "She gives a nod and a smile.", "她点点头。")
    assert index.passages_for(index.query(text)) == []


@pytest.mark.parametrize("text", ["The key?", "Where's the key?", "Remember Holt?", "I ask Holt."])
def test_a_few_words_are_enough_to_recall(text):
    assert found(index_with("Holt put the key under the anvil."), text) == ["m60"]


def test_one_sentence_among_small_talk_is_enough_to_recall():
    index = index_with("The key is under the anvil.")
    text = " ".join([*FILLER[:5], "I glance at the anvil as we pass it.", *FILLER[5:10]])
    assert "m60" in found(index, text, limit=3)


def test_a_repeated_sentence_is_recalled_once_for_each_speaker_and_its_denial_too():
    index = index_with(
        "I will sell the anvil.", "I WILL sell the anvil!", "I will not sell the anvil."
    )
    index.append(document(63, "I will sell the anvil.", speaker="Corin"))
    recalled = set(found(index, "About that anvil you meant to sell."))
    assert len(recalled) == 3
    assert {"m62", "m63"} < recalled


def test_a_question_recalls_the_answer_that_followed_the_same_question():
    index = index_with("What was your old dog called?", "Turnip, because he was so very round.")
    assert "m61" in found(index, "What was the dog called?")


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
    index.remove("m62")
    index.append(document(62, "A garnet.", id="swipe"))
    index.append(document(60, "A topaz."))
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
        grown.remove("dropped")
        grown.append(kept)
    query = Query("w5 w77 w300 dropped")
    expected = SearchIndex(documents).search(query)
    assert len(expected) == 10
    assert [hit.id for hit in grown.search(query)] == [hit.id for hit in expected]


def test_a_long_message_is_cut_to_the_passages_that_matter():
    facts = ["The key is under the anvil in the forge.", "The anvil came from a sunken galleon."]
    text = " ".join([*FILLER[:20], facts[0], *FILLER[20:40], facts[1], *FILLER[40:]])
    passages = index_with(text).passages_for(Query("I heave the anvil aside."))
    opening, first, second, ending = quote(text, passages).split("…")
    assert opening == ending == ""
    assert f"{FILLER[19]} {facts[0]}" in first
    assert facts[1] in second
    assert len(first + second) < 460


def test_an_empty_message_takes_nothing_from_its_neighbours():
    index = index_with("", "The key is under the anvil.", " ")
    assert index.search(Query("anvil"))[0].id == "m61"
    assert found(index, "Where is the anvil?") == ["m61"]


def test_terms_in_another_format_are_refused():
    with pytest.raises(InvalidInput, match="encode the text again"):
        SearchIndex([Document("m", 0, "", 0, b"T000" + encode_terms("key")[4:])])


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text(st.characters()) | st.sampled_from(['"a" OR (b*', "31 February 2024", "\ud800"]))
def test_any_text_is_safe_to_index_and_to_search_for(text):
    index = SearchIndex([document(0, text, speaker=text), document(1, "An anvil.")])
    assert "m1" in [hit.id for hit in index.search(Query(f"{text} anvil", text))]
    for passage in index.passages_for(Query(f"{text} anvil?", text)):
        assert passage.id == "m1" or quote(text, [passage]).strip("…") in text
