"""Which of many things a text names, in one pass however many there are."""

import re
from collections.abc import Iterable, Sequence

from ahocorasick_rs import AhoCorasick

# Thai, Chinese, Japanese and Korean put no space after a name, so a key may touch their letters.
_SPACED_LETTER = re.compile(r"[^\W_\u0e00-\u0eff\u2e80-\ud7ff]")
_WORD_EDGE = f"(?:(?<!{_SPACED_LETTER.pattern})|(?!{_SPACED_LETTER.pattern}))"


class Mentions:
    def __init__(self, keys: Sequence[Iterable[str]]) -> None:
        self._owners: dict[str, list[int]] = {}
        for index, words in enumerate(keys):
            for word in filter(None, (word.strip().casefold() for word in words)):
                self._owners.setdefault(word, []).append(index)
        self._words = list(self._owners)
        self._automaton = AhoCorasick(self._words)

    def find(self, text: str) -> list[int]:
        """The indexes of what is named, in order of first mention."""
        text = text.casefold()
        words = dict.fromkeys(
            self._words[word]
            for word, start, end in self._automaton.find_matches_as_indexes(text, overlapping=True)
            if not (_inside_a_word(text, start) or _inside_a_word(text, end))
        )
        return list(dict.fromkeys(index for word in words for index in self._owners[word]))


def mentions(text: str, words: Iterable[str]) -> bool:
    return bool(Mentions([words]).find(text))


def blanked(text: str, words: Iterable[str]) -> str:
    """With a "_" for each of them that stands as a whole word, and in the same case."""
    found = sorted((word for word in words if word and word in text), key=len, reverse=True)
    if not found:
        return text
    return re.sub(f"{_WORD_EDGE}(?:{'|'.join(map(re.escape, found))}){_WORD_EDGE}", "_", text)


def _inside_a_word(text: str, at: int) -> bool:
    return at > 0 and bool(_SPACED_LETTER.match(text, at - 1) and _SPACED_LETTER.match(text, at))
