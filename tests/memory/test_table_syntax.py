import pytest
from hypothesis import given
from hypothesis import strategies as st

from greenroom.memory.table.syntax import Call, parse_edits

INSERT = 'insertRow(5, {0:"Lia", 2:"tower key"})'
KEY = Call("insert", "5", None, (("0", "Lia"), ("2", "tower key")))


def block(calls):
    return f"She nods.\n<tableEdit><!--\n{calls}\n--></tableEdit>"


def test_the_three_calls_are_read():
    parsed = parse_edits(block(INSERT + '\nupdateRow(0, 0, {"2":"north"})\ndeleteRow(3, 1)'))

    assert parsed.calls == (KEY, Call("update", "0", 0, (("2", "north"),)), Call("delete", "3", 1))
    assert parsed.refusals == ()


@pytest.mark.parametrize(
    "output",
    [
        '<tableEdit>insertRow(5, {0:"Lia", 2:"tower key"})</tableEdit>',
        block('insertRow(5, {\n  0: "Lia",\n  2: "tower key",\n})'),
        block("insertRow('5', {'0':'Lia', '2':'tower key'});"),
        block("insertRow(5, {“0”:“Lia”, 2:“tower key”})"),
        block("insertRow（5，｛0：“Lia”，2：“tower key”｝）"),
        block("insertRow(5, {0: Lia, 2: tower key})"),
        '<tableedit>\r\ninsertrow(5, {0:"Lia", 2:"tower key"})',
        "<think><tableEdit>deleteRow(0, 0)</tableEdit></think>Hi.<TABLEEDIT>" + INSERT,
        "<tableEdit>deleteRow(0, 0)</tableEdit></think><tableEdit>" + INSERT,
    ],
)
def test_what_has_one_meaning_is_accepted(output):
    parsed = parse_edits(output)

    assert (parsed.calls, parsed.refusals) == ((KEY,), ())


@pytest.mark.parametrize(
    "text",
    [
        "a, b: {c} (d)",
        "  你好，“世界”  ",
        'she said "no", twice',
        "deleteRow(0, 0)",
        "C:\\new --> it's",
        "{{user}}",
    ],
)
def test_cell_text_stays_verbatim(text):
    [call] = parse_edits(block(f'insertRow(1, {{0:"{text}", 1:"x"}})')).calls

    assert call.cells == (("0", text), ("1", "x"))


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        ('updateRow(0, {2:"x"})', "updateRow has no row number"),
        ('updateRow(0, , {2:"x"})', "updateRow has no row number"),
        ("deleteRow(0)", "deleteRow has no row number"),
        ("deleteRow(0, -1)", "deleteRow has a negative row number"),
        ('insertRow(0, 1, {2:"x"})', "insertRow has too many arguments"),
        ("insertRow(0, {})", "insertRow has no cells"),
        ('insertRow(0, {"x"})', "insertRow has a cell without a column"),
        ('insertRow(0, {2:"x})', "insertRow has a quote that is not closed"),
    ],
)
def test_an_ambiguous_call_is_refused_with_a_reason_and_spares_the_next(call, reason):
    parsed = parse_edits(block(f'{call}\ninsertRow(5, {{0:"Lia", 2:"tower key"}})'))

    assert (parsed.calls, parsed.refusals) == ((KEY,), (reason,))


def test_a_call_outside_a_block_is_only_prose():
    assert parse_edits("deleteRow(0, 0) <tableEdit></tableEdit> deleteRow(0, 1)").calls == ()


@pytest.mark.parametrize(
    "unit", ['insertRow(0,{0:"', "insertRow(", '" ', "<tableEdit>", "deleteRow(0,0)"]
)
def test_a_huge_broken_block_gives_a_bounded_result(unit):
    parsed = parse_edits('<tableEdit>insertRow(0,{0:"' + unit * 20_000)

    assert 0 < len(parsed.calls) + len(parsed.refusals) <= 101


@given(st.lists(st.sampled_from(["updateRow(", "deleteRow(", *'0-1,{}:"“”)\\\n x'])))
def test_no_text_yields_an_update_or_delete_without_a_row(parts):
    assert all(call.row >= 0 for call in parse_edits("<tableEdit>" + "".join(parts)).calls)
