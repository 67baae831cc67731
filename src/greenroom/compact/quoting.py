"""A summary made of the story's own sentences, for a helper too small to be believed.

Such a model finds what a passage is about, but swaps who did what and invents how it ends. So
its answer only helps to choose sentences, and none of its words are kept.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator

from greenroom.compact.cutting import opening, slices
from greenroom.models.tokens import estimate_tokens
from greenroom.search.passages import whole_sentence_spans

_SPEAKER = re.compile(r"([^\n:*\"“]{1,40}): ")
_SPEECH_OR_ACTION = re.compile(r'"[^"\n]+"|“[^”\n]+”|[^"“”*\n]+')
_WORD = re.compile(r"[^\W_]{3,}")
_NAME_OR_NUMBER = re.compile(r"(?<=[\w,] )[A-Z][a-z]+|\d+")
_BOND = re.compile(
    r"\b(promis|swear|swor[en]|vow|owe[ds]?\b|debt|len[dt]\b|borrow|repa[yi]|secret)", re.IGNORECASE
)
_EVENT = re.compile(
    r"\b(agree|tell\b|told|gives?\b|gave|hands\b|stole|wound|broke|died|alive|kill|love|marry)",
    re.IGNORECASE,
)
_BOND_WEIGHT = 12
_EVENT_WEIGHT = 4
_NAME_WEIGHT = 2.5
_STEM = 5
_SHORTEST_FILLER = 8
"""In tokens. Otherwise the last of the room goes to the likes of "she says"."""
_LONGEST_SPEECH = 40
"""In tokens. A shorter speech stays whole, since its sentences lean on each other."""


def quote(source: str, answer: str, tokens: int, *, from_notes: bool) -> str:
    """The sentences that say most for their length, in their order, each with its speaker."""
    passages = list(dict.fromkeys(_notes(source) if from_notes else _passages(source)))
    stems = [_stems(text) for _, text in passages]
    counts, wanted = Counter(stem for found in stems for stem in found), _stems(answer)

    def worth(index: int) -> float:
        text = passages[index][1]
        echoed = sum(1 / counts[stem] for stem in stems[index] & wanted)
        stakes = _BOND_WEIGHT * bool(_BOND.search(text)) + _EVENT_WEIGHT * bool(_EVENT.search(text))
        names = _NAME_WEIGHT * min(len(_NAME_OR_NUMBER.findall(text)), 2)
        return (echoed + stakes + names) / math.sqrt(estimate_tokens(text) + 10)

    chosen = {}
    for index in sorted(range(len(passages)), key=worth, reverse=True):
        if estimate_tokens(passages[index][1]) < _SHORTEST_FILLER and not worth(index):
            continue
        line = "- " + "".join(passages[index])
        if (size := estimate_tokens(line) + 1) <= tokens:
            chosen[index], tokens = line, tokens - size
    return "\n".join(chosen[index] for index in sorted(chosen)) or opening(source, tokens)


def _notes(source: str) -> Iterator[tuple[str, str]]:
    for line in source.splitlines():
        yield from (("", part) for part in slices(line.removeprefix("- "), 2 * _LONGEST_SPEECH))


def _passages(source: str) -> Iterator[tuple[str, str]]:
    speaker = ""
    for line in source.splitlines():
        if label := _SPEAKER.match(line):
            speaker = f"{label[1]}: "
        for part in _SPEECH_OR_ACTION.findall(line[label.end() :] if label else line):
            if part[0] not in '"“':
                yield from ((speaker, text) for text in _sentences(part) if _WORD.search(text))
            elif estimate_tokens(part) <= _LONGEST_SPEECH:
                yield speaker, part
            else:
                yield from ((speaker, f'"{text}"') for text in _sentences(part[1:-1]))


def _sentences(text: str) -> list[str]:
    return [text[start:end].strip() for start, end in whole_sentence_spans(text)]


def _stems(text: str) -> set[str]:
    return {word[:_STEM] for word in _WORD.findall(text.casefold())}
