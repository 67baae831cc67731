import json
from copy import deepcopy

import pytest

from greenroom.errors import InvalidFile, TooLarge
from greenroom.formats.lorebooks import read_lorebook, write_character_book, write_sillytavern
from greenroom.worldbook.book import Book, Entry
from greenroom.worldbook.index import BookIndex
from tests.shared_data import shared
from tests.worldbook.lore import fired

WRITERS = pytest.mark.parametrize("write", [write_sillytavern, write_character_book])
KEYS, TEXT = ["mill", "weir"], "It grinds."
WORLD = {"uid": 0, "key": KEYS, "comment": "Mill", "content": TEXT, "order": 7, "disable": False}
CARD = {"keys": KEYS, "name": "Mill", "content": TEXT, "insertion_order": 7}
RISU = {"key": "mill, weir", "comment": "Mill", "content": TEXT, "insertorder": 7}
NOVELAI = {
    "keys": KEYS,
    "displayName": "Mill",
    "text": TEXT,
    "contextConfig": {"budgetPriority": 7},
}
AGNAI = {"keywords": KEYS, "name": "Mill", "entry": TEXT, "weight": 7, "priority": 2}
CAMEL = {"id": "e1", "keys": KEYS, "comment": "Mill", "content": TEXT, "insertionOrder": 7}


def book_of(data):
    return read_lorebook(data, "file")[0]


def entry_of(row):
    return book_of({"entries": [row]}).entries[0]


def meaning(book):
    return [entry.model_dump(exclude={"extra"}) for entry in book.entries]


@pytest.mark.parametrize(
    "data",
    [
        {"entries": {"0": WORLD}},
        {"entries": [WORLD]},
        {"entries": [CARD]},
        {"spec": "lorebook_v3", "data": {"entries": [CARD]}},
        [RISU],
        {"type": "risu", "ver": 1, "data": [RISU]},
        {"lorebookVersion": 5, "entries": [NOVELAI]},
        {"kind": "memory", "entries": [AGNAI]},
        {"entries": [CAMEL]},
    ],
)
def test_every_family_gives_the_same_entry(data):
    before = deepcopy(data)
    [entry] = book_of(data).entries
    assert (entry.uid, entry.title, entry.keys) == (0, "Mill", ("mill", "weir"))
    assert (entry.content, entry.order, entry.enabled) == (TEXT, 7, True)
    assert data == before


@pytest.mark.parametrize(
    "data", [None, 3, [], [1], {"name": "Ilse"}, {"entries": [{"url": "x"}]}, [{"mes": "Hi"}]]
)
def test_other_json_is_no_lorebook(data):
    assert read_lorebook(data, "file") is None


def test_an_extensions_position_wins_over_the_cards_own():
    place = {"position": 4, "depth": 2, "role": 2, "exclude_recursion": True}
    entry = entry_of(CARD | {"position": "after_char", "extensions": place})
    assert (entry.position, entry.depth, entry.role) == ("depth", 2, "assistant")
    assert entry.exclude_recursion


def test_use_regex_and_selective_with_no_second_keys_change_nothing():
    flags = {"use_regex": True, "selective": True, "secondary_keys": []}
    rows = [CARD | flags, CARD | flags | {"keys": [""], "constant": True}, CARD | {"keys": [""]}]
    assert fired({"book": BookIndex(book_of({"entries": rows}))}, "The mill.") == [1, 0]


def test_null_and_loosely_typed_values_are_read():
    loose = {"scanDepth": None, "role": None, "order": "12", "disable": 1, "sticky": -1}
    entry = entry_of(WORLD | loose | {"key": [1984, None], "content": "cut \ud83d"})
    assert (entry.scan_depth, entry.role, entry.order, entry.sticky) == (None, "system", 12, 0)
    assert (entry.keys, entry.enabled, entry.content) == (("1984",), False, "cut \ufffd")


