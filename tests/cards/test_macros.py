from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greenroom.cards.card import Card
from greenroom.cards.code import strip_code
from greenroom.cards.macros import Macros, unknown_macros
from greenroom.errors import TooLarge


def expand(text, **values):
    return Macros(**{"char": "Lia", "user": "Sam"} | values).expand(text)


def outcomes(text, **values):
    return {expand(text, seed=str(seed), **values) for seed in range(200)}


def test_names_expand_in_every_spelling_and_letter_case():
    text = "{{char}} {{CHAR}} {{ Char }} <BOT> <char> {{user}} <User> {{{user}}}"
    assert expand(text) == "Lia Lia Lia Lia Lia Sam Sam {Sam}"


def test_inserted_text_is_never_expanded_again():
    trap = r"{{char}} <bot> \1 {{setvar::x::1}}"
    macros = Macros("Lia", trap, trap, last_message=trap, variables={"v": trap})
    text = "{{user}}|{{persona}}|{{lastMessage}}|{{getvar::v}}|{{original}}|{{random:<user>}}"
    assert macros.expand(text, original=trap).split("|") == [trap] * 6
    assert macros.variables == {"v": trap}


def test_the_last_messages_are_told_apart():
    text = "{{lastUserMessage}} {{lastCharMessage}}"
    assert expand(text, last_user_message="mine", last_char_message="hers") == "mine hers"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("{{random::a, b::c}}", {"a, b", "c"}),
        ("{{random:a, b,c}}", {"a", "b", "c"}),
        ("{{random::a,b}}", {"a", "b"}),
        (r"{{random:a\,b,c}}", {"a,b", "c"}),
        ("{{random:{{user}},{{random::x::y}}}}", {"Sam, Jr::II", "x", "y"}),
        ("{{roll:d4}}", {"1", "2", "3", "4"}),
        ("{{roll 2}}", {"1", "2"}),
        ("{{ROLL::2D2 + 10}}", {"12", "13", "14"}),
    ],
)
def test_chance_gives_every_outcome_and_no_other(text, options):
    assert outcomes(text, user="Sam, Jr::II") == options


def test_the_same_seed_gives_the_same_rolls_and_each_place_rolls_anew():
    text = "{{roll:1000000}} {{roll:1000000}}"
    first, second = expand(text, seed="a").split()
    assert first != second
    assert expand(text, seed="a") == f"{first} {second}"


def test_pick_is_stable_within_a_chat_and_differs_between_chats():
    text = "{{pick::a::b::c}}"
    assert len(outcomes(text, pick_seed="chat")) == 1
    assert {expand(text, pick_seed=str(chat)) for chat in range(50)} == {"a", "b", "c"}


def test_only_the_chosen_option_has_effects():
    variables = {}
    expand("{{random::{{incvar::a}}::{{incvar::b}}}}", variables=variables)
    assert len(variables) == 1


def test_variables_are_written_and_read_in_order():
    variables = {"old": "1"}
    text = (
        "{{setvar::hp::10}}{{addvar::hp::-2.5}}{{getvar::hp}} {{incvar::n}}{{decvar::n}} "
        "{{setvar::s::a::b}}{{addvar::s::{{char}}}}{{getvar::s}} {{setglobalvar::hp::1}}"
        "{{deletevar::old}}{{hasvar::old}}{{getvar::missing}}"
    )
    assert expand(text, variables=variables) == "7.5 10 a::bLia false"
    assert variables == {"hp": "7.5", "n": "0", "s": "a::bLia", "global:hp": "1"}


def test_time_comes_from_the_given_moment():
    text = (
        "{{time}}|{{date}}|{{weekday}}|{{isotime}}|{{isodate}}|{{time_UTC+9}}|{{time::UTC-1}}|"
        "{{datetimeformat Do MMM YY [at] HH:mm}}"
    )
    assert expand(text, now=datetime(2031, 3, 2, 0, 5, tzinfo=UTC)) == (
        "12:05 AM|March 2, 2031|Sunday|00:05|2031-03-02|9:05 AM|11:05 PM|2nd Mar 31 at 00:05"
    )


def test_comments_and_layout_macros():
    text = "a{{// {{setvar::x::1}} }}{{comment: b}}{{hidden_key:c}}\n\n{{trim}}\n{{noop}}\nd"
    assert expand(text + "{{newline}}{{reverse:{{char}}}}{{getvar::x}}") == "ad\naiL"


def test_card_fields_expand_without_their_code_and_without_looping():
    card = Card(
        name="Lia",
        description="{{char}} is {{personality}}<script>go()</script>",
        personality="shy{{description}}",
    )
    assert expand("{{description}}", card=card) == "Lia is shy"


@pytest.mark.parametrize(
    "text", ["{{mood}}", "{{user input}}", "{{roll:lots}}", "{{}} {{char", '{"a": {"b": 1}}']
)
def test_what_is_no_known_macro_stays_as_written(text):
    assert expand(text) == text


def test_template_code_never_reaches_a_model():
    text = "{{#if x}}{{char}}{{else}}{{/if}}{{format_message_variable::stat_data}}{{? 1+1}}"
    assert expand(text) == "Lia"


def test_unknown_macros_are_listed_by_name():
    text = "{{char}} {{Mood}} {{random::{{weather::x}}::b}} {{#if x}} {{// {{hidden}} }}"
    assert unknown_macros(text) == {"mood", "weather"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{{setvar::x::ab}}" + "{{addvar::x::{{getvar::x}}}}" * 100, "insert more than"),
        ("{{random:" * 5_000 + "}}" * 5_000, "nested more than"),
        ("{{roll:999999d6}}", "more than 1,000 dice"),
    ],
    ids=["size", "nesting", "dice"],
)
def test_a_macro_bomb_is_refused_with_its_cause(text, cause):
    with pytest.raises(TooLarge, match=cause):
        expand(text)


PIECES = "{{ {{ }} }} { } :: : , <user> random roll setvar getvar trim time # // 2d6 space ² 9"


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.lists(st.sampled_from(PIECES.split()), max_size=20).map("".join))
def test_any_text_expands_the_same_way_twice(text):
    assert expand(strip_code(text)) == expand(strip_code(text))
