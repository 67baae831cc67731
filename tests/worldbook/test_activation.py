import pytest
from pydantic import ValidationError

from greenroom.cards.card import Card
from greenroom.cards.macros import Macros
from greenroom.errors import NotFound
from greenroom.slots.turn import Scene
from greenroom.worldbook.book import Book, LoreSettings
from greenroom.worldbook.explain import explain
from tests.worldbook.lore import causes, entry, fired, play, scan, shelf, uids

CHAIN = (
    entry(1, "mill", content="It stands by the pond."),
    entry(2, "pond", content="A heron lives there."),
    entry(3, "heron"),
)


def test_a_book_refuses_two_entries_with_one_uid():
    with pytest.raises(ValidationError, match="uid 1"):
        Book(entries=[entry(1), entry(1)])


def test_constants_need_no_key_and_disabled_entries_never_fire():
    books = shelf(entry(1, constant=True), entry(2, "owl", constant=True, enabled=False))
    assert fired(books, "owl") == [1]


def test_lore_fires_lore_and_the_reason_says_through_which_entry():
    first, _, third = play(shelf(*CHAIN), "The mill.", "Go on.").fired
    assert (first.reason.key, first.reason.messages_back) == ("mill", 1)
    assert (third.reason.key, third.reason.via) == ("heron", ("book", 2))


def test_recursion_can_be_limited_or_switched_off():
    assert fired(shelf(*CHAIN), "mill", settings={"max_recursion_steps": 2}) == [1, 2]
    assert fired(shelf(*CHAIN), "mill", settings={"recursive": False}) == [1]
    assert fired(shelf(*CHAIN, recursive=False), "mill") == [1]


def test_entries_opt_out_of_either_side_of_recursion():
    silent = entry(1, "mill", content="pond", prevent_recursion=True)
    assert fired(shelf(silent, entry(2, "pond")), "mill") == [1]
    activation = play(shelf(CHAIN[0], entry(2, "pond", exclude_recursion=True)), "mill")
    assert (uids(activation), causes(activation)) == ([1], {2: "recursion"})


def test_delayed_recursion_opens_level_by_level():
    books = shelf(
        entry(1, "mill"),
        entry(2, "owl", delay_until_recursion=2, groups=["bird"], group_override=True),
        entry(3, "owl", delay_until_recursion=1, groups=["bird"]),
        entry(4, "owl", delay_until_recursion=2),
    )
    assert fired(books, "owl") == []
    assert fired(books, "owl, mill") == [1, 3, 4]


def test_minimum_activations_scan_older_messages_up_to_their_limit():
    books = shelf(entry(1, "owl"), entry(2, "gull"), entry(3, "/wren/"))
    chat = ("wren", "gull", "owl", "quiet", "quiet")
    assert fired(books, *chat, settings={"min_activations": 2}) == [1, 2]
    assert fired(books, *chat, settings={"min_activations": 9}) == [1, 2, 3]
    limited = {"min_activations": 9, "min_activations_max_depth": 3}
    assert fired(books, *chat, settings=limited) == [1]


def test_a_group_is_won_by_override_then_order_and_held_through_recursion():
    books = shelf(
        entry(1, "rain", groups=["sky", "mood"], group_override=True, content="Gloom."),
        entry(2, "rain", groups=["sky"]),
        entry(3, "gloom", groups=["mood"], group_override=True),
    )
    activation = play(books, "rain")
    assert (uids(activation), causes(activation)) == ([1], {2: "group", 3: "group"})
    assert activation.dropped[0].reason.via == ("book", 1)


def test_group_scoring_prefers_the_entry_with_more_keys_matched():
    books = shelf(
        entry(1, "rain", "wind", groups=["sky"]),
        entry(2, "rain", groups=["sky"], group_override=True),
    )
    assert fired(books, "rain and wind", settings={"group_scoring": True}) == [1]
    assert fired(books, "rain and wind") == [2]


