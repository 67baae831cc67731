import pytest

from greenroom.cards.card import Card
from greenroom.cards.macros import Macros
from greenroom.worldbook.activation import messages_needed
from greenroom.worldbook.book import LoreSettings
from tests.worldbook.lore import causes, entry, fired, play, shelf


@pytest.mark.parametrize(
    ("key", "text", "matches"),
    [
        ("rain", "The RAIN fell.", True),
        ("rain", "The train left.", False),
        ("rain", "A train in the rain.", True),
        ("red fox", "She gathered foxgloves.", False),
        ("北京", "我们去北京吧", True),
        ("码头", "去3号A码头B", True),
        ("VIP", "坐VIP渡船", True),
        ("&地图", "map&地图打开", True),
        ("세계", "이 세계는 넓다", True),
        ("ทะเล", "ไปทะเลกัน", True),
        ("café", "At the cafe\u0301.", True),
        ("Zoe\u0308", "Zoë waved.", True),
        ("caf", "At the café.", False),
        ("кот", "Тот, который ждёт.", False),
        ("नम", "नमस्ते", False),
        ("love", "❤️love", True),
        ("οδός", "Η ΟΔΌΣ.", True),
        ("heron", "half an emoji \ud83d and a heron", True),
        (" ", "Any text.", False),
        ("the lighthouse keeper's second cousin", "the lighthouse keeper's second count", False),
        ("the lighthouse keeper's second cousin", "The lighthouse keeper's second cousin!", True),
    ],
)
def test_whole_word_keys_work_in_every_script(key, text, matches):
    assert fired(shelf(entry(1, key)), text) == ([1] if matches else [])


def test_a_key_is_found_anywhere_in_a_very_long_message():
    books = shelf(entry(1, "grey heron"))
    for offset in range(16_360, 16_390):
        assert fired(books, " ".rjust(offset, ".") + "grey heron" + "." * 100) == [1]


def test_an_entry_overrides_case_and_whole_words():
    books = shelf(
        entry(1, "Rose", case_sensitive=True), entry(2, "Rose"), entry(3, "os", whole_words=False)
    )
    assert fired(books, "The water rose.") == [2, 3]
    assert fired(books, "The water rose.", settings={"case_sensitive": True}) == [3]


@pytest.mark.parametrize(
    ("logic", "with_none_one_both"),
    [
        ("and_any", [False, True, True]),
        ("and_all", [False, False, True]),
        ("not_any", [True, False, False]),
        ("not_all", [True, True, False]),
    ],
)
def test_secondary_keys_follow_their_logic(logic, with_none_one_both):
    books = shelf(entry(1, "ferry", secondary_keys=["night", "", "fog"], logic=logic))
    texts = ["ferry", "ferry night", "ferry night fog"]
    assert [bool(fired(books, text)) for text in texts] == with_none_one_both


def test_a_failed_secondary_key_is_reported():
    books = shelf(entry(1, "ferry", secondary_keys=["night"]))
    assert causes(play(books, "ferry")) == {1: "secondary_keys"}


def test_scan_depth_comes_from_the_entry_then_the_book_then_the_settings():
    entries = (entry(1, "owl"), entry(2, "owl", scan_depth=3), entry(3, "owl", scan_depth=1))
    assert fired(shelf(*entries), "owl", "two", "three") == [2]
    assert fired(shelf(*entries, scan_depth=3), "owl", "two", "three") == [1, 2]


def test_the_messages_that_a_scan_needs_are_bounded():
    books = shelf(entry(1, "owl"))
    assert messages_needed(books, LoreSettings()) == 2
    assert messages_needed(shelf(entry(1, "owl", scan_depth=9)), LoreSettings()) == 9
    assert messages_needed(books, LoreSettings(min_activations=3)) == 100
    assert messages_needed({}, LoreSettings()) == 0


def test_speakers_names_are_scanned_unless_switched_off():
    books = shelf(entry(1, "Tobin"))
    assert fired(books, "Hello.") == [1]
    assert fired(books, "Hello.", settings={"include_names": False}) == []


def test_macros_in_keys_are_expanded_and_the_chat_is_not():
    books = shelf(entry(1, "{{char}}'s coat"), entry(2, "<BOT>"), entry(3, "{{getvar::pet}}"))
    macros = Macros("Ilse", "Tobin", variables={"pet": "otter"})
    assert fired(books, "Ilse's coat, and an otter.", macros=macros) == [1, 2, 3]
    assert fired(books, "{{char}}'s coat") == []


def test_card_and_persona_are_scanned_only_for_entries_that_ask():
    card = Card(name="Ilse", scenario="{{user}} waits for the thaw.")
    macros = Macros("Ilse", "Tobin", persona="Plays the fiddle.", card=card)
    books = shelf(
        entry(1, "fiddle", also_scan=["persona"]),
        entry(2, "fiddle", also_scan=["scenario"]),
        entry(3, "Tobin waits", also_scan=["scenario"]),
    )
    activation = play(books, "Hello.", macros=macros)
    assert [(one.uid, one.reason.where) for one in activation.fired] == [
        (1, "persona"),
        (3, "scenario"),
    ]
