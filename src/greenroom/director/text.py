"""The little that the director needs to know about prose: sentences, speech and terms."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import regex

from greenroom.director.state import MAX_TEXT, Evidence

_SPAN = regex.compile(
    r'"(?P<said>[^"\n]*+)"?|“(?P<said>[^“”\n]*+)”?|「(?P<said>[^「」\n]*+)」?'
    r'|«(?P<said>[^«»\n]*+)»?|(?P<star>\*++)|(?P<plain>[^"“「«*]++)'
)
_SENTENCE_END = regex.compile(
    r"(?<=[.!?…])(?<!\b(?:Mr|Mrs|Ms|Dr|St|Lt|Sgt|Capt|Prof)\.)\s+|(?<=[。！？])|\n"
)
_TERM = regex.compile(r"(?V1)(?P<han>[\p{Han}\p{Hiragana}\p{Katakana}]+)|[\w--\p{Han}]+")
_ASCII_WORD = re.compile(r"\w+")
_NOT_A_LETTER = regex.compile(r"[\W_]+")
_COMMON = frozenset(
    regex.split(
        " ",
        "the and you your for that this with have has had will shall was were are but his her "
        "him she they them their our its from into what when then there here says said who",
    )
)
_STARS = regex.compile(r"\*+")
_LEAST_STARRED_SHARE = 0.08
_STEM = 5
_MOST_COMPARED = 4 * MAX_TEXT


@dataclass(frozen=True, slots=True)
class Passage:
    """Text that an item may rest on: a message, the card's setting or the summary."""

    id: str
    position: int
    speaker: str
    """Empty for the setting and the summary."""
    text: str


@dataclass(frozen=True, slots=True)
class Line:
    passage: Passage
    text: str
    spoken: bool | None
    """None where the writer marks neither speech nor action."""

    @property
    def evidence(self) -> Evidence:
        passage = self.passage
        return Evidence(message=passage.id, position=passage.position, quote=self.text[:MAX_TEXT])


def lines(passage: Passage) -> Iterator[Line]:
    spans = list(_SPAN.finditer(passage.text))
    quotes = any(span["said"] for span in spans)
    # A few starred words in long prose are emphasis, and not actions.
    in_stars = sum(map(len, _STARS.split(passage.text)[1::2]))
    stars = in_stars > _LEAST_STARRED_SHARE * len(passage.text)
    starred = False
    for span in spans:
        if span["star"]:
            starred = not starred
            continue
        spoken: bool | None = None
        if span["said"] is not None or quotes or stars or not passage.speaker:
            # One who stars their actions and uses no quotes is speaking in the rest.
            spoken = span["said"] is not None or (stars and not quotes and not starred)
        for sentence in _SENTENCE_END.split(span["said"] or span["plain"] or ""):
            if letters(sentence):
                yield Line(passage, " ".join(sentence.replace("*", "").split()), spoken)


def marked(line: Line, actions: str = "*") -> str:
    """So that speech still reads as speech, and an action as an action."""
    mark = {True: '"', False: actions, None: ""}[line.spoken]
    return f"{mark}{line.text}{mark}"


def letters(text: str) -> str:
    """What is left to compare once case, spaces and punctuation are gone."""
    return _NOT_A_LETTER.sub("", text).casefold()


def words(text: str) -> set[str]:
    """Every word. Chinese has no spaces, so there each pair of characters counts as one."""
    if text.isascii():
        return set(_ASCII_WORD.findall(text.lower()))
    found = set()
    for match in _TERM.finditer(text.casefold()):
        word = match[0]
        pairs = [word[at : at + 2] for at in range(len(word) - 1)] if match["han"] else []
        found.update(pairs or [word])
    return found


def terms(text: str) -> set[str]:
    """The words that say what a text is about, cut to a rough stem."""
    telling = (word for word in words(text) - _COMMON if len(word) > 2 or not word.isascii())
    return {word.removesuffix("s")[:_STEM] for word in telling}


def likeness(one: str, other: str) -> float:
    first, second = (_words_to_compare(text[:_MOST_COMPARED]) for text in (one, other))
    shared = len(first & second)
    return shared / max(len(first) + len(second) - shared, 1)


@lru_cache(maxsize=512)
def _words_to_compare(text: str) -> frozenset[str]:
    """Each new item is compared with the same old ones."""
    return frozenset(words(text))


def one_line(text: str) -> str:
    return " ".join(text.split())