def test_probability_and_group_weights_follow_the_turns_seed():
    books = shelf(
        entry(1, "rain", probability=30),
        entry(2, "rain", groups=["sky"], group_weight=300),
        entry(3, "rain", groups=["sky"], group_weight=100),
        entry(4, "rain", probability=0),
        entry(5, "rain", probability=0, use_probability=False),
    )
    turns = [fired(books, "rain", seed=str(seed)) for seed in range(400)]
    assert turns == [fired(books, "rain", seed=str(seed)) for seed in range(400)]
    counts = {uid: sum(uid in turn for turn in turns) for uid in range(1, 6)}
    assert 90 < counts[1] < 150
    assert 270 < counts[2] < 330
    assert (counts[2] + counts[3], counts[4], counts[5]) == (400, 0, 400)


def test_entries_come_in_authored_prompt_order():
    places = [
        {"position": "depth", "depth": 0},
        {"position": "depth", "depth": 0, "role": "assistant"},
        {"position": "note_bottom"},
        {"position": "depth", "depth": 5},
        {"position": "after_examples"},
        {"position": "after_char"},
        {"order": 9},
        {"order": 9},
        {"order": -1},
    ]
    entries = [entry(uid, constant=True, **place) for uid, place in enumerate(places, 1)]
    assert fired(shelf(*entries), "Hello.") == [9, 8, 7, 6, 5, 4, 3, 2, 1]


def test_an_outlet_is_kept_out_of_the_prompt():
    activation = play(shelf(entry(1, "owl", position="outlet", outlet="birds")), "owl")
    assert (uids(activation), [one.outlet for one in activation.outlets]) == ([], ["birds"])


def test_several_books_share_recursion_and_may_reuse_uids():
    books = {"card": shelf(CHAIN[0])["book"], "world": shelf(entry(1, "pond", order=5))["book"]}
    assert [(one.book, one.uid) for one in play(books, "mill").fired] == [("card", 1), ("world", 1)]


def test_triggers_and_character_filters_limit_an_entry():
    books = shelf(
        entry(1, "owl", triggers=["continue"]),
        entry(2, "owl", character_filter={"names": ["ilse"]}),
        entry(3, "owl", character_filter={"names": ["Ilse"], "exclude": True}),
        entry(4, "owl", character_filter={"tags": ["River"]}),
    )
    assert causes(play(books, "owl")) == {1: "trigger", 3: "character", 4: "character"}
    macros = Macros("Mara", "Tobin", card=Card(name="Mara", tags=["river"]))
    assert fired(books, "owl", trigger="continue", macros=macros) == [1, 3, 4]


def test_conditions_test_the_scene_and_none_holds_while_it_is_unknown():
    books = shelf(
        entry(1, when={"places": ["north tower", "北塔"]}),
        entry(2, "key", when={"present": ["Lia"], "absent": ["Warden"]}),
        entry(3, constant=True, when={"facts": {"Door": "open"}}),
        entry(4, when={"absent": ["Warden"]}),
    )
    assert fired(books, "key") == []
    scene = Scene("the North Tower's door", ["Lia Marsh"], {"door": "Open"})
    assert fired(books, "key", scene=scene) == [1, 2, 3, 4]
    assert fired(books, "Hello.", scene=scene) == [1, 3, 4]
    assert fired(
        books, "key", scene=Scene("北塔顶层", ["Lia", "the Warden"], {"door": "shut"})
    ) == [1]


def test_semantic_hits_count_only_for_entries_that_opted_in():
    books = shelf(entry(1, "owl", semantic=True), entry(2, "owl"), entry(3, semantic=True))
    hits = [("book", 1), ("book", 2), ("gone", 3)]
    assert fired(books, "A bird of the night.", semantic_hits=hits) == [1]


def test_no_code_and_no_decorator_reaches_the_model():
    content = (
        "@@activate\r\n@@odd_one 3\r\n{{char}} steers.<script>go()</script><% if (x) { %>\r\n"
        "@@depth 2\r\n<style>p { color: red }</style>"
    )
    only_code = entry(2, constant=True, content="<script>go()</script>")
    activation = play(shelf(entry(1, content=content), only_code), "Hello.")
    assert [(one.source, one.text) for one in activation.fired] == [
        ("{{char}} steers.", "Ilse steers.")
    ]
    assert causes(activation) == {2: "empty"}


