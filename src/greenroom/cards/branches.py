"""Leaves one branch of each conditional in another tool's template code.

The code is never run, so its variables never change. The branch that stays is the one that a new
chat would show: the first whose test passes while nothing is set, or failing that the first.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from greenroom.cards.template import parse, walk

_LONGEST_TEST = 500
_OPENS = re.compile(r"#?\s*(?:if(?:_pure)?|when|unless)\b", re.IGNORECASE)
_OTHERWISE = re.compile(r":?\s*(?:else\s*if\b|elif\b|else\b)", re.IGNORECASE)
_OPENS_A_LOOP = re.compile(r"#|(?:for|each|macro|block)\b", re.IGNORECASE)
_CLOSES = re.compile(r"/(?!/)|end\w+$", re.IGNORECASE)
_ENDS_IN_AN_IF = re.compile(r"(?:^|[;\n}])[ \t]*(if\s*\([^{}]*\))\s*\{$")
# What is true of a variable that is zero, empty or missing.
_TRUE_WHEN_UNSET = re.compile(
    r"<=?\s*0*[1-9]|(?:<=|>=|(?<![!=])===?)\s*0(?![\d.])|!==?\s*(?!0|null|undefined)[^\s=]"
    r"|(?<![!=])===?\s*(?:false|undefined|null)|(?:^|[(\s])(?:!(?!=)|not\b|not_?equal::|less)"
    r"|^#?unless|\{equal::.*::0\}"
)
_FALSE_WHEN_UNSET = re.compile(r">=?\s*0*[1-9]|>\s*0")
_NUMBER = re.compile(r"\b\d+\b")


@dataclass(frozen=True, slots=True)
class _Tag:
    kind: Literal["if", "else", "loop", "end"]
    start: int
    end: int
    test: str = ""


def one_branch_of_each(text: str) -> str:
    """The tags of what stays are left in, for whatever removes the rest of the code."""
    for mark, tags in (("<%", _ejs_tags), ("{%", _jinja_tags), ("{{", _macro_tags)):
        if mark in text:
            text = without_spans(text, _unused_branches(text, tags(text)))
    return text


def spans(text: str, opening: str, closing: str) -> Iterator[tuple[int, int]]:
    position = 0
    while (start := text.find(opening, position)) >= 0:
        if (end := text.find(closing, start + len(opening))) < 0:
            return
        position = end + len(closing)
        yield start, position


def _ejs_tags(text: str) -> Iterator[_Tag]:
    for start, end in spans(text, "<%", "%>"):
        code = text[start + 2 : end - 2].strip("_- \t\r\n")
        opened = code.count("{") - code.count("}")
        if code.startswith("}") and not opened and (word := _OTHERWISE.match(code[1:].lstrip())):
            yield _Tag("else", start, end, code[:_LONGEST_TEST] if "if" in word[0] else "")
            continue
        for _ in range(-opened):
            yield _Tag("end", start, end)
        for left in reversed(range(opened)):
            test = None if left else _ENDS_IN_AN_IF.search(code[-_LONGEST_TEST:])
            yield _Tag("if", start, end, test[1]) if test else _Tag("loop", start, end)


def _jinja_tags(text: str) -> Iterator[_Tag]:
    return _worded_tags(text, spans(text, "{%", "%}"))


def _macro_tags(text: str) -> Iterator[_Tag]:
    # "{{if test::text}}" has no closing tag.
    blocks = (
        (macro.start, macro.end)
        for macro in walk(parse(text))
        if macro.foreign and not (macro.name == "if" and "::" in "".join(_own_text(macro.body)))
    )
    return _worded_tags(text, blocks)


def _own_text(parts: Iterable[object]) -> Iterator[str]:
    return (part for part in parts if isinstance(part, str))


def _worded_tags(text: str, places: Iterable[tuple[int, int]]) -> Iterator[_Tag]:
    for start, end in places:
        code = text[start + 2 : min(end - 2, start + _LONGEST_TEST)].strip("-~ \t\r\n")
        if _OPENS.match(code):
            yield _Tag("if", start, end, code)
        elif word := _OTHERWISE.match(code):
            yield _Tag("else", start, end, code if "if" in word[0] else "")
        elif _OPENS_A_LOOP.match(code):
            yield _Tag("loop", start, end)
        elif _CLOSES.match(code):
            yield _Tag("end", start, end)


def _unused_branches(text: str, tags: Iterable[_Tag]) -> list[tuple[int, int]]:
    """A conditional that is never closed loses nothing."""
    closed: list[list[tuple[_Tag, int]]] = []
    opened: list[tuple[_Tag, list[tuple[_Tag, int]]]] = []
    last_end = 0
    for tag in tags:
        if tag.kind in ("if", "loop"):
            goes_on = closed and _is_next_case(text, closed[-1][-1][0], last_end, tag)
            opened.append((tag, closed.pop() if goes_on else []))
            last_end = 0
        elif opened:
            branch, earlier = opened.pop()
            earlier.append((branch, tag.start))
            if tag.kind == "else":
                opened.append((tag, earlier))
            elif earlier[0][0].kind == "if":
                closed.append(earlier)
                last_end = tag.end
    unused = []
    for branches in closed:
        kept = next((tag for tag, _ in branches if _holds_at_first(tag.test)), branches[0][0])
        unused += [(tag.end, end) for tag, end in branches if tag is not kept]
    return unused


def _is_next_case(text: str, before: _Tag, ended: int, tag: _Tag) -> bool:
    """Where a language has no `else`, authors write one test after another with other numbers."""
    adjacent = ended and tag.start - ended < 20 and not text[ended : tag.start].strip()
    alike = _NUMBER.sub("", tag.test) == _NUMBER.sub("", before.test)
    return bool(adjacent and alike and tag.test != before.test)


def _holds_at_first(test: str) -> bool:
    return not test or bool(_TRUE_WHEN_UNSET.search(test) and not _FALSE_WHEN_UNSET.search(test))


def without_spans(text: str, unused: Iterable[tuple[int, int]]) -> str:
    kept, position = [], 0
    for start, end in sorted(unused):
        kept.append(text[position:start])
        position = max(position, end)
    return "".join(kept) + text[position:]
