import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greenroom.models.splitter import Splitter


def split(pieces, stop=()):
    splitter, shown, thought = Splitter(("tableEdit",), stop), "", ""
    for delta in [*map(splitter.feed, pieces), splitter.flush()]:
        shown = ("" if delta.restart else shown) + delta.text
        thought += delta.reasoning
    assert (shown, thought) == (splitter.text, splitter.reasoning)
    return shown, thought, splitter.stopped


@pytest.mark.parametrize(
    ("raw", "text", "reasoning"),
    [
        ("<think>plan</think>\n\nShe nods.", "She nods.", "plan"),
        ("<THINKING>plan</Think>Hi", "Hi", "plan"),
        ("A<reasoning>plan</reasoning>B", "AB", "plan"),
        ("<think>never closed", "", "never closed"),
        ("plan</think> She nods.", "She nods.", "plan"),
        ("<think>plan</think>She nods.</think>", "She nods.", "plan"),
        ("Hi<tableedit>insertRow(0)</tableEdit>!", "Hi!", ""),
        ("Hi<tableEdit>insertRow(0", "Hi", ""),
        ("Hi</tableEdit>!", "Hi!", ""),
        ("<think><tableEdit>x</think>Hi", "Hi", "<tableEdit>x"),
        ("a < b, <i>so</i> <thinker> <thi", "a < b, <i>so</i> <thinker> <thi", ""),
    ],
)
def test_only_prose_is_shown(raw, text, reasoning):
    assert split([raw]) == split(raw) == (text, reasoning, False)


def test_a_stop_string_counts_only_in_visible_text():
    raw = "<think>\nAnn: hm</think>Go.<tableEdit>\nAnn:</tableEdit> Now.\nAnn: no"
    assert split(raw, ["\nAnn:"]) == ("Go. Now.", "\nAnn: hm", True)


def test_text_that_cannot_begin_a_tag_is_not_held_back():
    assert Splitter(stop=["\nAnn:"]).feed("I <3 you\nAl").text == "I <3 you\nAl"


PARTS = ["<think>", "</think>", "</THINKING >", "<tableEdit>", "</tableedit>", "<", "</", "think"]
PARTS += [">", "a", "b", "ab", " ", "\n", "塔"]


@settings(derandomize=True, max_examples=400, deadline=None)
@given(
    st.lists(st.sampled_from(PARTS), max_size=14).map("".join),
    st.lists(st.integers(0, 60), max_size=8),
    st.lists(st.sampled_from(["aba", "b", "\na", "<t", "aab"]), max_size=2),
)
def test_any_chunking_gives_the_same_result(raw, cuts, stop):
    edges = [0, *sorted(cuts), None]
    pieces = [raw[edges[i] : edges[i + 1]] for i in range(len(edges) - 1)]
    assert split(pieces, stop) == split([raw], stop) == split(raw, stop)