def test_missing_and_repeated_ids_get_uids_of_their_own():
    rows = [CARD | {"id": 1}, CARD | {"id": 1}, CARD | {"id": "x"}, CARD]
    assert [entry.uid for entry in book_of({"entries": rows}).entries] == [1, 0, 2, 3]


def test_a_list_of_keys_in_one_string_keeps_a_regex_whole():
    assert entry_of(RISU | {"key": r"mill, /\d{2,3}/i ,"}).keys == ("mill", r"/\d{2,3}/i")


def test_a_risu_folder_row_never_reaches_the_prompt():
    folder = RISU | {"key": "\uf000folder:a", "mode": "folder", "content": "", "alwaysActive": True}
    assert fired({"book": BookIndex(book_of([folder, RISU]))}, "mill") == [1]


def test_novelai_and_agnai_keys_keep_their_meaning():
    both = {"book": BookIndex(book_of({"entries": [NOVELAI | {"keys": ["mill & weir"]}]}))}
    assert (fired(both, "The Weir.", "The mill."), fired(both, "The mill.")) == ([0], [])
    wild = {"book": BookIndex(book_of({"entries": [AGNAI | {"keywords": ["mill*"]}]}))}
    assert (fired(wild, "Millers"), fired(wild, "sawmill")) == ([0], [])


def test_a_novelai_category_switches_its_entries_off():
    data = {"entries": [NOVELAI | {"category": "c"}], "categories": [{"id": "c", "enabled": False}]}
    assert not book_of(data).entries[0].enabled


@WRITERS
def test_a_sillytavern_file_runs_only_the_decorators_that_sillytavern_does(write):
    content = {"content": "@@depth 0\nIt grinds."}
    for row, v3 in ((WORLD, False), (CARD, True)):
        book = book_of({"entries": [row | content]})
        assert book.v3_decorators == book_of(write(book)).v3_decorators == v3


@WRITERS
def test_every_field_survives_the_round_trip(write):
    entry = Entry(
        **dict.fromkeys(("constant", "semantic", "case_sensitive", "exclude_recursion"), True),
        **dict.fromkeys(("prevent_recursion", "group_override", "ignore_budget"), True),
        **dict.fromkeys(("enabled", "use_secondary_keys", "use_probability"), False),
        **dict.fromkeys(("whole_words", "group_scoring"), False),
        **dict.fromkeys(("uid", "probability", "scan_depth", "delay_until_recursion"), 3),
        **dict.fromkeys(("group_weight", "sticky", "cooldown", "delay", "priority", "depth"), 5),
        **dict.fromkeys(("title", "content", "outlet"), "a\r\nb"),
        **dict.fromkeys(("keys", "secondary_keys", "groups"), ("x", "y")),
        order=1.5,
        logic="not_all",
        position="note_top",
        role="user",
        triggers=["swipe"],
        also_scan=["persona", "scenario"],
        character_filter={"names": ["Ilse"], "exclude": True},
        when={"places": ["mill"], "facts": {"door": "open"}},
    )
    assert entry.model_fields_set == set(Entry.model_fields) - {"extra"}
    book = Book(name="Mills", description="All", entries=[entry], scan_depth=0, recursive=False)
    again = book_of(json.loads(json.dumps(write(book))))
    assert meaning(again) == meaning(book)
    assert again.model_dump(exclude={"entries"}) == book.model_dump(exclude={"entries"})


def test_unknown_fields_survive_both_exports():
    row = WORLD | {"colour": ["red"], "displayIndex": 4, "extensions": {"tool": {"a": None}}}
    row["automationId"] = ""
    card = write_character_book(book_of({"entries": [row], "maker": "someone"}))
    assert card["entries"][0]["extensions"]["display_index"] == 4
    world = write_sillytavern(book_of(card))
    assert world["maker"] == "someone"
    assert {name: world["entries"]["0"][name] for name in row} == row


