from greenroom.cards.macros import Macros
from greenroom.worldbook.book import LoreSettings
from tests.worldbook.lore import causes, entry, fired, play, shelf, uids

HUNDRED_TOKENS = "x" * 370


def big(uid, *keys, **fields):
    return entry(uid, *keys, content=HUNDRED_TOKENS, **fields)


def test_the_budget_drops_the_least_important_first():
    books = shelf(entry(1, "owl"), big(2, "owl"), big(3, "owl"), big(4, "owl"))
    activation = play(books, "owl", budget=250)
    assert (uids(activation), causes(activation)) == ([3, 4], {1: "budget", 2: "budget"})
    assert (activation.tokens, activation.warnings) == (200, ())


def test_constants_and_priority_outrank_order():
    books = shelf(big(1, constant=True), big(2, "owl", priority=9), big(3, "owl"))
    assert fired(books, "owl", budget=200) == [1, 2]


def test_an_entry_that_could_never_fit_does_not_shut_out_the_rest():
    assert fired(shelf(entry(1, "owl"), big(2, "owl")), "owl", budget=50) == [1]


def test_an_entry_may_ignore_the_budget():
    assert fired(shelf(big(1, "owl", ignore_budget=True), big(2, "owl")), "owl", budget=0) == [1]


def test_dropping_constant_lore_is_a_warning():
    books = shelf(big(1, constant=True, title="Laws"), big(2, constant=True), entry(3, "owl"))
    activation = play(books, "owl", budget=150)
    assert uids(activation) == [2, 3]
    [warning] = activation.warnings
    assert 'entry 1 "Laws"' in warning
    assert "150 tokens" in warning


def test_stable_constants_do_not_flip_under_budget_pressure():
    varying = entry(3, constant=True, content="{{random::short::" + "long " * 60 + "}}")
    books = shelf(big(1, constant=True), big(2, constant=True), varying, big(9, "owl", sticky=4))
    timers, stable = None, set()
    for turn in range(1, 20):
        macros = Macros("Ilse", "Tobin", seed=str(turn))
        text = "owl" if turn % 3 else "quiet"
        activation = play(books, text, message_count=turn, macros=macros, budget=250, timers=timers)
        timers = activation.timers
        stable.add(tuple(one.uid for one in activation.fired if one.stable))
    assert stable == {(2, 3)}


def test_only_constants_that_nothing_can_stop_are_stable():
    limits = [{}, {"cooldown": 2}, {"delay": 1}, {"groups": ["a"]}, {"triggers": ["normal"]}]
    limits.append({"probability": 99.999})
    entries = [entry(uid, constant=True, **limit) for uid, limit in enumerate(limits)]
    assert [one.stable for one in play(shelf(*entries), "-").fired] == [True] + [False] * 5


def test_dropped_lore_fires_nothing_and_sets_no_variable():
    dropped = entry(2, "owl", content="pond {{setvar::seen::yes}}" + HUNDRED_TOKENS)
    kept = entry(3, "owl", content="An owl.{{setvar::bird::owl}}")
    macros = Macros("Ilse", "Tobin")
    activation = play(shelf(entry(1, "pond"), dropped, kept), "owl", budget=50, macros=macros)
    assert (uids(activation), activation.variables, macros.variables) == ([3], {"bird": "owl"}, {})


def test_an_entry_whose_macros_pass_their_limit_is_a_warning():
    activation = play(shelf(entry(1, "owl", content="{{roll:99999d6}}"), entry(2, "owl")), "owl")
    assert (uids(activation), causes(activation)) == ([2], {1: "macros"})
    assert "entry 1" in activation.warnings[0]


def test_the_budget_is_a_share_of_the_prompt_with_an_optional_cap():
    assert LoreSettings().budget(16_000) == 4_000
    assert LoreSettings(budget_cap=900).budget(16_000) == 900


def test_the_macros_of_all_a_turns_lore_share_one_ration():
    costly = "{{setvar::x::{{space::999}}}}" + "{{getvar::x}}" * 3_000
    books = shelf(*(entry(uid, constant=True, content=f"{costly}A fact.") for uid in range(20)))
    activation = play(books, "Hello.", budget=1_000_000)
    assert len(activation.fired) == 5 and "Together" in activation.warnings[0]
