import json
import shutil
import subprocess
from random import Random

import pytest

from greenroom.cards.macros import Macros
from greenroom.worldbook.patterns import pattern_fault
from tests.shared_data import unavailable
from tests.worldbook.lore import entry, fired, play, shelf, uids

NO_NAMES = {"include_names": False}
REGEX_PARTS = r"""\b \B \d \W \s \1 \k<n> (?<n> (?: (?= (?<! ) {2} {0,2} *?
    [a-c] [^a] [\w-] [\s\S] [^\S\n] \p{L} \u{61} \x61 \n (a|b) (a)?"""


@pytest.mark.parametrize(
    ("key", "yes", "no"),
    [
        ("/gr[ae]y (heron|gull)/", "a grey gull", "a Grey gull"),
        ("/HERON/i", "a heron", "an otter"),
        (r"/(?<=\b(?:no|never)\s+)swim/", "I never  swim", "I often swim"),
        (r"/\b(?<word>\w+) \k<word>\b/", "row row", "row rows"),
        (r"/(a)?b\1c/", "bc", "abx"),
        (r"/\p{Script=Cyrillic}{4}/u", "маяк", "mast"),
        (r"/\p{L}/", "p{L}", "x"),
        (r"/x\w/", "xa", "xé"),
        (r"/n\d/", "n3", "n٣"),
        ("/rope[^]knot/", "rope\nknot", "ropeknot"),
        ("/rope.knot/s", "rope\nknot", "rope knit"),
        ("/a.b/u", "a🐟b", "a\nb"),
        (r"/\ud83d\udc1f/", "🐟", "🐠"),
        ("/^Ahoy/", "Ahoy there", "Well,\nAhoy"),
        ("/first$/m", "first\r\nsecond", "first second"),
        ("/(?:heron)?gull|otters{0,2}/", "otter", "heron"),
        ("/(heron/", "it reads /(heron/ here", "heron"),
    ],
)
def test_regex_keys_mean_what_they_do_in_javascript(key, yes, no):
    books = shelf(entry(1, key))
    assert fired(books, yes, settings=NO_NAMES) == [1]
    assert fired(books, no, settings=NO_NAMES) == []


def test_random_patterns_agree_with_node():
    if not (node := shutil.which("node")):
        unavailable("Node.js is not installed")
    parts = [*"aabbA1 -é😀.$|*+?()[]{},", *REGEX_PARTS.split()]
    texts = ["a", "aab b", "A1-c", "é😀", "b\na", "abab"]
    dice = Random(7)
    keys = [
        ("".join(dice.choices(parts, k=dice.randint(1, 5))), dice.choice(["", "i", "u", "m", "s"]))
        for _ in range(1_000)
    ]
    script = """const [keys, texts] = JSON.parse(require("fs").readFileSync(0));
        console.log(JSON.stringify(keys.map(([source, flags]) => {
            try { return texts.map(text => new RegExp(source, flags).test("\\x01" + text)) }
            catch { return null } })))"""
    given = json.dumps([keys, texts]).encode()
    answers = subprocess.run([node, "-e", script], input=given, capture_output=True, check=True)

    for (source, flags), expected in zip(keys, json.loads(answers.stdout), strict=True):
        key = f"/{source}/{flags}"
        books = shelf(entry(1, key))
        found = [bool(fired(books, text, settings=NO_NAMES)) for text in texts]
        assert (None if pattern_fault(key) else found) == expected, key


def test_a_name_in_a_regex_matches_only_itself():
    books = shelf(entry(1, r"/\b{{char}} bows/"))
    macros = Macros("Dr. Ash (retired)", "Tobin")
    assert fired(books, "Dr. Ash (retired) bows.", macros=macros) == [1]
    assert fired(books, "Drx Ash retired bows.", macros=macros) == []


def test_a_regex_hit_names_its_message():
    [one] = play(shelf(entry(1, "/her+on/")), "A heron.", "Where?").fired
    assert (one.reason.key, one.reason.messages_back) == ("/her+on/", 1)


@pytest.mark.parametrize(
    "key",
    [
        r"/(\w|\w|\W)+[<>]/",
        "/((a{200}){200}){200}/",
        "/a{4000000000}/",
        "/" + "(" * 500 + "a" + ")" * 500 + "/",
        "/" + "a|" * 2_000 + "b/",
    ],
    ids=["backtracking", "nested repeats", "huge repeat", "deep", "long"],
)
def test_a_costly_regex_is_a_warning_that_names_its_entry(key):
    activation = play(shelf(entry(1, key, title="Trap"), entry(2, "heron")), "a" * 80 + " heron")
    assert uids(activation) == [2]
    [warning] = activation.warnings
    assert 'entry 1 "Trap"' in warning


def test_thousands_of_slow_regexes_neither_stall_a_turn_nor_starve_a_sound_one():
    slow = [entry(uid, rf"/(\w|\w|\W)+[<>]{{1,{uid}}}/") for uid in range(1, 2_001)]
    activation = play(shelf(*slow, entry(0, r"/\d+ crates/")), "a" * 80 + " 12 crates")
    assert uids(activation) == [0]
    assert 1 <= len(activation.warnings) <= 2