@WRITERS
def test_an_edit_wins_over_what_the_file_said(write):
    twice = WORLD | {"keys": KEYS, "enabled": True, "extensions": {"depth": 9}}
    book = book_of({"entries": {"0": twice}, "originalData": {"entries": [CARD]}})
    edit = {"keys": ("pond",), "content": "New.", "enabled": False, "depth": 1}
    edited = book.model_copy(update={"entries": (book.entries[0].model_copy(update=edit),)})
    assert meaning(book_of(write(edited))) == meaning(edited)
    assert "weir" not in json.dumps(write(edited))


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"content": "<script>go()</script>"}, "scripts"),
        ({"content": "<% go() %>"}, "EJS"),
        ({"content": "{{mystery}}"}, "{{mystery}}"),
        ({"content": "@@is_greeting 1\nText"}, "@@is_greeting"),
        ({"key": ["/(mill/"]}, "plain text"),
        ({"keysecondary": ["/(a{99}){99}/"]}, "not run"),
        ({"automationId": "bell"}, "automationId"),
        ({"position": 7}, "outlet"),
        ({"position": 42}, "position 42"),
    ],
)
def test_what_is_kept_but_not_run_is_named_with_its_entry(fields, words):
    _, [warning] = read_lorebook({"entries": [WORLD | fields]}, "file")
    assert words in warning
    assert 'entry 0 "Mill"' in warning


def test_one_cause_is_one_warning_however_many_entries_have_it():
    rows = [WORLD | {"content": "<% go() %>"}] * 300
    assert len(read_lorebook({"entries": rows}, "file")[1]) == 1


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (WORLD | {"order": "soon"}, 'Entry 9 .*"order"'),
        (WORLD | {"key": {"a": 1}}, 'Entry 9 .*"key"'),
        (WORLD | {"content": ["x"]}, 'Entry 9 .*"content"'),
        (WORLD | {"sticky": float("nan")}, 'Entry 9 .*"sticky"'),
        ("text", "Entry 9 "),
    ],
)
def test_a_broken_entry_is_refused_by_entry_and_field(row, words):
    with pytest.raises(InvalidFile, match=words):
        read_lorebook({"entries": {"0": WORLD, "9": row}}, "file")


def test_too_many_entries_are_refused():
    with pytest.raises(TooLarge, match="100,000"):
        read_lorebook({"entries": [WORLD] * 100_001}, "file")


@WRITERS
def test_real_lorebooks_import_whole_and_round_trip(write):
    folder = shared("data/files")
    facts = json.loads((folder / "expected.json").read_bytes())
    names = [name for name in facts if name.startswith("lore_")]
    assert names
    for name in names:
        book = book_of(json.loads((folder / name).read_bytes()))
        again = book_of(json.loads(json.dumps(write(book))))
        assert len(book.entries) == facts[name]["lorebook_entries"]
        assert meaning(again) == meaning(book)
        for was, now in zip(book.entries, again.entries, strict=True):
            assert was.extra.items() <= now.extra.items()


@pytest.mark.parametrize(("word", "on"), [("False", False), ("0", False), ("TRUE", True)])
def test_a_switch_written_as_text_keeps_its_meaning(word, on):
    [entry] = book_of({"entries": [WORLD | {"disable": word, "matchScenario": word}]}).entries
    assert (not entry.enabled, "scenario" in entry.also_scan) == (on, on)


def test_the_same_entries_fire_from_a_list_and_from_a_map():
    rows = [
        {"uid": uid, "key": [key], "content": "A fact.", "order": order}
        for uid, key, order in ((7, "mill", 2), (3, "weir", 1), (5, "owl", 3))
    ]
    for entries in (rows, {str(row["uid"]): row for row in rows}):
        books = {"book": BookIndex(book_of({"entries": entries}))}
        assert fired(books, "The mill is by the weir.") == [3, 7]


def test_a_blank_group_is_no_group():
    rows = [{"key": ["mill"], "content": "A fact.", "group": [""]}] * 2
    assert len(fired({"book": BookIndex(book_of({"entries": rows}))}, "The mill.")) == 2
