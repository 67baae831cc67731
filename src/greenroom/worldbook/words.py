"""What counts as the same text, and as a whole word, in any script."""

import unicodedata
from functools import lru_cache

import regex

from greenroom.transcript.text import storable

# Korean has spaces, but writes its particles on to the word.
_UNSPACED_SCRIPTS = "Han Hiragana Katakana Bopomofo Hangul Thai Lao Khmer Myanmar Tibetan"
_UNSPACED_SET = "".join(rf"\p{{sc={script}}}" for script in _UNSPACED_SCRIPTS.split()) + "ーｰﾞﾟ"
_UNSPACED = regex.compile(f"[{_UNSPACED_SET}]")
_WORD = regex.compile(rf"(?V1)[[\p{{L}}\p{{M}}\p{{Nd}}_]--[{_UNSPACED_SET}\ufe00-\ufe0f]]+")


def tidy(text: str) -> str:
    """One spelling for accents and line ends."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", storable(text))
    return text.replace("\r\n", "\n")


def fold(text: str) -> str:
    # Not casefold(): authors expect "straße" and "strasse" to differ, as in JavaScript.
    return text.lower().replace("ς", "σ")


@lru_cache(maxsize=4096)
def _in_word(character: str) -> bool:
    return _WORD.match(character) is not None


def has_word(text: str, key: str) -> bool:
    """Whether `key` is in `text` other than as part of a longer word."""
    one_word = " " not in key and (key.isascii() or not _UNSPACED.search(key))
    guard_start, guard_end = one_word or _in_word(key[0]), one_word or _in_word(key[-1])
    start = text.find(key)
    while start >= 0:
        end = start + len(key)
        joined_before = guard_start and _in_word(text[start - 1 : start] if start else "")
        if not joined_before and not (guard_end and _in_word(text[end : end + 1])):
            return True
        rest_of_word = _WORD.match(text, start) if guard_start else None
        start = text.find(key, rest_of_word.end() if rest_of_word else start + 1)
    return False