def test_v3_decorators_place_an_entry_and_fall_back():
    content = "@@instruct_depth 9\n@@@depth 1\n@@role user\n@@@role assistant\nA fact."
    [one] = play(shelf(entry(1, "owl", content=content)), "owl").fired
    assert (one.position, one.depth, one.role) == ("depth", 1, "user")
    [one] = play(shelf(entry(1, "owl", content=content), v3_decorators=False), "owl").fired
    assert (one.position, one.text) == ("before_char", "A fact.")


@pytest.mark.parametrize(
    ("decorator", "fires_on", "not_on"),
    [
        ("@@additional_keys night, fog", ["owl in fog"], ["owl"]),
        ("@@exclude_keys day", ["owl"], ["owl by day"]),
        ("@@scan_depth 3", ["owl", "-", "-"], ["owl", "-", "-", "-"]),
        ("@@activate_only_after 2", ["-", "-", "-", "owl"], ["-", "owl"]),
        ("@@activate_only_every 2", ["-", "-", "-", "owl"], ["-"] * 5 + ["owl"]),
    ],
)
def test_v3_decorators_narrow_when_an_entry_fires(decorator, fires_on, not_on):
    books = shelf(entry(1, "owl", content=f"{decorator}\nA fact."))
    assert (fired(books, *fires_on), fired(books, *not_on)) == ([1], [])


@pytest.mark.parametrize(
    ("fields", "cause", "words"),
    [
        ({"keys": ["Heron"]}, "key", "newest message"),
        ({"keys": ["heron"], "enabled": False}, "disabled", "off"),
        ({"keys": ["heron"], "delay": 9}, "delay", "9 messages"),
        ({"keys": ["Heron"], "case_sensitive": True}, "no_match", "letter case"),
        ({"keys": ["hero"]}, "no_match", "longer word"),
        ({"keys": ["owl"]}, "no_match", "2 before the newest"),
        ({"keys": ["gull"]}, "no_match", "None of its keys"),
        ({"keys": []}, "no_match", "no keys"),
        ({"keys": [], "when": {"places": ["mill"]}}, "condition", "unknown"),
    ],
)
def test_explain_says_why_an_entry_fired_or_did_not(fields, cause, words):
    chat = scan("An owl.", "Quiet.", "A heron.")
    verdict = explain(("book", 1), shelf(entry(1, **fields)), chat, LoreSettings())
    assert (verdict.fired, verdict.reason.cause) == (cause == "key", cause)
    assert words in verdict.reason.text


def test_explain_refuses_an_entry_that_does_not_exist():
    with pytest.raises(NotFound):
        explain(("book", 2), shelf(entry(1)), scan("Hello."), LoreSettings())


@pytest.mark.parametrize(
    ("decorators", "place"),
    [
        ("@@depth 1\n@@depth 7", ("depth", 1)),
        ("@@position after_desc\n@@depth 4", ("after_char", 4)),
        ("@@depth 4\n@@position after_desc", ("after_char", 4)),
        ("@@end", ("depth", 0)),
    ],
)
def test_the_first_decorator_of_a_name_counts_and_a_position_wins_over_a_depth(decorators, place):
    [one] = play(shelf(entry(1, "owl", content=f"{decorators}\nA fact.")), "owl").fired
    assert (one.position, one.depth, one.text) == (*place, "A fact.")


def test_a_hidden_key_fires_other_lore_and_reaches_no_model():
    owl = entry(1, "owl", content="It hunts.{{hidden_key:mill}}{{// weir}}")
    activation = play(shelf(owl, entry(2, "mill"), entry(3, "weir")), "An owl.")
    assert [(one.uid, one.text) for one in activation.fired] == [(1, "It hunts."), (2, "A fact.")]
