import json

import pytest

from greenroom.errors import InvalidFile
from greenroom.formats.lorebooks.cases import Mismatch, check_cases
from tests.shared_data import shared

# Read from each quirk's `user_would_expect`.
WHAT_A_USER_EXPECTS = {
    "keys-05": [[]],
    "words-08": [[]],
    "words-14": [[]],
    "words-17": [[]],
    "words-22": [[1, 2]],
    "regex-17": [[1, 2, 3]],
    "secondary-10": [[1, 2]],
    "recursion-10": [[]],
    "recursion-16": [[1, 2, 3]],
    "group-13": [[1]],
    "group-14": [[1, 3, 4]],
    "group-17": [[1]],
    "position-11": [[1, 2, 3, 4]],
    "timed-13": [[1], [], [1]],
    "minimum-04": [[1, 2, 3]],
}


def line(*turns):
    entries = [{"uid": 7, "key": ["café"], "content": "A fact."}]
    return json.dumps({"id": "one", "entries": entries, "turns": turns}, ensure_ascii=False)


def said(text, **fields):
    return {"messages": [{"role": "user", "text": text}]} | fields


def test_activation_agrees_with_sillytavern_except_for_its_quirks():
    data = shared("data/lore-cases/cases.jsonl").read_bytes()
    cases = [json.loads(row) for row in data.splitlines()]
    recorded = {case["id"]: [turn["expect"] for turn in case["turns"]] for case in cases}
    assert {case["id"] for case in cases if case.get("quirk")} == set(WHAT_A_USER_EXPECTS)
    assert {one.id: one.fired for one in check_cases(data)} == recorded | WHAT_A_USER_EXPECTS


def test_a_case_reports_what_fired_and_where_that_was_not_expected():
    case = line(said("A café."), said("A café.", expect=[7]), said("Tea.", expect=[7]))
    [result] = check_cases(case.encode())
    assert (result.id, result.fired) == ("one", [[7], [7], []])
    assert result.mismatches == [Mismatch(turn=3, expected=[7], fired=[])]


def test_hidden_messages_and_a_swiped_reply_are_not_scanned():
    hello, reply = {"text": "Hello."}, {"role": "assistant", "text": "A café."}
    case = line(
        {"messages": [reply | {"hidden": True}, hello]},
        {"messages": [hello, reply], "trigger": "swipe"},
        {"messages": [hello, reply], "trigger": "continue"},
    )
    assert check_cases(case.encode())[0].fired == [[], [], [7]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_cases_read_the_same_however_they_were_saved(encoding):
    case = line(said("A café.\u2028"))
    data = f"\r\n{case}\r\n  \r\n{case}".encode(encoding)
    assert [result.fired for result in check_cases(data)] == [[[7]], [[7]]]


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ("{cut", "Line 3"),
        ('{"entries": []}', "Line 3.*turns"),
        ('{"entries": [{"uid": 1, "key": [], "order": "x"}], "turns": []}', "Line 3.*order"),
    ],
)
def test_a_bad_case_is_refused_by_its_line(bad, words):
    with pytest.raises(InvalidFile, match=words):
        check_cases(f"{line()}\n\n{bad}".encode())
