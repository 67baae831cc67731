"""The parsers of authors' and models' text, on any order of their own tokens."""

from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from greenroom.cards.card import Card
from greenroom.cards.code import code_kinds, strip_code
from greenroom.cards.macros import Macros
from greenroom.errors import TooLarge
from greenroom.memory.table.syntax import MOST_CALLS, Call, parse_edits
from greenroom.models.splitter import Splitter
from tests.fuzz.effort import examples


def soup(tokens, most=25):
    return st.lists(st.sampled_from(tokens.split("|")) | st.text(max_size=2), max_size=most).map(
        "".join
    )


MACROS = soup(
    "{{|{{|}}|}}|::|:|,| |\n|<user>|{{user}}|{{description}}|{{lastMessage}}|{{trim}}|{{random|"
    "{{pick|{{roll:|{{setvar::x::|{{addvar::x::|{{getvar::x}}|{{incvar::x}}|{{time_UTC|{{space::|"
    "{{datetimeformat |{{reverse:|{{//|2d6|+99|999|٣|²|LLLL|["
)
CODE = soup(
    "<%|%>|<% if (a) { %>|<% } else { %>|<% } %>|{%|%}|{% if a %}|{% endif %}|{{#if a}}|{{else}}|"
    "{{/if}}|{{#each}}|{{|}}|<script>|</script>|<style>|</style>|a{b:c}|<div|>|</div>|<html>|<!--|"
    '-->| x="|&amp;|&#0;|&#xD800;|```html\n|```|\n|prose'
)
EDITS = soup(
    "<tableEdit>|</tableEdit>|<!--|-->|insertRow(|updateRow(|deleteRow(|0|1|-1|٣|,|，|{|}|)|）|:|"
    '"|“|”|\'|\\|\n|null|{0:"a"})|0, 0, '
)
THOUGHTS = soup(
    "<think>|</think>|<THINKING >|</reasoning>|<tableEdit>|</tableedit>|<|</|thi|>|\nSam:"
)
PROSE = st.text(st.characters(exclude_characters="<", exclude_categories=["Cs"]), max_size=12)


@examples(300)
@given(MACROS, MACROS)
def test_macros_repeat_themselves_and_never_run_what_the_player_wrote(text, description):
    def expand():
        planted = "{{setvar::planted::1}}"
        card, now = Card(name="Lia", description=description), datetime(2031, 3, 2, tzinfo=UTC)
        macros = Macros("Lia", planted, planted, card, now=now, last_message=planted)
        try:
            return macros.expand(text), macros.variables
        except TooLarge:
            return "", {}

    expanded, variables = expand()
    assert (expanded, variables) == expand() and "planted" not in variables


@examples(300)
@given(CODE)
def test_stripping_code_adds_nothing_and_names_what_it_took(text):
    prose = strip_code(text)
    assert len(prose.encode()) <= len(text.encode())
    assert prose == text or code_kinds(text)


@examples(300)
@given(EDITS)
def test_table_edits_are_whole_and_never_come_from_reasoning(text):
    parsed = parse_edits(f"<tableEdit>{text}")
    assert len(parsed.calls) <= MOST_CALLS
    for call in parsed.calls:
        assert call.table and (call.verb == "insert" or call.row >= 0)
        assert bool(call.cells) == (call.verb != "delete")
    assert parse_edits(f"<think><tableEdit>{text}</think>").calls == ()


@examples(200)
@given(st.text(st.characters(exclude_characters="<\n", exclude_categories=["Cs"]), max_size=20))
def test_a_cell_comes_back_as_it_was_written(cell):
    quoted = cell.replace("\\", "\\\\").replace('"', '\\"')
    parsed = parse_edits(f'<tableEdit>updateRow(1, 2, {{3: "{quoted}"}})</tableEdit>')
    assert parsed.calls == (Call("update", "1", 2, (("3", cell),)),)


def streamed(raw, size):
    splitter, shown = Splitter(["tableEdit"], ["\nSam:"]), ""
    deltas = [splitter.feed(raw[at : at + size]) for at in range(0, len(raw), size)]
    for delta in [*deltas, splitter.flush()]:
        shown = ("" if delta.restart else shown) + delta.text
    assert shown == splitter.text
    return shown, splitter.reasoning


@examples(300)
@given(THOUGHTS, st.integers(1, 9))
def test_the_splitter_gives_the_same_in_chunks_of_any_size(raw, size):
    assert streamed(raw, size) == streamed(raw, len(raw) + 1)


@examples(150)
@given(PROSE, PROSE, PROSE, st.sampled_from(["<think>", "<THINKING>", ""]), st.integers(1, 9))
def test_the_splitter_shows_the_prose_and_only_the_prose(thought, prose, edit, opening, size):
    raw = f"{opening}{thought}</think>{prose}<tableEdit>{edit}</tableEdit>"
    shown, reasoning = streamed(raw, size)
    assert (shown, reasoning.strip()) == (prose.lstrip(), thought.strip())
